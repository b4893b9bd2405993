// Reading and writing elements by index. ONNX counts a negative index from the end.
#include <algorithm>

#include "engine/core/shape_math.h"
#include "engine/io/onnx/families.h"

namespace engine::internal::onnx {
namespace {

using namespace forms;

bool are_counted_from_start(const Value& indices) {
  const std::optional<Integers> known = peek_integers(indices);
  return known && std::ranges::all_of(*known, [](int64_t index) { return index >= 0; });
}

// The three ops on the indices fuse into one pass, which is nothing beside copying the rows of an embedding.
Value positions_on(const Value& x, int64_t axis, const Value& indices) {
  return are_counted_from_start(indices) ? indices : from_end(indices, cast(length_of(x, axis), indices.dtype()));
}

Outputs take(NodeContext& node) {
  const Value x = node.input(0), indices = node.input(1);
  const int64_t axis = node.integer("axis", 0);
  const bool is_one_position = indices.shape().rank() == 0 && x.shape().has_rank() && peek_integers(indices);
  // A slice has the cheaper gradient, and needs no length for a negative position.
  if (is_one_position && (x.shape().rank() > 1 || !are_counted_from_start(indices))) {
    std::vector<Subscript> subscripts(wrap_axis(axis, x.shape().rank()), Slice{});
    subscripts.emplace_back(Tensor(node.known_integers(1)->front()));
    return index(x, subscripts, own_name());
  }
  return gather(x, positions_on(x, axis, indices), {.axis = axis, .name = own_name()});
}

// The start of `x` on all axes but the last, as far as `indices` reaches, which may be shorter.
Value part_indexed(const Value& x, const Value& indices) {
  const Shape outer = sub_shape(x.shape(), 0, -1);
  if (outer.is_fully_defined() && outer == sub_shape(indices.shape(), 0, -1)) return x;
  const Value sizes = concat({index(shape(indices), {Slice{0, -1}}), {-1}}, 0);
  return slice(x, zeros(shape(sizes), int32), sizes);
}

Outputs take_elements(NodeContext& node) {
  const int64_t axis = node.integer("axis", 0);
  const Value x = move_axis(node.input(0), axis, -1), indices = move_axis(node.input(1), axis, -1);
  const int64_t batch_dims = indices.shape().has_rank() ? indices.shape().rank() - 1 : -1;
  const Value taken =
      gather(part_indexed(x, indices), positions_on(x, -1, indices), {.axis = -1, .batch_dims = batch_dims});
  return move_axis(taken, -1, axis);
}

// The coordinates along the last axis of `indices` are on the axes of `x` from `first` on.
Value coordinates_in(const Value& x, const Value& indices, int64_t first = 0) {
  Value wide = cast(indices, int64);
  if (are_counted_from_start(indices)) return wide;
  return from_end(wide, slice(shape(x, int64), Integers{first}, {length_of(indices, -1)}));
}

Outputs take_by_coordinates(NodeContext& node) {
  const Value x = node.input(0), indices = node.input(1);
  const int64_t batch_dims = node.integer("batch_dims", 0);
  require(batch_dims >= 0 && batch_dims < Shape::kMaxRank, "batch_dims cannot be {}", batch_dims);
  Operands parts;
  for (int64_t axis = 0; axis < batch_dims; ++axis) {
    const Value along_axis = concat({Integers{-1}, ones({rank_of(indices) - (axis + 1)}, int64)}, 0);
    const Value one_each = concat({index(shape(indices, int64), {Slice{0, -1}}), Integers{1}}, 0);
    parts.emplace_back(broadcast_to(reshape(range(length_of(x, axis)), along_axis), one_each));
  }
  parts.emplace_back(coordinates_in(x, indices, batch_dims));
  return gather_nd(x, batch_dims == 0 ? parts[0] : Operand(concat(parts, -1)));
}

// Numbers each place among the first `depth` axes of `x`.
Value place_numbers(const Value& x, const Operand& depth) {
  const Value dims = index(shape(x, int64), {Slice{0, depth}});
  return reshape(range(reduce_prod(dims)), dims);
}

Value scatter(NodeContext& node, const Value& x, const Value& coordinates, const Value& updates) {
  const std::string reduction = node.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (reduction == "none") return tensor_scatter_nd_update(x, coordinates, updates);
  if (reduction == "add") return tensor_scatter_nd_add(x, coordinates, updates);
  if (reduction == "mean") {
    const Value sums = tensor_scatter_nd_add(x, coordinates, updates);
    const Value counts = tensor_scatter_nd_add(ones_like(x), coordinates, ones_like(updates));
    return is_integer(x.dtype()) ? floordiv(sums, counts) : sums / counts;
  }
  const DType type = x.dtype() == boolean ? int32 : x.dtype();
  if (reduction != "mul") {
    const char* op = reduction == "max" ? "TensorScatterMax" : "TensorScatterMin";
    return cast(make_op(op, {cast(x, type), coordinates, cast(updates, type)}), x.dtype());
  }
  const Value places = place_numbers(x, length_of(coordinates, -1));
  const Value factors = unsorted_segment_prod(cast(updates, type), gather_nd(places, coordinates), size(places));
  return cast(cast(x, type) * reshape(factors, shape(x, int64)), x.dtype());
}

// As rows, each element has two coordinates whatever the rank.
Outputs put_elements(NodeContext& node) {
  const int64_t axis = node.integer("axis", 0);
  const Value x = move_axis(node.input(0), axis, -1), indices = move_axis(node.input(1), axis, -1);
  const Value places = place_numbers(x, -1);
  const Value rows = broadcast_to(part_indexed(expand_dims(places, -1), indices), shape(indices));
  const Value coordinates = stack({rows, cast(positions_on(x, -1, indices), int64)}, -1);
  const Value matrix = reshape(x, {size(places, int64), length_of(x, -1)});
  const Value changed = scatter(node, matrix, coordinates, move_axis(node.input(2), axis, -1));
  return move_axis(reshape(changed, shape(x, int64)), -1, axis);
}

Outputs put_in_cache(NodeContext& node) {
  const int64_t axis = node.integer("axis", -2);
  const bool is_circular = node.choice("mode", {"linear", "circular"}) == "circular";
  const Value cache = move_axis(node.input(0), axis, 1), update = move_axis(node.input(1), axis, 1);
  const Value items = expand_dims(range(length_of(cache, 0)), 1);
  const Value starts = node.has_input(2) ? expand_dims(node.input(2), 1) : zeros_like(items);
  Value steps = starts + range(length_of(update, 1));
  if (is_circular) steps = floormod(steps, length_of(cache, 1));
  const Value coordinates = stack({broadcast_to(items, shape(steps)), steps}, -1);
  return move_axis(tensor_scatter_nd_update(cache, coordinates, update), 1, axis);
}

Outputs compress(NodeContext& node) {
  const Value x = node.has_attr("axis") ? node.input(0) : reshape(node.input(0), {-1});
  return gather(x, squeeze(where(node.input(1)), {1}), {.axis = node.integer("axis", 0)});
}

}  // namespace

void register_index_converters(ConverterTable& table) {
  table.add("Gather", take);
  table.add("GatherElements", take_elements);
  table.add("GatherND", take_by_coordinates);
  table.add("Scatter", put_elements);
  table.add("ScatterElements", put_elements);
  table.add("ScatterND", [](NodeContext& node) {
    return scatter(node, node.input(0), coordinates_in(node.input(0), node.input(1)), node.input(2));
  });
  table.add("TensorScatter", put_in_cache);
  table.add("Compress", compress);
  table.add("NonZero", [](NodeContext& node) {
    const Value x = node.input(0);
    return transpose(where(x.dtype() == DType::string ? not_equal(x, "") : x), {1, 0});
  });
}

}  // namespace engine::internal::onnx
