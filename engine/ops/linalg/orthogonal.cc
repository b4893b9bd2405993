// The decompositions with orthogonal factors: QR, singular values, and symmetric eigenvalues.
#include <algorithm>

#include "engine/control_flow.h"
#include "engine/decompositions.h"
#include "engine/ops/linalg/matrices.h"

namespace engine {
namespace internal {
namespace {

struct Sizes {
  explicit Sizes(const Shape& matrix) : batch(batch_of(checked(matrix))), rows(matrix[-2]), columns(matrix[-1]) {}

  static const Shape& checked(const Shape& matrix) { return require_min_rank(matrix, 2, "the matrix"), matrix; }
  int64_t least() const { return std::min(rows, columns); }  // Unknown if either is.
  Shape of(const Shape& last) const { return concat_shapes(batch, last); }

  Shape batch;
  int64_t rows, columns;
};

void qr_shape(ShapeContext& context) {
  const Sizes sizes(context.input_shape(0));
  const int64_t inner = context.attr<bool>("full_matrices") ? sizes.rows : sizes.least();
  context.set_output(0, sizes.of({sizes.rows, inner}));
  context.set_output(1, sizes.of({inner, sizes.columns}));
}

void svd_shape(ShapeContext& context) {
  const Sizes sizes(context.input_shape(0));
  context.set_output(0, sizes.of({sizes.least()}));
  for (const int output : {1, 2}) {
    const int64_t side = output == 1 ? sizes.rows : sizes.columns;
    const Shape factor = sizes.of({side, context.attr<bool>("full_matrices") ? side : sizes.least()});
    context.set_output(output, context.attr<bool>("compute_uv") ? factor : Shape{0});
  }
}

void eigh_shape(ShapeContext& context) {
  square_shape(context);
  const Shape vectors = context.output_shape();
  context.set_output(0, sub_shape(vectors, 0, -1));
  context.set_output(1, context.attr<bool>("compute_v") ? vectors : Shape{0});
}

Value first_columns(const Value& matrix, const Value& count) { return index(matrix, {ellipsis, Slice{{}, count}}); }
Value other_columns(const Value& matrix, const Value& count) { return index(matrix, {ellipsis, Slice{count}}); }

// An orthogonal factor and its gradient, without the columns that complete it. Those are any basis of what is left, so
// nothing that depends on them has a derivative.
std::pair<Value, Value> thin_factor(const GradientContext& context, int output, const Value& count) {
  const Value factor = context.output(output), grad = context.grad(output);
  if (!context.attr<bool>("full_matrices")) return {factor, grad};
  const Scope checked = control_dependencies({assert_that(
      reduce_all(equal(other_columns(grad, count), 0)), {},
      {.message = "the columns that full_matrices adds are arbitrary, so a result that uses them has no gradient"})});
  return {first_columns(factor, count), first_columns(grad, count)};
}

// A wide matrix is [X Y] with a square X, which alone decides Q. Otherwise Y is empty.
Values qr_gradient(const GradientContext& context) {
  const Value matrix = context.input(), count = minimum(row_count(matrix), column_count(matrix));
  const auto [q, given_q_grad] = thin_factor(context, 0, count);
  const auto thin = [&](const Value& r) { return index(r, {ellipsis, Slice{{}, count}, Slice{}}); };
  const Value r = first_columns(thin(context.output(1)), count), r_grad = thin(context.grad(1));
  const Value rest_grad = other_columns(r_grad, count);
  const Value q_grad = given_q_grad + times_transposed(other_columns(matrix, count), rest_grad);
  const Value lower = lower_triangle(times_transposed(r, first_columns(r_grad, count)) - transposed_times(q_grad, q));
  const Value symmetric = matrix_set_diag(lower + matrix_transpose(lower), matrix_diag_part(lower));
  const Value of_square =
      matrix_transpose(linalg::triangular_solve(r, matrix_transpose(q_grad + matmul(q, symmetric)), {.lower = false}));
  return {concat({of_square, matmul(q, rest_grad)}, -1)};
}

// 1 / (values[j] - values[i]) at (i, j). Between equal values the vectors are arbitrary, and the term is left out.
Value inverse_gaps(const Value& values) {
  const Value gaps = expand_dims(values, -2) - expand_dims(values, -1);
  return divide_no_nan(ones_like(gaps), gaps);
}

Values svd_gradient(const GradientContext& context) {
  const Value s_grad = context.grad(0);
  if (!context.attr<bool>("compute_uv")) {
    const linalg::Svd whole = linalg::svd(context.input());
    return {times_transposed(whole.u * expand_dims(s_grad, -2), whole.v)};
  }
  const Value s = context.output(0), count = index(shape(s), {-1}), by_column = expand_dims(s, -2);
  const auto [u, u_grad] = thin_factor(context, 1, count);
  const auto [v, v_grad] = thin_factor(context, 2, count);
  if (!context.has_grad(1) && !context.has_grad(2)) return {times_transposed(u * expand_dims(s_grad, -2), v)};
  const Value gaps = inverse_gaps(square(s)), of_u = transposed_times(u, u_grad), of_v = transposed_times(v, v_grad);
  const Value middle = matrix_diag(s_grad) + gaps * (of_u - matrix_transpose(of_u)) * by_column +
                       gaps * (of_v - matrix_transpose(of_v)) * expand_dims(s, -1);
  // What leaves the span of a factor's columns. For a square factor that is only rounding, which 1 / s would magnify.
  const auto outside = [&](const Value& factor, const Value& grad, const Value& inside) {
    const Value is_tall = cast(row_count(factor) > count, s.dtype());
    return divide_no_nan(grad - matmul(factor, inside), by_column * is_tall);
  };
  return {times_transposed(matmul(u, middle) + outside(u, u_grad, of_u), v) +
          times_transposed(u, outside(v, v_grad, of_v))};
}

Values eigh_gradient(const GradientContext& context) {
  const bool has_vectors = context.attr<bool>("compute_v");
  const Value vectors = has_vectors ? context.output(1) : linalg::eigh(context.input()).vectors;
  Value middle = matrix_diag(context.grad(0));
  if (has_vectors && context.has_grad(1)) {
    middle = middle + inverse_gaps(context.output(0)) * transposed_times(vectors, context.grad(1));
  }
  // The lower triangle stands for both.
  const Value whole = times_transposed(matmul(vectors, middle), vectors);
  return {matrix_set_diag(lower_triangle(whole + matrix_transpose(whole)), matrix_diag_part(whole))};
}

}  // namespace

void register_orthogonal_ops(OpRegistry& registry) {
  registry.add({.signature = "Qr<T: float>(input: T) -> (q: T, r: T)",
                .attrs = {{"full_matrices", false}},
                .shape = qr_shape,
                .gradient = qr_gradient});
  registry.add({.signature = "Svd<T: float>(input: T) -> (s: T, u: T, v: T)",
                .attrs = {{"compute_uv", true}, {"full_matrices", false}},
                .shape = svd_shape,
                .gradient = svd_gradient});
  registry.add({.signature = "SelfAdjointEigV2<T: float>(input: T) -> (e: T, v: T)",
                .attrs = {{"compute_v", true}},
                .shape = eigh_shape,
                .gradient = eigh_gradient});
}

}  // namespace internal

namespace linalg {

using namespace internal;

Qr qr(const Operand& matrix, const FactorOptions& options) {
  const Operation factors = make_operation("Qr", {matrix}, {{"full_matrices", options.full_matrices}}, options.name);
  return {factors.output(0), factors.output(1)};
}

Svd svd(const Operand& matrix, const FactorOptions& options) {
  const Operation factors = make_operation("Svd", {matrix}, {{"full_matrices", options.full_matrices}}, options.name);
  return {factors.output(0), factors.output(1), factors.output(2)};
}

Value svdvals(const Operand& matrix, std::string_view name) {
  return make_op("Svd", {matrix}, {{"compute_uv", false}}, name);
}

Eigh eigh(const Operand& matrix, std::string_view name) {
  const Operation both = make_operation("SelfAdjointEigV2", {matrix}, {}, name);
  return {both.output(0), both.output(1)};
}

Value eigvalsh(const Operand& matrix, std::string_view name) {
  return make_op("SelfAdjointEigV2", {matrix}, {{"compute_v", false}}, name);
}

}  // namespace linalg
}  // namespace engine
