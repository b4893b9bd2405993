// Decompositions of real matrices, and what is computed from them. The matrices are the last two axes of a batch.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "engine/operand.h"

namespace engine::linalg {

/// The lower triangular L for which L Lᵀ is the matrix, of which only the lower triangle is read. A matrix that is not
/// positive definite fails the run. The gradient is symmetric.
Value cholesky(const Operand& matrix, std::string_view name = {});
/// The x for which L Lᵀ x is `rhs`, where `factor` is L.
Value cholesky_solve(const Operand& factor, const Operand& rhs, std::string_view name = {});

/// The options of `triangular_solve`.
struct TriangularSolveOptions {
  /// Which triangle of the matrix is read.
  bool lower = true;
  /// Solves with the transpose of the matrix.
  bool adjoint = false;
  std::string name = {};
};

/// The x for which `matmul(matrix, x)` is `rhs`. The batches broadcast. A zero on the diagonal fails the run.
Value triangular_solve(const Operand& matrix, const Operand& rhs, const TriangularSolveOptions& options = {});

/// The inverse. A singular matrix fails the run.
Value inv(const Operand& matrix, std::string_view name = {});

/// The options of `qr` and `svd`.
struct FactorOptions {
  /// Completes the orthogonal factors to squares. The columns that this adds are arbitrary, and have no gradient.
  bool full_matrices = false;
  std::string name = {};
};

/// The matrix is `matmul(q, r)`: q has orthonormal columns, and r is upper triangular.
struct Qr {
  Value q;
  Value r;
};
Qr qr(const Operand& matrix, const FactorOptions& options = {});

/// The matrix is u diag(s) vᵀ: u and v have orthonormal columns, and s is in descending order.
struct Svd {
  Value s;
  Value u;
  Value v;
};
Svd svd(const Operand& matrix, const FactorOptions& options = {});
/// The singular values alone.
Value svdvals(const Operand& matrix, std::string_view name = {});

/// The eigenvalues of a symmetric matrix in ascending order, and its eigenvectors as columns. Only the lower triangle
/// is read.
struct Eigh {
  Value values;
  Value vectors;
};
Eigh eigh(const Operand& matrix, std::string_view name = {});
/// The eigenvalues alone.
Value eigvalsh(const Operand& matrix, std::string_view name = {});

/// The determinant.
Value det(const Operand& matrix, std::string_view name = {});

/// The determinant is sign * exp(log_abs). For a singular matrix they are 0 and minus infinity.
struct Slogdet {
  Value sign;
  Value log_abs;
};
Slogdet slogdet(const Operand& matrix, std::string_view name = {});
/// The logarithm of the determinant of a symmetric, positive definite matrix, by `cholesky`.
Value logdet(const Operand& matrix, std::string_view name = {});

/// The options of `pinv`.
struct PinvOptions {
  /// Singular values of at most this times the largest count as zero. By default, those that rounding could have made.
  std::optional<float> rcond = {};
  std::string name = {};
};

/// The Moore-Penrose pseudo-inverse.
Value pinv(const Operand& matrix, const PinvOptions& options = {});

/// The options of `lstsq`.
struct LstsqOptions {
  /// The weight of |x|² in what is minimized.
  double l2_regularizer = 0;
  std::string name = {};
};

/// The x that minimizes |matrix x - rhs|², or the shortest of those that do.
Value lstsq(const Operand& matrix, const Operand& rhs, const LstsqOptions& options = {});

/// The matrix exponential.
Value expm(const Operand& matrix, std::string_view name = {});

}  // namespace engine::linalg
