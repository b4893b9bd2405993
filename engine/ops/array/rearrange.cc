// Ops that reorder or repeat the elements of one tensor.
#include <algorithm>

#include "engine/math.h"
#include "engine/ops/array/dimensions.h"
#include "engine/ops/array/families.h"
#include "engine/ops/math/broadcast.h"

namespace engine::internal {
namespace {

void transpose_rule(ShapeContext& context) {
  with_rank(context.input_shape(1), 1, "the permutation");
  const std::optional<Integers> perm = listed_integers(context, 1, "the permutation");
  if (!perm) return context.set_output(Shape::unknown(context.input_shape(0).rank()));
  Shape result = Shape::unknown(std::ssize(*perm));
  const Shape input = with_rank(context.input_shape(0), result.rank(), "for this permutation the input");
  bool used[Shape::kMaxRank] = {};
  for (int i = 0; i < input.rank(); ++i) {
    if ((*perm)[i] == kUnknownInt) continue;
    const int axis = wrap_axis((*perm)[i], input.rank());
    require(!std::exchange(used[axis], true), "the permutation has axis {} twice", axis);
    result.set(i, input[axis]);
  }
  context.set_output(result);
}

Values transpose_gradient(const GradientContext& context) {
  const std::optional<Integers> perm = context.integers(1);
  if (!perm)
    return {transpose(context.grad(), invert_permutation(wrap_axes(context.input(1), size(context.input(1)))))};
  std::vector<int> inverse(perm->size());
  for (int i = 0; i < std::ssize(inverse); ++i) inverse[wrap_axis((*perm)[i], static_cast<int>(inverse.size()))] = i;
  return {transpose(context.grad(), inverse)};
}

void tile_rule(ShapeContext& context) {
  with_rank(context.input_shape(1), 1, "the multiples");
  const std::optional<Integers> multiples = listed_integers(context, 1, "the multiples");
  if (!multiples) return context.set_output(Shape::unknown(context.input_shape(0).rank()));
  Shape result =
      with_rank(context.input_shape(0), static_cast<int>(multiples->size()), "for these multiples the input");
  for (int i = 0; i < result.rank(); ++i) {
    const int64_t multiple = (*multiples)[i];
    require(multiple >= 0 || multiple == kUnknownInt, "a multiple cannot be {}", multiple);
    result.set(i, multiply_dims(result[i], multiple));
  }
  context.set_output(result);
}

Values tile_gradient(const GradientContext& context) {
  // Each axis splits into the number of the copy and the position within it.
  const Value multiples = context.input(1);
  const Value split_dims = reshape(stack({multiples, shape(context.input(), multiples.dtype())}, 1), {-1});
  return {reduce_sum(reshape(context.grad(), split_dims), range(0, size(split_dims), 2))};
}

void broadcast_to_rule(ShapeContext& context) {
  const Shape& input = context.input_shape(0);
  const Shape target = context.listed_shape(1);
  Shape result = target;
  for (int back = 1; back <= input.rank() && target.has_rank(); ++back) {
    const int64_t dim = input[-back];
    require(back <= target.rank() && (dim == 1 || dims_agree(dim, target[-back])), "cannot broadcast {} to {}", input,
            target);
    if (dim > 1) result.set(-back, dim);
  }
  context.set_output(result);
}

Values broadcast_to_gradient(const GradientContext& context) { return {unbroadcast(context.grad(), context.input())}; }

void reverse_rule(ShapeContext& context) {
  same_shape(context);
  const int rank = context.input_shape(0).rank();
  bool used[Shape::kMaxRank] = {};
  for (const int64_t axis : listed_integers(context, 1, "the axes").value_or(Integers())) {
    if (rank < 0 || axis == kUnknownInt) continue;
    require(!std::exchange(used[wrap_axis(axis, rank)], true), "axis {} is listed twice", axis);
  }
}

// The old Reverse has a flag for each axis.
void reverse_flagged_rule(ShapeContext& context) {
  same_shape(context);
  merge_dims(with_rank(context.input_shape(1), 1, "the flags")[0], context.input_shape(0).rank(),
             "the numbers of flags and axes");
}

Values lower_reverse_flagged(const LowerContext& context) {
  const std::span<const bool> flags = context.constant(1)->values<bool>();
  std::vector<int> axes;
  for (int i = 0; i < std::ssize(flags); ++i) {
    if (flags[i]) axes.push_back(i);
  }
  return {reverse(context.input(), axes)};
}

void roll_rule(ShapeContext& context) {
  same_shape(context);
  require_min_rank(context.input_shape(0), 1, "the input");
  merge_shapes(context.input_shape(1), context.input_shape(2));
  const int rank = context.input_shape(0).rank();
  for (const int64_t axis : listed_integers(context, 2, "the axes").value_or(Integers())) {
    if (rank >= 0 && axis != kUnknownInt) wrap_axis(axis, rank);
  }
}

Values lower_roll(const LowerContext& context) {
  Value rolled = context.input();
  const Integers shifts = *context.integers(1);
  const Integers axes = *context.integers(2);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t length = rolled.shape()[axes[i]];
    if (length == 0 || shifts[i] % length == 0) continue;
    const int64_t wrapped = shifts[i] % length + (shifts[i] < 0 ? length : 0);
    const Values parts = split(rolled, Integers{length - wrapped, wrapped}, axes[i]);
    rolled = concat({parts[1], parts[0]}, axes[i]);
  }
  return {rolled};
}

Values roll_gradient(const GradientContext& context) {
  return {roll(context.grad(), 0 - context.input(1), context.input(2))};
}

void reverse_sequence_rule(ShapeContext& context) {
  Shape result = context.input_shape(0);
  const int64_t batch = with_rank(context.input_shape(1), 1, "the lengths")[0];
  if (!result.has_rank()) return;
  const int batch_axis = wrap_axis(context.attr<int64_t>("batch_dim"), result.rank());
  require(batch_axis != wrap_axis(context.attr<int64_t>("seq_dim"), result.rank()),
          "the batch and the sequence cannot both be axis {}", batch_axis);
  result.set(batch_axis, merge_dims(result[batch_axis], batch, "the numbers of sequences and lengths"));
  context.set_output(result);
}

}  // namespace

