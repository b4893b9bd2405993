// The writers of the TensorList and Optional ops.
#include "engine/io/onnx/export/containers.h"

#include <algorithm>
#include <map>

#include "engine/core/shape_math.h"
#include "engine/io/onnx/export/writers.h"

namespace engine::internal::onnx_export {
namespace {

using Kind = Bundle::Kind;

Term nothing(DType dtype, int rank) { return Term(Tensor(dtype, Integers(rank, 0))); }
Term number(const Term& integer) { return as_scalar(wide_index(integer)); }

// Cut, or filled up with zeros.
Term of_length(const Term& sizes, int64_t length) {
  if (sizes->shape[0] == length) return sizes;
  return length == 0 ? Integers() : slice(join({sizes, Integers(length, 0)}), 0, length).with_shape({length});
}

// The sizes of a row of `first`, or of `second` if that has none.
Term row_sizes(const Term& first, const Term& second) {
  const Term has_rows = dim(first, 0) > 0, own = dims(first, 1), other = dims(second, 1);
  if (own->shape[0] > 0) return where(has_rows, own, of_length(other, own->shape[0])).with_shape(own->shape);
  return slice(join({own, other}), where(has_rows, 0, dim(own, 0)), where(has_rows, dim(own, 0), kToEnd));
}

Term as_rows(const Term& rows, const Term& sizes) { return reshape(rows, join({dim(rows, 0), sizes})); }

// `count` items from `first` on, each of these sizes.
Term rows_of(const Bundle& list, const Term& first, const Term& count, const Term& sizes) {
  const DType dtype = list.terms[0]->dtype;
  if (list.is_blank) return zeros(join({count, sizes}), dtype);
  const Term there = slice(list.terms[0], first, minimum(first + count, list.terms[1]));
  return concat({as_rows(there, sizes), zeros(join({count - dim(there, 0), sizes}), dtype)});
}

Bundle full_list(const Term& rows, const Term& size) { return {Kind::list, {rows, number(size)}, {}, false, true}; }

Bundle zeros_like(Bundle value) {
  if (value.kind == Kind::stack) refuse("of a list of lists or of optional values");
  for (Bundle& part : value.parts) part = zeros_like(part);
  if (value.kind != Kind::optional)
    value.terms[0] = zeros(shape_of(value.terms[0]), value.terms[0]->dtype).with_shape(value.terms[0]->shape);
  value.last_write.reset();
  return value;
}

Bundle sum_of(Bundle a, const Bundle& b) {
  if (a.kind != b.kind || a.kind == Kind::stack) refuse("of lists of lists or of optional values");
  if (a.kind == Kind::tensor) return {Kind::tensor, {a.tensor() + b.tensor()}};
  if (a.kind == Kind::optional ? a.parts.empty() : a.is_blank) return b;
  if (a.kind == Kind::optional) {
    for (size_t i = 0; i < b.parts.size(); ++i) a.parts.at(i) = sum_of(a.parts.at(i), b.parts[i]);
    return a;
  }
  const Term sizes = row_sizes(a.terms[0], b.terms[0]), &size = a.terms[1];
  const Term rows = rows_of(a, 0, size, sizes) + rows_of(b, 0, size, sizes);
  // If neither has an item, their sum must not claim to know the sizes of one.
  const Term count = where(dim(a.terms[0], 0) + dim(b.terms[0], 0) > 0, size, 0);
  return {Kind::list, {slice(rows, 0, count).with_shape(Shape::unknown(a.terms[0]->shape.rank())), size}};
}

Bundle pushed_on_stack(Bundle stack, const Bundle& item) {
  for (const Term& term : item.flattened()) {
    if (term->dtype == DType::string) refuse("of strings inside lists or optional values");
    const Term sizes = shape_of(term);
    stack.terms[0] = concat({stack.terms[0], reshape(cast(term, float64), Integers{-1})}).with_shape({-1});
    stack.terms[1] = join({stack.terms[1], sizes, dim(sizes, 0)}).with_shape({-1});
  }
  stack.terms[2] = (stack.terms[2] + 1).with_shape({});
  stack.parts = {item};
  return stack;
}

Bundles popped_from_stack(Bundle stack) {
  if (stack.parts.empty()) refuse("from a list of lists that is filled elsewhere");
  const auto take = [](Term& vector, const Term& count) {
    const Term rest = dim(vector, 0) - count, last = slice(vector, rest, kToEnd);
    vector = slice(vector, 0, rest).with_shape({-1});
    return last.with_shape({-1});
  };
  Terms terms = stack.parts[0].flattened();
  for (auto term = terms.rbegin(); term != terms.rend(); ++term) {
    const Term rank = take(stack.terms[1], 1), sizes = take(stack.terms[1], rank);
    const Term listed_sizes = (*term)->shape.has_rank() ? of_length(sizes, (*term)->shape.rank()) : sizes;
    *term = cast(reshape(take(stack.terms[0], product(sizes)), listed_sizes), (*term)->dtype)
                .with_shape(Shape::unknown((*term)->shape.rank()));
  }
  stack.terms[2] = (stack.terms[2] - 1).with_shape({});
  auto next = terms.cbegin();
  return {stack, stack.parts[0].refilled(next)};
}

struct Context : NodeView {
  Context(const Node& node, const Bundles& given) : NodeView(node), inputs(given) {}

