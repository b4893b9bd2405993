// The pseudo-inverse, and least squares through it.
#include <limits>

#include "engine/decompositions.h"
#include "engine/ops/coarse.h"
#include "engine/ops/linalg/matrices.h"
#include "engine/ops/precision.h"

namespace engine {
namespace internal {
namespace {

void pseudo_inverse_shape(ShapeContext& context) {
  const Shape& matrix = context.input_shape(0);
  require_min_rank(matrix, 2, "the matrix");
  context.set_output(concat_shapes(batch_of(matrix), {matrix[-1], matrix[-2]}));
}

// Rounding the data moves a singular value by at most its epsilon times the rank, and the decomposition, in float64, by
// that type's times the longer side. NumPy's bound, the data's epsilon times the longer side, would drop a tenth of the
// largest value from a million float32 rows.
Value default_rcond(const Value& matrix) {
  constexpr double kFine = std::numeric_limits<double>::epsilon(), kCoarse = std::numeric_limits<float>::epsilon();
  const Value rows = cast(row_count(matrix), matrix.dtype()), columns = cast(column_count(matrix), matrix.dtype());
  return maximum(minimum(rows, columns) * (matrix.dtype() == float64 ? kFine : kCoarse),
                 maximum(rows, columns) * kFine);
}

Values lower_pseudo_inverse(const LowerContext& context) {
  const Value matrix = widened(context.input());
  const auto [s, u, v] = linalg::svd(matrix);
  const float rcond = context.attr<float>("rcond");
  const Value largest = index(s, {ellipsis, Slice{{}, 1}});
  const Value cutoff = largest * (rcond < 0 ? default_rcond(matrix) : scalar_like(s, rcond));
  const Value inverses = where(s <= cutoff, 0, reciprocal(s));
  return {cast(times_transposed(v * expand_dims(inverses, -2), u), context.output_type())};
}

// At a constant rank. The lowering's own gradient would be wrong wherever two singular values are equal. No product
// here is a square of the longer side.
Values pseudo_inverse_gradient(const GradientContext& context) {
  const Value a = context.input(), p = context.output(), grad = context.grad();
  const Value pt = matrix_transpose(p), gt = matrix_transpose(grad);
  const auto chain = [is_wide = a.shape()[-2] >= 0 && a.shape()[-2] < a.shape()[-1]](auto x, auto y, auto z) {
    return is_wide ? matmul(matmul(x, y), z) : matmul(x, matmul(y, z));
  };
  const Value left = chain(gt, p, pt), right = chain(pt, p, gt);
  return {left - chain(a, p, left) + right - chain(right, p, a) - chain(pt, grad, pt)};
}

void least_squares_shape(ShapeContext& context) {
  const Shape &matrix = context.input_shape(0), &rhs = context.input_shape(1);
  require_min_rank(matrix, 2, "the matrix");
  require_min_rank(rhs, 2, "the right-hand side");
  with_rank(context.input_shape(2), 0, "the regularizer");
  if (const Tensor* weight = context.constant(2)) require(weight->item<double>() >= 0, "the regularizer is negative");
  merge_dims(matrix[-2], rhs[-2], "the rows of the matrix and of the right-hand side");
  context.set_output(concat_shapes(merge_shapes(batch_of(matrix), batch_of(rhs)), {matrix[-1], rhs[-1]}));
}

// A regularizer adds rows to the system, or columns if that is less, and so does not square its condition as the normal
// equations would. TensorFlow ignores it unless `fast` is set.
Values lower_least_squares(const LowerContext& context) {
  const Value &a = context.input(0), &b = context.input(1);
  const Tensor* weight = context.constant(2);
  if (!context.attr<bool>("fast") || (weight != nullptr && weight->item<double>() == 0)) {
    return {matmul(linalg::pinv(a), b)};
  }
  const Value root = cast(sqrt(context.input(2)), a.dtype()), batch = index(shape(a), {Slice{{}, -2}});
  const auto ridge = [&](const Value& side) { return root * eye(side, {.batch_shape = batch, .dtype = a.dtype()}); };
  if (a.shape()[-2] >= 0 && a.shape()[-2] < a.shape()[-1]) {
    const Value longer = matmul(linalg::pinv(concat({a, ridge(row_count(a))}, -1)), b);
    return {index(longer, {ellipsis, Slice{{}, column_count(a)}, Slice{}})};
  }
  const Value inverse = linalg::pinv(concat({a, ridge(column_count(a))}, -2));
  return {matmul(index(inverse, {ellipsis, Slice{{}, row_count(a)}}), b)};
}

}  // namespace

void register_least_squares_ops(OpRegistry& registry) {
  registry.add(coarse_op({.signature = "PseudoInverse<T: float>(input: T) -> (output: T)",
                          .attrs = {{"rcond", -1.0F}},
                          .shape = pseudo_inverse_shape,
                          .gradient = pseudo_inverse_gradient,
                          .lower = lower_pseudo_inverse}));
  registry.add(computed_in_float32(differentiate_by_lowering(
      {.signature = "MatrixSolveLs<T: float>(matrix: T, rhs: T, l2_regularizer: float64) -> (output: T)",
       .attrs = {{"fast", true}},
       .shape = least_squares_shape,
       .lower = lower_least_squares})));
}

}  // namespace internal

namespace linalg {

using namespace internal;

Value pinv(const Operand& matrix, const PinvOptions& options) {
  require(options.rcond.value_or(0) >= 0, "rcond cannot be negative, but is {}", options.rcond.value_or(0));
  return make_op("PseudoInverse", {matrix}, {{"rcond", options.rcond.value_or(-1)}}, options.name);
}

Value lstsq(const Operand& matrix, const Operand& rhs, const LstsqOptions& options) {
  // TensorFlow gives the shortest solution only when `fast` is off.
  return make_op("MatrixSolveLs", {matrix, rhs, options.l2_regularizer}, {{"fast", options.l2_regularizer != 0}},
                 options.name);
}

}  // namespace linalg
}  // namespace engine