void register_rearrange_ops(OpRegistry& registry) {
  const auto add_mover = [&](const char* signature, ShapeRule rule, GradientRule gradient, Attrs attrs = {}) {
    registry.add({.signature = signature,
                  .attrs = std::move(attrs),
                  .shape = std::move(rule),
                  .gradient = std::move(gradient),
                  .moves_elements = true});
  };
  add_mover("Transpose<T: any, Tperm: index>(x: T, const perm: Tperm) -> (y: T)", transpose_rule, transpose_gradient);
  add_mover("Tile<T: any, Tmultiples: index>(input: T, const multiples: Tmultiples) -> (output: T)", tile_rule,
            tile_gradient);
  add_mover("BroadcastTo<T: any, Tidx: index>(input: T, const shape: Tidx) -> (output: T)", broadcast_to_rule,
            broadcast_to_gradient);
  add_mover("ReverseV2<T: any, Tidx: index>(tensor: T, const axis: Tidx) -> (output: T)", reverse_rule,
            adjoint_gradient("ReverseV2"));
  add_mover("ReverseSequence<T: any, Tlen: index>(input: T, seq_lengths: Tlen) -> (output: T)", reverse_sequence_rule,
            adjoint_gradient("ReverseSequence"), {{"seq_dim", Attr()}, {"batch_dim", 0}});
  registry.add(
      {.signature = "ConjugateTranspose<T: any, Tperm: index>(x: T, const perm: Tperm) -> (y: T)",
       .shape = transpose_rule,
       .gradient = transpose_gradient,
       .lower = [](const LowerContext& context) { return Values{transpose(context.input(), context.input(1))}; },
       .lowers_any_shape = true});
  registry.add({.signature = "Reverse<T: any>(tensor: T, const dims: bool) -> (output: T)",
                .shape = reverse_flagged_rule,
                .gradient = adjoint_gradient("Reverse"),
                .lower = lower_reverse_flagged});
  registry.add({.signature = "Roll<T: any, Tshift: index, Taxis: index>"
                             "(input: T, const shift: Tshift, const axis: Taxis) -> (output: T)",
                .shape = roll_rule,
                .gradient = roll_gradient,
                .lower = lower_roll});
}

}  // namespace engine::internal

namespace engine {

using namespace internal;

Value transpose(const Operand& input, const Operand& perm, std::string_view name) {
  if (perm.has_value()) return make_op("Transpose", {input, perm}, {}, name);
  const Value x = convert_to_tensor(input);
  if (!x.shape().has_rank()) return transpose(x, range(rank(x) - 1, -1, -1), name);
  std::vector<int> reversed;
  for (int axis = x.shape().rank() - 1; axis >= 0; --axis) reversed.push_back(axis);
  return transpose(x, reversed, name);
}

Value matrix_transpose(const Operand& input, std::string_view name) {
  const Value x = convert_to_tensor(input);
  at_call_site([&] { require_min_rank(x.shape(), 2, "the input of matrix_transpose"); });
  if (!x.shape().has_rank()) {
    const Value row_axis = rank(x) - 2;
    return transpose(x, concat({range(row_axis), {row_axis + 1, row_axis}}, 0), name);
  }
  std::vector<int> perm;
  for (int axis = 0; axis < x.shape().rank(); ++axis) perm.push_back(axis);
  std::swap(perm.back(), perm[perm.size() - 2]);
  return transpose(x, perm, name);
}

Value broadcast_to(const Operand& input, const Operand& shape, std::string_view name) {
  return make_op("BroadcastTo", {input, shape}, {}, name);
}

Value tile(const Operand& input, const Operand& multiples, std::string_view name) {
  return make_op("Tile", {input, multiples}, {}, name);
}

Value reverse(const Operand& tensor, const Operand& axes, std::string_view name) {
  // TensorFlow's op takes no scalar.
  const Tensor known = literal_tensor(axes);
  return make_op("ReverseV2", {tensor, known.has_value() && known.rank() == 0 ? known.reshaped({1}) : axes}, {}, name);
}

Value roll(const Operand& input, const Operand& shift, const Operand& axis, std::string_view name) {
  return make_op("Roll", {input, shift, axis}, {}, name);
}

Value reverse_sequence(const Operand& input, const Operand& seq_lengths, const ReverseSequenceOptions& options) {
  return make_op("ReverseSequence", {input, seq_lengths},
                 {{"seq_dim", options.seq_axis}, {"batch_dim", options.batch_axis}}, options.name);
}

}  // namespace engine
