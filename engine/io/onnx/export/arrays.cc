// The writers of ops that tell shapes, make tensors, or rearrange elements.
#include <algorithm>

#include "engine/core/shape_math.h"
#include "engine/io/onnx/export/writers.h"
#include "engine/ops/array/reshape.h"

namespace engine::internal::onnx_export {
namespace {

Term length(const Term& vector) { return dim(vector, 0); }

// Sizes, with ones in front to make `rank` of them.
Term aligned(const Term& sizes, const Term& rank) { return pad(listed(sizes), rank - length(sizes), 0, {}, 1); }

Term broadcast_sizes(Given node) {
  const Term rank = maximum(length(node[0]), length(node[1])), first = aligned(node[0], rank);
  return where(equal(first, 1), aligned(node[1], rank), first);
}

Terms broadcast_axes(Given node) {
  const Term rank = maximum(length(node[0]), length(node[1]));
  const Terms sizes = {aligned(node[0], rank), aligned(node[1], rank)};
  const Term unequal = reduce("ReduceSum", cast(!equal(sizes[0], sizes[1]), int64), Integers{0}, true);
  const Term differ = unequal + cast(!equal(length(node[0]), length(node[1])), int64) > 0;
  const auto axes = [&](const Term& side) { return listed(op("NonZero", {equal(side, 1) && differ}, {}, int64)); };
  return {axes(sizes[0]), axes(sizes[1])};
}

Terms concat_offsets(Given node) {
  const Term rank = length(node[1]), on_axis = equal(range(rank), op("Mod", {listed(node[0]), rank}));
  Terms offsets = {zeros(rank, int64)};
  for (int i = 1; i + 1 < node.input_count(); ++i) offsets.push_back(offsets.back() + listed(node[i]) * on_axis);
  return offsets;
}

Term reshaped(Given node) {
  const Shape& shape = node.output_shape();
  if (shape.is_fully_defined()) return reshape(node[0], Integers(shape.begin(), shape.end()));
  if (node.node().find_attr(kZeroCopiesMark) != nullptr) return op("Reshape", {node[0], listed(node[1])});
  if (node[1].is_known() && std::ranges::count(shape, 0) > 0) refuse("to sizes with both 0 and -1");
  return reshape(node[0], listed(node[1]));
}

Term stack(Given node) {
  const int axis = static_cast<int>(node.attr<int64_t>("axis"));
  Terms parts;
  for (const Term& input : node.inputs()) parts.push_back(unsqueeze(input, axis));
  return concat(parts, axis);
}

// Without `sizes` the parts are equal.
Terms split(Given node, const Term& x, int64_t axis, const Term& sizes = {}) {
  if (node.output_count() <= 1) return Terms(node.output_count(), x);
  Attrs attrs = {{"axis", axis}};
  if (!sizes.has_value()) attrs.emplace_back("num_outputs", node.output_count());
  return GraphWriter::current().add("Split", {x, sizes}, attrs, std::vector(node.output_count(), x->dtype));
}

Terms unstack(Given node) {
  const int axis = static_cast<int>(node.attr<int64_t>("axis"));
  Terms parts = split(node, node[0], axis);
  for (Term& part : parts) part = squeeze(part, axis);
  return parts;
}

Terms split_unevenly(Given node) {
  const int64_t axis = node.known(2).at(0);
  const Term sizes = listed(node[1]);
  if (sizes.is_known() && std::ranges::count(node.known(1), -1) == 0) return split(node, node[0], axis, sizes);
  const Term rest = dim(node[0], axis) - reduce("ReduceSum", maximum(sizes, 0), Integers{0}, true);
  return split(node, node[0], axis, where(sizes < 0, rest, sizes));
}

Term transposed(Given node) {
  Integers perm = node.known(1);
  for (int64_t& axis : perm) axis = wrap_axis(axis, static_cast<int>(perm.size()));
  return transpose(node[0], perm);
}

Term reversed(const Term& x, const Term& axes) {
  const Term zero = axes * 0;
  return slice(x, zero - 1, zero + INT64_MIN, axes, zero - 1);
}

// Column 0 or 1 of a matrix of paddings.
Term margins(const Term& paddings, int side) {
  if (!paddings.is_known()) return gather(wide_index(paddings), side, 1).with_shape({paddings->shape[0]});
  const Integers pairs = paddings->known.to_vector<int64_t>();
  Integers column;
  for (size_t i = side; i < pairs.size(); i += 2) column.push_back(pairs[i]);
  return column;
}

Term padded(Given node) {
  if (node.input_type(0) == DType::string) refuse("of strings");
  return pad(node[0], margins(node[1], 0), margins(node[1], 1), {}, node.input_count() > 2 ? node[2] : Term());
}

Term mirrored(Given node, Term x) {
  const Term before = margins(node[1], 0), after = margins(node[1], 1);
  if (node.attr<std::string>("mode") == "REFLECT" && x->dtype != DType::string) {
    return op("Pad", {x, join({before, after})}, {{"mode", "reflect"}});
  }
  const int edge = node.attr<std::string>("mode") == "REFLECT" ? 0 : 1;
  const Term whole = x;
  for (int axis = 0; axis < node.rank(0); ++axis) {
    const Term first = gather(before, axis), added = first + gather(after, axis), size = dim(whole, axis);
    if (added.is_known() && added->known.item<int64_t>() == 0) continue;
    const Term at = range(size + added) - first;
    x = gather(x, where(at < 0, 0 - at - edge, where(at < size, at, size * 2 - 2 + edge - at)), axis);
  }
  return x;
}

Term mirror_gradient(Given node) {
  const Term sizes = shape_of(node[0]) - margins(node[1], 0) - margins(node[1], 1);
  return add_at(sizes, mirrored(node, positions(sizes)), node[0]);
}

Term rolled(Given node) {
  const Integers axes = node.known(2);
  Term x = node[0];
  for (int i = 0; i < std::ssize(axes); ++i) {
    const Term size = dim(node[0], axes[i]);
    x = gather(x, op("Mod", {range(size) - gather(listed(node[1]), i), maximum(size, 1)}), axes[i]);
  }
  return x;
}

// ONNX wants the two axes in front.
Term reverse_sequences(Given node) {
  const int rank = node.rank(0);
  Integers perm = {wrap_axis(node.attr<int64_t>("batch_dim"), rank), wrap_axis(node.attr<int64_t>("seq_dim"), rank)};
  for (const int64_t axis : first_axes(rank)) {
    if (axis != perm[0] && axis != perm[1]) perm.push_back(axis);
  }
  Integers back(rank);
  for (int axis = 0; axis < rank; ++axis) back[perm[axis]] = axis;
  const Terms inputs = {transpose(node[0], perm), maximum(wide_index(node[1]), 1)};
  return transpose(op("ReverseSequence", inputs, {{"batch_axis", 0}, {"time_axis", 1}}), back);
}

// ONNX's own OneHot wraps negative indices around.
Term one_hot(Given node) {
  const int axis = static_cast<int>(node.attr<int64_t>("axis"));
  Integers column(axis < 0 ? 1 : node.rank(0) - axis + 1, 1);
  column[0] = -1;
  return where(equal(unsqueeze(wide_index(node[0]), axis), reshape(range(node[1]), column)), node[2], node[3]);
}

// ONNX's ops take the channels first, and order them as we do.
Term move_blocks(Given node) {
  const bool is_last = node.attr<std::string>("data_format") == "NHWC";
  const Attrs attrs = {{"blocksize", node.attr<int64_t>("block_size")}};
  const bool needs_floats = !is_floating(node[0]->dtype);  // As ONNX Runtime does.
  const Term x = needs_floats ? cast(positions(shape_of(node[0])), float64) : node[0];
  Term moved = op(node.node().type, {is_last ? transpose(x, {0, 3, 1, 2}) : x}, attrs);
  if (is_last) moved = transpose(moved, {0, 2, 3, 1});
  return needs_floats ? gather(reshape(node[0], Integers{-1}), wide_index(moved)) : moved;
}

// The space is [batch, count 1, block 1, count 2, block 2..., rest], and the batched form is
// [block 1, block 2..., batch, count 1, count 2..., rest].
Term move_batches(Given node, bool to_batch) {
  const Term blocks = node.input_count() == 2 ? Term(Integers(2, node.attr<int64_t>("block_size"))) : listed(node[1]);
  const int count = static_cast<int>(blocks->shape[0]);
  if (count < 0) refuse("with an unknown number of blocks");
  const Term &x = node[0], before = margins(node.inputs().back(), 0), after = margins(node.inputs().back(), 1);
  const Term rest = dims(x, count + 1), block_size = product(blocks), spatial = Term(first_axes(count)) + 1;
  Integers order, back(2 * count + 2);
  for (int i = 0; i < count; ++i) order.push_back(2 * i + 2);
  order.push_back(0);
  for (int i = 0; i <= count; ++i) order.push_back(2 * i + 1);
  for (int i = 0; i < std::ssize(order); ++i) back[order[i]] = i;
  if (to_batch) {
    const Term counts = (dims(x, 1, count + 1) + before + after) / blocks;
    const Term sizes = gather(join({blocks, dim(x, 0), counts, product(rest)}), back);
    const Term batched = transpose(reshape(pad(x, before, after, spatial), sizes), order);
    return reshape(batched, join({dim(x, 0) * block_size, counts, rest}));
  }
  const Term batch = dim(x, 0) / block_size, counts = dims(x, 1, count + 1);
  const Term space = transpose(reshape(x, join({blocks, batch, counts, product(rest)})), back);
  return slice(reshape(space, join({batch, counts * blocks, rest})), before, counts * blocks - after, spatial);
}

Term filled_like(Given node, int number) { return expand(scalar(number, node[0]->dtype), shape_of(node[0])); }

void add_shape_writers(WriterTable& table) {
  table.moves("Shape ShapeN", [](Given node) {
    Terms shapes;
    for (const Term& input : node.inputs()) shapes.push_back(shape_of(input));
    return shapes;
  });
  table.moves("Rank", [](Given node) { return as_scalar(length(shape_of(node[0]))); });
  table.moves("Size", [](Given node) { return op("Size", {node[0]}, {}, int64); });
  table.moves("BroadcastArgs", broadcast_sizes);
  table.moves("BroadcastGradientArgs", broadcast_axes);
  table.moves("ConcatOffset", concat_offsets);
  table.moves("Reshape", reshaped);
  table.moves("ExpandDims", [](Given node) { return unsqueeze(node[0], listed(node[1])); });
  table.moves("Squeeze", [](Given node) {
    const auto& axes = node.attr<Integers>("squeeze_dims");
    return axes.empty() ? op("Squeeze", {node[0]}) : squeeze(node[0], axes);
  });
}

}  // namespace

void add_array_writers(WriterTable& table) {
  add_shape_writers(table);
  table.computes("Fill", [](Given node) { return expand(node[1], listed(node[0])); });
  table.computes("ZerosLike", [](Given node) { return filled_like(node, 0); });
  table.computes("OnesLike", [](Given node) { return filled_like(node, 1); });
  table.formula("Range", [](Given node) { return op("Range", node.inputs()); });
  table.computes("OneHot", one_hot);
  table.computes("BroadcastTo", [](Given node) { return expand(node[0], listed(node[1])); });
  table.computes("Tile", [](Given node) {
    return node.input_shape(0).rank() == 0 ? node[0] : op("Tile", {node[0], listed(node[1])});
  });

  table.moves("Pack", stack);
  table.moves("Unpack", unstack);
  table.moves("ConcatV2", [](Given node) {
    return concat(Terms(node.inputs().begin(), node.inputs().end() - 1), node.known(node.input_count() - 1).at(0));
  });
  table.moves("Concat", [](Given node) {
    return concat(Terms(node.inputs().begin() + 1, node.inputs().end()), node.known(0).at(0));
  });
  table.moves("Split", [](Given node) { return split(node, node[1], node.known(0).at(0)); });
  table.moves("SplitV", split_unevenly);

  table.moves("Transpose", transposed);
  table.moves("ReverseV2", [](Given node) { return reversed(node[0], listed(node[1])); });
  table.moves("Reverse", [](Given node) {
    const Integers flags = node[1].is_known() ? node[1]->known.to_vector<int64_t>() : node.known(1);
    Integers axes = first_axes(static_cast<int>(flags.size()));
    std::erase_if(axes, [&](int64_t axis) { return flags[axis] == 0; });
    return reversed(node[0], axes);
  });
  table.computes("ReverseSequence", reverse_sequences);
  table.moves("Roll", rolled);
  table.computes("Pad PadV2", padded);
  table.computes("MirrorPad", [](Given node) { return mirrored(node, node[0]); });
  table.formula("MirrorPadGrad", mirror_gradient);
  table.formula("SpaceToDepth DepthToSpace", move_blocks);
  table.computes("SpaceToBatch SpaceToBatchND", [](Given node) { return move_batches(node, true); });
  table.moves("BatchToSpace BatchToSpaceND", [](Given node) { return move_batches(node, false); });
}

}  // namespace engine::internal::onnx_export
