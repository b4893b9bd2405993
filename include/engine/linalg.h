// Products of matrices and tensors, and linear systems.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/operand.h"

namespace engine {

/// The options of `matmul`.
struct MatmulOptions {
  bool transpose_a = false;
  bool transpose_b = false;
  std::string name = {};
};

/// The product of the matrices in the last two axes. Any axes before those are broadcast together.
Value matmul(const Operand& a, const Operand& b, const MatmulOptions& options = {});

/// A sum of products in Einstein's notation, such as "bij,bjk->bik". It takes any number of inputs, an ellipsis,
/// and a label repeated within a term. Without "->", the output has the labels that occur once, in alphabetical order.
Value einsum(std::string_view equation, const Operands& inputs, std::string_view name = {});

/// Sums the products over `a_axes` of `a` and the matching `b_axes` of `b`. The result has the other axes of `a`, then
/// those of `b`. Both ranks must be known.
Value tensordot(const Operand& a, const Operand& b, const std::vector<int64_t>& a_axes,
                const std::vector<int64_t>& b_axes, std::string_view name = {});

/// The options of `matrix_solve`.
struct MatrixSolveOptions {
  /// Solves with the transpose of the matrix.
  bool adjoint = false;
  std::string name = {};
};

/// The x for which `matmul(matrix, x)` is `rhs`, for each square matrix of a batch. A singular matrix fails the run.
Value matrix_solve(const Operand& matrix, const Operand& rhs, const MatrixSolveOptions& options = {});

}  // namespace engine
