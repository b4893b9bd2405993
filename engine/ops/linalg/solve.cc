// Square linear systems.
#include "engine/array.h"
#include "engine/linalg.h"
#include "engine/math.h"
#include "engine/ops/support.h"

namespace engine {
namespace internal {
namespace {

int64_t side_of(const Shape& matrix) {
  require_min_rank(matrix, 2, "the matrix");
  return merge_dims(matrix[-2], matrix[-1], "the numbers of the matrix's rows and columns");
}

void solve_shape(ShapeContext& context) {
  const Shape &matrix = context.input_shape(0), &rhs = context.input_shape(1);
  require_min_rank(rhs, 2, "the right-hand side");
  const int64_t side = merge_dims(side_of(matrix), rhs[-2], "the rows of the matrix and of the right-hand side");
  context.set_output(concat_shapes(merge_shapes(sub_shape(matrix, 0, -2), sub_shape(rhs, 0, -2)), {side, rhs[-1]}));
}

Values solve_gradient(const GradientContext& context) {
  const bool adjoint = context.attr<bool>("adjoint");
  const Value solution = context.output();
  const Value of_rhs = matrix_solve(context.input(0), context.grad(), {.adjoint = !adjoint});
  return {-matmul(adjoint ? solution : of_rhs, adjoint ? of_rhs : solution, {.transpose_b = true}), of_rhs};
}

void inverse_shape(ShapeContext& context) {
  const int64_t side = side_of(context.input_shape(0));
  context.set_output(concat_shapes(sub_shape(context.input_shape(0), 0, -2), {side, side}));
}

Values lower_inverse(const LowerContext& context) {
  const Value identities = matrix_band_part(ones_like(context.input()), 0, 0);
  return {matrix_solve(context.input(), identities, {.adjoint = context.attr<bool>("adjoint")})};
}

}  // namespace

void register_solve_ops(OpRegistry& registry) {
  registry.add({.signature = "MatrixSolve<T: float>(matrix: T, rhs: T) -> (output: T)",
                .attrs = {{"adjoint", false}},
                .shape = solve_shape,
                .gradient = solve_gradient});
  registry.add(differentiate_by_lowering({.signature = "MatrixInverse<T: float>(input: T) -> (output: T)",
                                          .attrs = {{"adjoint", false}},
                                          .shape = inverse_shape,
                                          .lower = lower_inverse}));
}

}  // namespace internal

Value matrix_solve(const Operand& matrix, const Operand& rhs, const MatrixSolveOptions& options) {
  return internal::make_op("MatrixSolve", {matrix, rhs}, {{"adjoint", options.adjoint}}, options.name);
}

}  // namespace engine
