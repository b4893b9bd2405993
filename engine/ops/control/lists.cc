// The TensorList ops. The gradient of a list is a list of the same length.
#include "engine/ops/control/lists.h"

#include <algorithm>
#include <string>

#include "engine/array.h"
#include "engine/math.h"
#include "engine/ops/control/containers.h"
#include "engine/ops/control/register.h"
#include "engine/ops/control/static_info.h"
#include "engine/ops/support.h"

namespace engine::internal {
namespace {

DType item_type(const NodeView& node) { return node.attr<DType>("element_dtype"); }

Shape shape_input(const NodeView& node, int index) {
  if (const Tensor* description = node.constant(index)) return described_shape(*description);
  const auto dims = node.partial_integers(index);
  if (node.input_shape(index).rank() != 1 || !dims) return Shape::unknown();
  Shape shape;
  for (const int64_t dim : *dims) shape.push_back(dim == kUnknownInt ? -1 : dim);
  return shape;
}

// A length, or -1 if it is not known.
int64_t size_input(const NodeView& node, int index) {
  with_rank(node.input_shape(index), 0, "the number of items");
  return std::max<int64_t>(node.integer(index).value_or(-1), -1);
}

TensorInfo list_input(const NodeView& node) {
  with_rank(node.input_shape(0), 0, "a list");
  TensorInfo list = static_info_of(node.node().input(0));
  list.dtype = DType::variant;
  list.shape = {};
  if (const Attr* wanted = node.node().find_attr("element_dtype")) {
    require(list.element_dtype == DType::invalid || list.element_dtype == wanted->as<DType>(),
            "the list holds {}, not {}", list.element_dtype, wanted->as<DType>());
    list.element_dtype = wanted->as<DType>();
  }
  return list;
}

TensorInfo blank_list(const NodeView& node, int shape_index, int64_t size) {
  TensorInfo list = container_info(item_type(node), shape_input(node, shape_index));
  list.list_size = size;
  list.is_blank = true;
  return list;
}

TensorInfo holding(TensorInfo list, const Shape& item) {
  list.element_shape = list.is_blank ? merge_shapes(list.element_shape, item) : relax_shapes(list.element_shape, item);
  list.is_blank = false;
  return list;
}

Shape row_shape(const Shape& shape) {
  require_min_rank(shape, 1, "a tensor that becomes a list");
  return sub_shape(shape, 1);
}

// The shape of an item that is read. A hint that is computed may be for an item that was never set, and unlike the
// rest.
Shape item_shape(const NodeView& node, int hint_index) {
  const Shape hint = shape_input(node, hint_index), known = list_input(node).element_shape;
  return node.constant(hint_index) != nullptr && known.is_compatible_with(hint) ? merge_shapes(known, hint) : hint;
}

void push_shape(ShapeContext& context) {
  TensorInfo& list = context.output() = holding(list_input(context), context.input_shape(1));
  list.list_size = add_dims(list.list_size, 1);
}

void pop_shape(ShapeContext& context) {
  TensorInfo& list = context.output() = list_input(context);
  require(list.list_size != 0, "cannot pop from an empty list");
  if (list.list_size > 0) --list.list_size;
  context.set_output(1, item_shape(context, 1));
}

void set_shape(ShapeContext& context) {
  with_rank(context.input_shape(1), 0, "the index");
  context.output() = holding(list_input(context), context.input_shape(2));
  if (context.attr<bool>("resize_if_index_out_of_bounds")) context.output().list_size = -1;
}

void stack_shape(ShapeContext& context) {
  const int64_t promised = std::max<int64_t>(context.attr<int64_t>("num_elements"), -1);
  const int64_t size = merge_dims(list_input(context).list_size, promised, "the list's length and num_elements");
  context.set_output(concat_shapes({size}, item_shape(context, 1)));
}

void scatter_shape(ShapeContext& context, TensorInfo list, int tensor_index) {
  const Shape& tensor = context.input_shape(tensor_index);
  const Shape row = row_shape(tensor);
  merge_dims(with_rank(context.input_shape(tensor_index + 1), 1, "the indices")[0], tensor[0],
             "the numbers of indices and of rows");
  const auto indices = context.integers(tensor_index + 1);
  if (!indices) list.list_size = -1;
  if (list.list_size >= 0 && !indices->empty())
    list.list_size = std::max(list.list_size, std::ranges::max(*indices) + 1);
  context.output() = holding(list, row);
}

void split_shape(ShapeContext& context) {
  const Shape item = concat_shapes({-1}, row_shape(context.input_shape(0)));
  context.output() = holding(blank_list(context, 1, with_rank(context.input_shape(2), 1, "the lengths")[0]), item);
}

void concat_shape(ShapeContext& context, const Shape& hint) {
  const TensorInfo list = list_input(context);
  require_min_rank(list.element_shape, 1, "the items to join");
  require_min_rank(hint, 1, "the items to join");
  context.set_output(0, concat_shapes({-1}, merge_shapes(sub_shape(list.element_shape, 1), sub_shape(hint, 1))));
  context.set_output(1, {list.list_size});
}

Value shape_of_rows(const Value& tensor) { return slice(shape(tensor), {1}, {-1}); }

Value resized_like(const Value& list, const Value& like) {
  return make_op("TensorListResize", {list, list_length(like)});
}

Values push_gradient(const GradientContext& context) {
  const auto [list, item] = list_pop(context.grad(), item_type(context), shape(context.input(1)));
  return {list, item};
}

Values get_gradient(const GradientContext& context) {
  const Value blank = reserve_list(item_type(context), Shape::unknown(), list_length(context.input(0)));
  return {list_set(blank, context.input(1), context.grad())};
}

Values set_gradient(const GradientContext& context) {
  const Value index = context.input(1), item = context.input(2);
  Value others = list_set(context.grad(), index, zeros_like(item));
  if (context.attr<bool>("resize_if_index_out_of_bounds")) others = resized_like(others, context.input(0));
  return {others, {}, list_get(context.grad(), index, item.dtype(), shape(item))};
}

Values gather_gradient(const GradientContext& context) {
  return {list_from_tensor(unsorted_segment_sum(context.grad(), context.input(1), list_length(context.input(0))))};
}

// Of the rows that go to one index only the last stays, so the others have no gradient.
Value scattered_gradient(const Value& list_grad, const Value& tensor, const Value& indices) {
  const Value count = size(indices), positions = range(count);
  const Value last = gather(unsorted_segment_max(positions, indices, list_length(list_grad)), indices);
  const Value rows = list_gather(list_grad, indices, tensor.dtype(), shape_of_rows(tensor));
  return unsorted_segment_sum(rows, where(equal(last, positions), positions, -1), count);
}

Values scatter_gradient(const GradientContext& context) {
  return {scattered_gradient(context.grad(), context.input(0), context.input(1))};
}

Values scatter_into_gradient(const GradientContext& context) {
  const Value tensor = context.input(1), indices = context.input(2);
  return {resized_like(list_scatter(context.grad(), zeros_like(tensor), indices), context.input(0)),
          scattered_gradient(context.grad(), tensor, indices)};
}

Values split_gradient(const GradientContext& context) {
  const Value item = concat({constant({-1}), shape_of_rows(context.input(0))}, 0);
  return {list_concat(context.grad(), item_type(context), item, context.input(2)).output(0)};
}

Values concat_gradient(const GradientContext& context) { return {list_split(context.grad(), context.output(1))}; }

void register_makers(OpRegistry& registry) {
  const auto add = [&](const std::string& name, const std::string& inputs, const std::string& output, ShapeRule shape,
                       GradientRule gradient) {
    registry.add(
        {.signature = name + "<element_dtype: any, shape_type: index>(" + inputs + ") -> (" + output + ": variant)",
         .shape = std::move(shape),
         .gradient = std::move(gradient)});
  };
  add(
      "EmptyTensorList", "element_shape: shape_type, max_num_elements: int32", "handle",
      [](ShapeContext& context) { context.output() = blank_list(context, 0, 0); }, no_gradient);
  add(
      "TensorListReserve", "element_shape: shape_type, num_elements: int32", "handle",
      [](ShapeContext& context) { context.output() = blank_list(context, 0, size_input(context, 1)); }, no_gradient);
  add(
      "TensorListFromTensor", "tensor: element_dtype, element_shape: shape_type", "output_handle",
      [](ShapeContext& context) {
        const Shape row = row_shape(context.input_shape(0));
        context.output() = holding(blank_list(context, 1, context.input_shape(0)[0]), row);
      },
      [](const GradientContext& context) -> Values {
        return {list_stack(context.grad(), item_type(context), shape_of_rows(context.input(0)))};
      });
  add(
      "TensorListScatter", "tensor: element_dtype, indices: int32, element_shape: shape_type", "output_handle",
      [](ShapeContext& context) { scatter_shape(context, blank_list(context, 2, 0), 0); }, scatter_gradient);
  add(
      "TensorListScatterV2", "tensor: element_dtype, indices: int32, element_shape: shape_type, num_elements: int32",
      "output_handle",
      [](ShapeContext& context) {
        const int64_t size = std::max<int64_t>(size_input(context, 3), context.constant(3) != nullptr ? 0 : -1);
        scatter_shape(context, blank_list(context, 2, size), 0);
      },
      scatter_gradient);
  add("TensorListSplit", "tensor: element_dtype, element_shape: shape_type, lengths: int64", "output_handle",
      split_shape, split_gradient);
}

void register_writers(OpRegistry& registry) {
  registry.add({
      .signature = "TensorListPushBack<element_dtype: any>(input_handle: variant, tensor: element_dtype) -> "
                   "(output_handle: variant)",
      .shape = push_shape,
      .gradient = push_gradient,
  });
  registry.add({
      .signature = "TensorListPopBack<element_dtype: any>(input_handle: variant, element_shape: int32) -> "
                   "(output_handle: variant, tensor: element_dtype)",
      .shape = pop_shape,
      .gradient = [](const GradientContext& context) -> Values {
        return {list_push(context.grad(0), context.grad(1))};
      },
  });
  registry.add({
      .signature = "TensorListSetItem<element_dtype: any>(input_handle: variant, index: int32, item: element_dtype) -> "
                   "(output_handle: variant)",
      .attrs = {{"resize_if_index_out_of_bounds", false}},
      .shape = set_shape,
      .gradient = set_gradient,
  });
  registry.add({
      .signature =
          "TensorListScatterIntoExistingList<element_dtype: any>(input_handle: variant, tensor: element_dtype, "
          "indices: int32) -> (output_handle: variant)",
      .shape = [](ShapeContext& context) { scatter_shape(context, list_input(context), 1); },
      .gradient = scatter_into_gradient,
  });
  registry.add({
      .signature = "TensorListResize(input_handle: variant, size: int32) -> (output_handle: variant)",
      .shape =
          [](ShapeContext& context) {
            context.output() = list_input(context);
            context.output().list_size = size_input(context, 1);
          },
      .gradient = [](const GradientContext& context) -> Values {
        return {resized_like(context.grad(), context.input())};
      },
  });
}

void register_readers(OpRegistry& registry) {
  registry.add({
      .signature = "TensorListLength(input_handle: variant) -> (length: int32)",
      .shape =
          [](ShapeContext& context) {
            const int64_t size = list_input(context).list_size;
            context.set_output({});
            if (size >= 0) context.output().value = Tensor(static_cast<int32_t>(size));
          },
      .gradient = no_gradient,
  });
  registry.add({
      .signature = "TensorListElementShape<shape_type: index>(input_handle: variant) -> (element_shape: shape_type)",
      .shape = [](ShapeContext& context) { list_input(context); },
      .gradient = no_gradient,
  });
  registry.add({
      .signature =
          "TensorListGetItem<element_dtype: any>(input_handle: variant, index: int32, element_shape: int32) -> "
          "(item: element_dtype)",
      .shape =
          [](ShapeContext& context) {
            with_rank(context.input_shape(1), 0, "the index");
            context.set_output(item_shape(context, 2));
          },
      .gradient = get_gradient,
  });
  registry.add({
      .signature = "TensorListStack<element_dtype: any>(input_handle: variant, element_shape: int32) -> "
                   "(tensor: element_dtype)",
      .attrs = {{"num_elements", -1}},
      .shape = stack_shape,
      .gradient = [](const GradientContext& context) -> Values { return {list_from_tensor(context.grad())}; },
  });
  registry.add({
      .signature =
          "TensorListGather<element_dtype: any>(input_handle: variant, indices: int32, element_shape: int32) -> "
          "(values: element_dtype)",
      .shape =
          [](ShapeContext& context) {
            context.set_output(
                concat_shapes(with_rank(context.input_shape(1), 1, "the indices"), item_shape(context, 2)));
          },
      .gradient = gather_gradient,
  });
  registry.add({
      .signature =
          "TensorListConcat<element_dtype: any>(input_handle: variant) -> (tensor: element_dtype, lengths: int64)",
      .attrs = {{"element_shape", Shape::unknown()}},
      .shape = [](ShapeContext& context) { concat_shape(context, context.attr<Shape>("element_shape")); },
      .gradient = concat_gradient,
  });
  registry.add({
      .signature = "TensorListConcatV2<element_dtype: any, shape_type: index>(input_handle: variant, element_shape: "
                   "shape_type, leading_dims: int64) -> (tensor: element_dtype, lengths: int64)",
      .shape = [](ShapeContext& context) { concat_shape(context, shape_input(context, 1)); },
      .gradient = concat_gradient,
  });
}

}  // namespace

Value shape_description(const Shape& shape) {
  return shape.has_rank() ? constant(Operand(shape), {.dtype = int32}) : constant(-1);
}

Value empty_list(DType dtype, const Shape& element_shape) {
  return make_op("EmptyTensorList", {shape_description(element_shape), -1}, {{"element_dtype", dtype}});
}

Value reserve_list(DType dtype, const Shape& element_shape, const Operand& size) {
  return make_op("TensorListReserve", {shape_description(element_shape), size}, {{"element_dtype", dtype}});
}

Value list_from_tensor(const Value& tensor) { return make_op("TensorListFromTensor", {tensor, -1}); }

Value list_length(const Value& list) { return make_op("TensorListLength", {list}); }

Value list_get(const Value& list, const Operand& index, DType dtype, const Value& element_shape) {
  return make_op("TensorListGetItem", {list, index, element_shape}, {{"element_dtype", dtype}});
}

Value list_set(const Value& list, const Operand& index, const Value& item, bool may_grow) {
  return make_op("TensorListSetItem", {list, index, item}, {{"resize_if_index_out_of_bounds", may_grow}});
}

Value list_push(const Value& list, const Value& item) { return make_op("TensorListPushBack", {list, item}); }

std::pair<Value, Value> list_pop(const Value& list, DType dtype, const Value& element_shape) {
  const Operation pop = make_operation("TensorListPopBack", {list, element_shape}, {{"element_dtype", dtype}});
  return {pop.output(0), pop.output(1)};
}

Value list_stack(const Value& list, DType dtype, const Value& element_shape) {
  return make_op("TensorListStack", {list, element_shape}, {{"element_dtype", dtype}});
}

Value list_gather(const Value& list, const Value& indices, DType dtype, const Value& element_shape) {
  return make_op("TensorListGather", {list, indices, element_shape}, {{"element_dtype", dtype}});
}

Value list_scatter(const Value& list, const Value& tensor, const Value& indices) {
  return make_op("TensorListScatterIntoExistingList", {list, tensor, indices});
}

Value list_split(const Value& tensor, const Value& lengths) {
  return make_op("TensorListSplit", {tensor, -1, lengths});
}

Operation list_concat(const Value& list, DType dtype, const Value& element_shape, const Operand& leading_dims) {
  return make_operation("TensorListConcatV2", {list, element_shape, leading_dims}, {{"element_dtype", dtype}});
}

void register_list_ops(OpRegistry& registry) {
  register_makers(registry);
  register_writers(registry);
  register_readers(registry);
}

}  // namespace engine::internal
