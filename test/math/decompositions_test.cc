// The decompositions at sizes where Eigen works in blocks, and what is built from them.
#include "engine/decompositions.h"

#include <catch2/generators/catch_generators.hpp>

#include "engine/array.h"
#include "engine/gradients.h"
#include "engine/initializers.h"
#include "engine/linalg.h"
#include "engine/math.h"
#include "engine/random.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

using namespace linalg;

Value noise(const Shape& shape, int seed) { return stateless_random_normal(shape, {seed, 1}, {.dtype = float64}); }

double distance(const Session& session, const Value& a, const Value& b) {
  return session.run(reduce_max(abs(a - b))).item<double>();
}

TEST_CASE_METHOD(InGraph, "Factors multiply back to their matrices") {
  const Shape shape = GENERATE(Shape{2, 70, 70}, Shape{90, 40}, Shape{3, 20, 50});
  const Value a = noise(shape, 1), gram = matmul(a, a, {.transpose_b = true}) + eye(shape[-2], {.dtype = float64});
  const auto [q, r] = qr(a, {.full_matrices = true});
  CHECK(distance(session, matmul(q, r), a) < 1e-11);
  const auto [s, u, v] = svd(a);
  CHECK(distance(session, matmul(u * expand_dims(s, -2), v, {.transpose_b = true}), a) < 1e-11);
  const auto [values, vectors] = eigh(gram);
  CHECK(distance(session, matmul(gram, vectors), vectors * expand_dims(values, -2)) < 1e-10);
  CHECK(distance(session, matmul(gram, cholesky_solve(cholesky(gram), a)), a) < 1e-10);
  CHECK(distance(session, matmul(gram, matrix_solve(gram, a)), a) < 1e-10);
  CHECK(distance(session, logdet(gram), slogdet(gram).log_abs) < 1e-10);
  CHECK(distance(session, matmul(a, matmul(pinv(a), a)), a) < 1e-10);
}

TEST_CASE_METHOD(InGraph, "The exponential agrees with the eigenvalues', whatever the norms in a batch") {
  const Value x = noise({6, 6}, 2), a = stack({1e-3 * (x + transpose(x)), -matmul(x, x, {.transpose_b = true}) * 30});
  const auto [values, vectors] = eigh(a);
  const Value expected = matmul(vectors * expand_dims(exp(values), -2), vectors, {.transpose_b = true});
  CHECK(distance(session, expm(a), expected) < 1e-12);
}

TEST_CASE_METHOD(InGraph, "A determinant is right though its partial products overflow") {
  const Value diagonal = concat({fill({20}, 1e30F), fill({20}, 1e-30F)}, 0);
  CHECK(difference(session.run(det(matrix_diag(diagonal))), "1") == "");
}

TEST_CASE_METHOD(InGraph, "A gradient through the columns that complete a factor is refused") {
  const Value a = noise({3, 2}, 3), q = qr(a, {.full_matrices = true}).q;
  CHECK_FAILS(session.run(gradients(reduce_sum(q), {a})[0]), "arbitrary");
}

TEST_CASE_METHOD(InGraph, "The orthogonal initializer gives orthonormal rows or columns, whichever are fewer") {
  const Initializer initializer = orthogonal_initializer(2, 5);
  const Value tall = reshape(initializer({3, 3, 4}, float32), {9, 4}), wide = initializer({2, 5}, float32);
  CHECK(distance(session, matmul(tall, tall, {.transpose_a = true}), 4 * eye(4)) < 1e-5);
  CHECK(distance(session, matmul(wide, wide, {.transpose_b = true}), 4 * eye(2)) < 1e-5);
}

}  // namespace
}  // namespace engine::test