  const Term& operator[](int index) const { return inputs.at(index).tensor(); }
  bool has_stack() const { return inputs.at(0).kind == Kind::stack; }
  const Term& size() const { return inputs.at(0).terms.back(); }
  const Bundle& list() const {
    if (inputs.at(0).kind != Kind::list) refuse("of a list of lists or of optional values");
    return inputs[0];
  }

  // Of an item that is read, with the help of the shape that input `hint` describes.
  Term item_sizes(int hint, const Shape& known) const {
    if (known.is_fully_defined()) return Integers(known.begin(), known.end());
    const Term own = dims(list().terms[0], 1);
    if (input_shape(hint).rank() != 1) return known.has_rank() ? of_length(own, known.rank()) : own;
    const Term given = listed((*this)[hint]);
    const Term aligned =
        given->shape[0] >= 0 ? of_length(own, given->shape[0]) : slice(join({own, given * 0}), 0, dim(given, 0));
    return where(given < 0, aligned, given).with_shape(given->shape);
  }

  Term item(const Term& index, int hint, const Shape& known) const {
    if (list().is_full) return gather(list().terms[0], index);
    return squeeze(rows_of(list(), index, 1, item_sizes(hint, known)), 0);
  }

  Term all_items(int hint) const {
    return list().is_full ? list().terms[0]
                          : rows_of(list(), 0, size(), item_sizes(hint, sub_shape(output_shape(), 1)));
  }

  Bundle blank(int shape, const Term& size) const {
    const DType dtype = attr<DType>("element_dtype");
    if (dtype == DType::variant) {
      Bundle stack = empty_stack();
      stack.terms.back() = number(size);
      return stack;
    }
    if (input_shape(shape).rank() != 1) return {Kind::list, {nothing(dtype, 1), number(size)}, {}, true};
    const Term rows = zeros(join({0, maximum(listed((*this)[shape]), 0)}), dtype);
    return {Kind::list,
            {rows.with_shape(Shape::unknown(input_shape(shape)[0] < 0 ? -1 : input_shape(shape)[0] + 1)), number(size)},
            {},
            true};
  }

  Bundle with_item(const Term& index, const Term& item, const Term& new_size) const {
    const bool is_ready = list().is_full && new_size.operator->() == size().operator->();
    const Term rows = is_ready ? list().terms[0] : rows_of(list(), 0, new_size, shape_of(item));
    const Term changed = scatter_rows(rows, listed(index), unsqueeze(item, 0));
    Bundle result = full_list(changed.with_shape(concat_shapes({-1}, item->shape)), new_size);
    result.last_write = {list().terms[0], index, item};
    return result;
  }

