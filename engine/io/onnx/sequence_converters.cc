// Sequences and optional values.
#include "engine/control_flow.h"
#include "engine/core/shape_math.h"
#include "engine/io/onnx/families.h"
#include "engine/io/onnx/frame.h"
#include "engine/io/onnx/loop.h"
#include "engine/io/onnx/sequences.h"
#include "engine/ops/control/lists.h"

namespace engine::internal::onnx {
namespace {

using namespace forms;

// What a list or an optional value holds: by inference, or else by the file.
TensorInfo held_by(NodeContext& node, int input) {
  const TensorInfo& inferred = Access::output(node.input(input)).info();
  require(inferred.dtype == DType::variant, "input {} is a tensor", input);
  const TensorInfo declared = declared_info(node.state().frame.declared_type(node.state().proto.input(input)));
  TensorInfo item = {inferred.element_dtype, inferred.is_blank ? Shape::unknown() : inferred.element_shape};
  if (item.dtype == DType::invalid) item.dtype = declared.element_dtype;
  if (!item.shape.has_rank() && declared.element_shape.rank() > 0)
    item.shape = Shape::unknown(declared.element_shape.rank());
  require(item.dtype != DType::invalid, "the type of what input {} holds must be known; declare it in the model",
          input);
  return item;
}

// A list of `count` items. They may differ in shape, so it takes a loop.
Value list_of(const Value& count, const std::function<Value(const Value& position)>& item) {
  const auto step = [&](const Value& position, const Values& /*states*/) {
    return Iteration{.items = {item(position)}};
  };
  return build_loop(count, {}, {}, step).lists[0].list;
}

// The position in an input, counted from the start and checked against `end`.
Value checked_position(NodeContext& node, int input, const Value& length, const Value& end) {
  const Value given = cast(as_scalar(node.input(input)), int64), position = from_end(given, length);
  const Scope checked = control_dependencies(
      {assert_that(position >= 0 && position < end, {given}, {.message = "the position is outside the sequence:"})});
  return identity(position);
}

Outputs construct(NodeContext& node) {
  Value list = empty_list(node.input(0).dtype(), Shape::unknown());
  for (const Value& item : node.inputs()) list = list_push(list, item);
  return list;
}

Outputs insert(NodeContext& node) {
  const Value item = node.input(1), longer = list_push(node.input(0), item);
  if (!node.has_input(2)) return longer;
  const Value length = cast(list_length(node.input(0)), int64), place = checked_position(node, 2, length, length + 1);
  return list_of(length + 1, [&](const Value& position) {
    const Value source = where(equal(position, place), length, position - cast(position > place, int64));
    return list_get(longer, cast(source, int32), item.dtype(), shape_description(Shape::unknown()));
  });
}

Outputs erase(NodeContext& node) {
  const Sequence sequence(node, 0);
  if (!node.has_input(1)) return list_pop(sequence.list, sequence.dtype, shape_description(sequence.item_shape)).first;
  const Value length = sequence.length(), place = checked_position(node, 1, length, length);
  return list_of(length - 1,
                 [&](const Value& position) { return sequence.at(position + cast(position >= place, int64)); });
}

Outputs split_to_sequence(NodeContext& node) {
  const int64_t axis = node.integer("axis", 0);
  const bool keeps_axis = node.flag("keepdims", true) || node.has_input(1);
  const Value rows = move_axis(node.input(0), axis, 0), length = length_of(rows, 0);
  if (!keeps_axis) return list_from_tensor(rows);
  Value sizes = node.has_input(1) ? cast(node.input(1), int64) : constant(1, {.dtype = int64});
  if (!node.has_input(1) || node.rank(1) == 0)
    sizes = minimum(length - range(Tensor(int64_t{0}), length, sizes), sizes);
  const Value parts = list_split(rows, sizes);
  if (axis == 0) return parts;
  return list_of(size(sizes, int64), [&](const Value& position) {
    const Value dims = shape_description(concat_shapes({-1}, sub_shape(rows.shape(), 1)));
    return move_axis(list_get(parts, cast(position, int32), rows.dtype(), dims), 0, axis);
  });
}

Outputs concat_from_sequence(NodeContext& node) {
  const Sequence sequence(node, 0);
  const int64_t axis = node.integer("axis");
  if (node.flag("new_axis")) {
    return move_axis(list_stack(sequence.list, sequence.dtype, shape_description(sequence.item_shape)), 0, axis);
  }
  const Value list = axis == 0 ? sequence.list : list_of(sequence.length(), [&](const Value& position) {
    return move_axis(sequence.at(position), axis, 0);
  });
  const Value dims = shape_description(Shape::unknown(sequence.item_shape.rank()));
  return move_axis(list_concat(list, sequence.dtype, dims, Integers()).output(0), 0, axis);
}

Outputs make_optional(NodeContext& node) {
  node.state().attribute("type", pb::AttributeProto::TYPE_PROTO);  // Its readers find it in the file's declarations.
  for (Binding& output : node.state().outputs) output.is_optional = true;
  return node.has_input(0) ? optional_of(node.input(0)) : no_optional();
}

// From opset 18 these two take a plain tensor or sequence too.
bool takes_optional(NodeContext& node) { return node.has_input(0) && node.state().inputs[0].is_optional; }

Outputs has_element(NodeContext& node) {
  return takes_optional(node) ? make_op("OptionalHasValue", {node.input(0)})
                              : constant(node.optional_input(0).has_value());
}

Outputs get_element(NodeContext& node) {
  if (!takes_optional(node)) return node.input(0);
  const TensorInfo item = held_by(node, 0);
  return optional_value(node.input(0), item.dtype, item.shape);
}

}  // namespace

Sequence::Sequence(NodeContext& node, int input) : list(node.input(input)) {
  const TensorInfo item = held_by(node, input);
  dtype = item.dtype;
  item_shape = item.shape;
}

Value Sequence::length() const { return cast(list_length(list), int64); }

Value Sequence::at(const Value& position) const {
  return list_get(list, cast(position, int32), dtype, shape_description(item_shape));
}

void register_sequence_converters(ConverterTable& table) {
  table.add("SequenceEmpty",
            [](NodeContext& node) { return empty_list(node.dtype("dtype", float32), Shape::unknown()); });
  table.add("SequenceConstruct", construct);
  table.add("SequenceLength", [](NodeContext& node) { return cast(list_length(node.input(0)), int64); });
  table.add("SequenceAt", [](NodeContext& node) {
    const Sequence sequence(node, 0);
    return sequence.at(checked_position(node, 1, sequence.length(), sequence.length()));
  });
  table.add("SequenceInsert", insert);
  table.add("SequenceErase", erase);
  table.add("SplitToSequence", split_to_sequence);
  table.add("ConcatFromSequence", concat_from_sequence);
  table.add("Optional", make_optional);
  table.add("OptionalHasElement", has_element);
  table.add("OptionalGetElement", get_element);
}

}  // namespace engine::internal::onnx
