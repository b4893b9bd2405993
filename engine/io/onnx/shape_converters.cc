// Ops that tell or change a shape, and that join or split tensors.
#include <algorithm>

#include "engine/core/shape_math.h"
#include "engine/io/onnx/families.h"
#include "engine/ops/array/reshape.h"

namespace engine::internal::onnx {
namespace {

using namespace forms;

Outputs dimensions(NodeContext& node) {
  const int64_t start = node.integer("start", 0), end = node.integer("end", INT64_MAX);
  const bool is_whole = start == 0 && end == INT64_MAX;
  const Value dims = make_op("Shape", {node.input(0)}, {{"out_type", int64}}, is_whole ? own_name() : "");
  return is_whole ? dims : strided_slice(dims, Integers{start}, Integers{end}, Integers{1}, {.name = own_name()});
}

Outputs new_shape(NodeContext& node) {
  const Value x = node.input(0), dims = node.input(1);
  if (node.flag("allowzero")) return reshape(x, dims, own_name());
  const std::optional<Integers> listed = peek_integers(dims);
  if (!listed || std::ranges::count(*listed, 0) == 0 || !node.known(1)) {
    return make_op("Reshape", {x, dims}, {{std::string(kZeroCopiesMark), true}}, own_name());
  }
  // In this form the shape rule works out a -1 beside unknown lengths, and TensorFlow can run it.
  std::vector<Operand> lengths;
  for (int64_t axis = 0; axis < std::ssize(*listed); ++axis) {
    const int64_t length = (*listed)[axis] == 0 ? x.shape()[axis] : (*listed)[axis];
    lengths.push_back(length < 0 && (*listed)[axis] == 0 ? Operand(length_of(x, axis)) : Operand(Tensor(length)));
  }
  return reshape(x, lengths, own_name());
}

Outputs flatten(NodeContext& node) {
  const Value x = node.input(0);
  const int64_t axis = node.integer("axis", 1), known_rank = x.shape().rank();
  if (known_rank >= 0) {
    require(axis >= -known_rank && axis <= known_rank, "axis {} is out of range for the shape {}", axis, x.shape());
    const int64_t columns = sub_shape(x.shape(), static_cast<int>(axis)).num_elements();
    if (columns > 0) return reshape(x, Integers{-1, columns}, own_name());
  }
  const Value dims = shape(x, int64);
  return reshape(x, {reduce_prod(index(dims, {Slice{0, axis}})), reduce_prod(index(dims, {Slice{axis}}))}, own_name());
}

// The axes of Squeeze and Unsqueeze were an attribute until opset 13.
std::optional<Integers> known_axes(NodeContext& node) {
  return node.has_input(1) ? node.known_integers(1) : node.integers("axes");
}

// For each of `count` axes, 0 if it is listed and else 1.
Value unlisted(const Value& axes, const Value& count) {
  const Value places = expand_dims(from_end(axes, count), 1);
  return tensor_scatter_nd_update(ones({count}, int64), places, zeros_like(axes));
}

Outputs remove_axes(NodeContext& node) {
  const Value x = node.input(0);
  if (const std::optional<Integers> axes = known_axes(node)) return squeeze(x, *axes, own_name());
  const Value axes = reshape(node.input(1), {-1}), count = rank_of(x);
  const Value kept = top_k(unlisted(axes, count), count - size(axes, int64)).indices;
  return reshape(x, gather(shape(x, int64), kept));
}

Outputs insert_axes(NodeContext& node) {
  Value x = node.input(0);
  std::optional<Integers> known = known_axes(node);
  if (known && known->size() == 1) return expand_dims(x, known->front(), own_name());
  if (known && x.shape().has_rank()) {
    for (int64_t& axis : *known) axis = wrap_axis(axis, x.shape().rank() + static_cast<int>(known->size()));
    std::ranges::sort(*known);
    require(std::ranges::adjacent_find(*known) == known->end(), "an axis is listed twice");
    for (const int64_t axis : *known) x = expand_dims(x, axis);
    return x;
  }
  const Value axes = known ? constant(*known) : reshape(node.input(1), {-1});
  const Value is_old = unlisted(axes, rank_of(x) + size(axes, int64));
  return reshape(x, gather(concat({Integers{1}, shape(x, int64)}, 0), cumsum(is_old) * is_old));
}

// Both sides broadcast, so a 1 in the new shape keeps the input's length.
Outputs expand(NodeContext& node) {
  const Value x = node.input(0);
  return broadcast_to(x, broadcast_dynamic_shape(shape(x, int64), node.input(1)), own_name());
}

Outputs parts(NodeContext& node) {
  const Value x = node.input(0);
  const int64_t axis = node.integer("axis", 0), count = node.num_outputs();
  require(count > 0 && node.integer("num_outputs", count) == count, "num_outputs does not fit its {} outputs", count);
  const auto cut = [&](const Operand& sizes) {
    return make_operation("SplitV", {x, sizes, axis}, {{"num_split", count}}, own_name()).outputs();
  };
  if (node.has_input(1)) return cut(node.input(1));
  if (const Integers sizes = node.integers("split"); !sizes.empty()) return cut(sizes);
  if (node.opset() < 18 || (x.shape()[axis] >= 0 && x.shape()[axis] % count == 0)) {
    return make_operation("Split", {axis, x}, {{"num_split", count}}, own_name()).outputs();
  }
  // The last parts are the shorter ones.
  const Value length = length_of(x, axis), most = floordiv(length + (count - 1), count);
  return cut(minimum(maximum(length - range(Tensor(count)) * most, 0), most));
}

}  // namespace

void register_shape_converters(ConverterTable& table) {
  table.add("Shape", dimensions);
  table.add("Size",
            [](NodeContext& node) { return make_op("Size", {node.input(0)}, {{"out_type", int64}}, own_name()); });
  table.add("Reshape", new_shape);
  table.add("Flatten", flatten);
  table.add("Squeeze", remove_axes);
  table.add("Unsqueeze", insert_axes);
  table.add("Expand", expand);
  table.add("Tile", [](NodeContext& node) { return tile(node.input(0), node.input(1), own_name()); });
  table.add("Transpose", [](NodeContext& node) {
    const Integers order = node.integers("perm");
    return order.empty() ? transpose(node.input(0)) : transpose(node.input(0), order, own_name());
  });
  table.add("Concat", [](NodeContext& node) {
    const int64_t axis = node.integer("axis");
    return node.num_inputs() == 1 ? node.input(0) : concat(node.inputs(), axis, own_name());
  });
  table.add("Split", parts);
  table.add("ReverseSequence", [](NodeContext& node) {
    return reverse_sequence(node.input(0), node.input(1),
                            {node.integer("time_axis", 0), node.integer("batch_axis", 1), own_name()});
  });
}

}  // namespace engine::internal::onnx