  Bundle scattered(const Bundle& into, int tensor) const {
    const Term indices = listed((*this)[tensor + 1]), last = reduce("ReduceMax", join({indices, -1}), Integers{0});
    if (into.kind != Kind::list) refuse("of lists or optional values");
    return with_items(into, maximum(into.terms[1], last + 1).with_shape({}), indices, (*this)[tensor]);
  }

  const Bundles& inputs;
};

Bundle plain(const Term& term) { return {Kind::tensor, {term}}; }

Bundles set_item(const Context& node) {
  const Term index = number(node[1]);
  const bool grows = node.attr<bool>("resize_if_index_out_of_bounds");
  return {node.with_item(index, node[2], grows ? maximum(node.size(), index + 1).with_shape({}) : node.size())};
}

Bundles push(const Context& node) {
  if (node.has_stack()) return {pushed_on_stack(node.inputs[0], node.inputs[1])};
  return {node.with_item(node.size(), node[1], (node.size() + 1).with_shape({}))};
}

Bundles pop(const Context& node) {
  if (node.has_stack()) return popped_from_stack(node.inputs[0]);
  const Term last = (node.size() - 1).with_shape({});
  return {{Kind::list, {node.list().terms[0], last}}, plain(node.item(last, 1, node.output_shape(1)))};
}

Bundles resize(const Context& node) {
  const Term &rows = node.list().terms[0], size = number(node[1]);
  const Term kept = slice(rows, 0, minimum(size, node.size())).with_shape(Shape::unknown(rows->shape.rank()));
  return {{Kind::list, {kept, size}, {}, node.list().is_blank}};
}

Bundles concatenate(const Context& node) {
  if (node.node().input(0).element_shape[0] < 0) refuse("of items whose lengths may differ");
  const Term rows = rows_of(node.list(), 0, node.size(), dims(node.list().terms[0], 1));
  return {plain(reshape(rows, join({product(dims(rows, 0, 2)), dims(rows, 2)}))),
          plain(expand(dim(rows, 1), listed(node.size())))};
}

Bundles add_variants(const Context& node) {
  Bundle sum = node.inputs.at(0);
  for (size_t i = 1; i < node.inputs.size(); ++i) sum = sum_of(sum, node.inputs[i]);
  return {sum};
}

Bundles optional_parts(const Context& node) {
  if (node.inputs.at(0).kind != Kind::optional || std::ssize(node.inputs[0].parts) != node.output_count())
    refuse("of no value");
  return node.inputs[0].parts;
}

using Call = const Context&;

const std::map<std::string_view, Bundles (*)(Call)>& container_writers() {
  static const std::map<std::string_view, Bundles (*)(Call)> kWriters = {
      {"EmptyTensorList", [](Call node) { return Bundles{node.blank(0, 0)}; }},
      {"TensorListReserve", [](Call node) { return Bundles{node.blank(0, node[1])}; }},
      {"TensorListFromTensor", [](Call node) { return Bundles{full_list(node[0], dim(node[0], 0))}; }},
      {"TensorListScatter", [](Call node) { return Bundles{node.scattered(node.blank(2, 0), 0)}; }},
      {"TensorListScatterV2", [](Call node) { return Bundles{node.scattered(node.blank(2, node[3]), 0)}; }},
      {"TensorListScatterIntoExistingList", [](Call node) { return Bundles{node.scattered(node.list(), 1)}; }},
      {"TensorListSetItem", set_item},
      {"TensorListPushBack", push},
      {"TensorListPopBack", pop},
      {"TensorListResize", resize},
      {"TensorListLength", [](Call node) { return Bundles{plain(node.size())}; }},
      {"TensorListGetItem",
       [](Call node) { return Bundles{plain(node.item(number(node[1]), 2, node.output_shape()))}; }},
      {"TensorListStack", [](Call node) { return Bundles{plain(node.all_items(1))}; }},
      {"TensorListGather", [](Call node) { return Bundles{plain(gather(node.all_items(2), node[1]))}; }},
      {"TensorListConcat", concatenate},
      {"TensorListConcatV2", concatenate},
      {"OptionalNone", [](Call) { return Bundles{{Kind::optional, {Term(Tensor(false))}}}; }},
      {"OptionalFromValue", [](Call node) { return Bundles{{Kind::optional, {Term(Tensor(true))}, node.inputs}}; }},
      {"OptionalHasValue", [](Call node) { return Bundles{plain(node.inputs.at(0).terms[0])}; }},
      {"OptionalGetValue", optional_parts},
      {"AddN", add_variants},
      {"_AddVariants", add_variants},
      {"ZerosLike", [](Call node) { return Bundles{zeros_like(node.inputs.at(0))}; }},
      {"_ZeroVariant", [](Call node) { return Bundles{zeros_like(node.inputs.at(0))}; }},
  };
  return kWriters;
}

}  // namespace

const Term& Bundle::tensor() const {
  if (kind != Kind::tensor || terms[0]->dtype == DType::variant) refuse("of a list or an optional value");
  return terms[0];
}

Terms Bundle::flattened() const {
  Terms all = terms;
  for (size_t i = 0; i < parts.size() && kind == Kind::optional; ++i)
    std::ranges::copy(parts[i].flattened(), std::back_inserter(all));
  return all;
}

Bundle Bundle::refilled(Terms::const_iterator& next) const {
  Bundle result = {kind, Terms(next, next + std::ssize(terms)), parts};
  next += std::ssize(terms);
  for (size_t i = 0; i < parts.size() && kind == Kind::optional; ++i) result.parts[i] = parts[i].refilled(next);
  return result;
}

void Bundle::adopt_form(const Bundle& other) {
  if (kind != other.kind) refuse("with results of different kinds");
  if (kind == Kind::list && other.terms[0]->shape.has_rank()) expect_items(sub_shape(other.terms[0]->shape, 1));
  if (!parts.empty()) {
    for (size_t i = 0; i < std::min(parts.size(), other.parts.size()); ++i) parts[i].adopt_form(other.parts[i]);
    return;
  }
  for (const Bundle& part : other.parts) {
    Terms empty = part.flattened();
    for (Term& term : empty) term = nothing(term->dtype, term->shape.has_rank() ? term->shape.rank() : 1);
    auto next = empty.cbegin();
    parts.push_back(part.refilled(next));
  }
}

void Bundle::expect_items(const Shape& item) {
  if (kind != Kind::list || !item.has_rank() || terms[0]->shape.rank() == item.rank() + 1) return;
  const Term rows = is_blank ? nothing(terms[0]->dtype, item.rank() + 1)
                             : as_rows(terms[0], of_length(dims(terms[0], 1), item.rank()));
  terms[0] = rows.with_shape(Shape::unknown(item.rank() + 1));
}

Bundle empty_stack() { return {Kind::stack, {nothing(float64, 1), nothing(int64, 1), Term(Tensor(int64_t{0}))}}; }

Bundle with_items(const Bundle& list, const Term& size, const Term& indices, const Term& items) {
  const Term sizes = list.is_blank ? dims(items, 1) : row_sizes(items, list.terms[0]);
  const Term sources = scatter_rows(range(size), indices, range(dim(indices, 0)) + size, "max");
  const Term rows = gather(concat({rows_of(list, 0, size, sizes), as_rows(items, sizes)}), sources);
  return full_list(rows.with_shape(Shape::unknown(items->shape.rank())), size);
}

std::optional<Bundles> write_container_op(const Node& node, const Bundles& inputs) {
  const auto found = container_writers().find(node.type);
  const bool is_general = node.type == "AddN" || node.type == "ZerosLike";
  if (found == container_writers().end() || (is_general && node.outputs[0].dtype != DType::variant))
    return std::nullopt;
  return found->second(Context(node, inputs));
}

}  // namespace engine::internal::onnx_export
