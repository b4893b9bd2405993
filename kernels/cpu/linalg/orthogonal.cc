// QR, singular values and symmetric eigenvalues, by Eigen. They are slow to compile, so there is one instance of each:
// in float64, for the baseline instruction set.
#include <Eigen/Eigenvalues>
#include <Eigen/QR>
#include <Eigen/SVD>
#include <limits>

#include "engine/core/convert.h"
#include "kernels/cpu/linalg/batches.h"

namespace engine::internal {
namespace {

using Matrix = Eigen::MatrixXd;
using Factors = std::vector<Matrix>;

// `factor` gives a matrix or a vector for each of the first outputs, or nothing if the iteration did not converge.
Kernel factor_each(const KernelSetup& setup, std::function<Factors(const Matrix&)> factor) {
  const Batch batch(setup);
  const DType type = setup.input_type(0);
  std::vector<int64_t> sizes;
  for (int i = 0; i < setup.output_count(); ++i) sizes.push_back(setup.output_shape(i).num_elements() / batch.count);
  return batch.for_each([=, width = size_of(type), factor = std::move(factor)](const KernelCall& call, int64_t index) {
    // Eigen's matrices lie by columns, so our rows are its transpose.
    Matrix transposed(batch.columns, batch.rows);
    const std::byte* from = call.input<std::byte>(0) + index * batch.size() * width;
    convert_elements(type, from, float64, transposed.data(), batch.size());
    const Factors factors = factor(transposed.transpose());
    for (int i = 0; i < std::ssize(sizes); ++i) {
      if (sizes[i] == 0) continue;
      transposed = factors.empty() ? Matrix::Constant(sizes[i], 1, std::numeric_limits<double>::quiet_NaN())
                                   : Matrix(factors[i].transpose());
      convert_elements(float64, transposed.data(), type, call.output<std::byte>(i) + index * sizes[i] * width,
                       sizes[i]);
    }
  });
}

Kernel qr_kernel(KernelSetup& setup) {
  return factor_each(setup, [inner = setup.output_shape(0)[-1]](const Matrix& matrix) -> Factors {
    const Eigen::HouseholderQR<Matrix> qr(matrix);
    Matrix q = Matrix::Identity(matrix.rows(), inner);
    qr.householderQ().applyThisOnTheLeft(q);
    return {q, qr.matrixQR().topRows(inner).triangularView<Eigen::Upper>()};
  });
}

Kernel svd_kernel(KernelSetup& setup) {
  const bool has_vectors = setup.attr<bool>("compute_uv"), is_full = setup.attr<bool>("full_matrices");
  const unsigned vectors =
      is_full ? Eigen::ComputeFullU | Eigen::ComputeFullV : Eigen::ComputeThinU | Eigen::ComputeThinV;
  return factor_each(setup, [=](const Matrix& matrix) -> Factors {
    if (matrix.size() == 0) {
      return {Matrix(), Matrix::Identity(matrix.rows(), matrix.rows()), Matrix::Identity(matrix.cols(), matrix.cols())};
    }
    // Options that are chosen at compile time would make three instances.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    const Eigen::BDCSVD<Matrix> svd(matrix, has_vectors ? vectors : 0);
#pragma GCC diagnostic pop
    if (svd.info() != Eigen::Success) return {};
    return has_vectors ? Factors{svd.singularValues(), svd.matrixU(), svd.matrixV()} : Factors{svd.singularValues()};
  });
}

Kernel eigh_kernel(KernelSetup& setup) {
  return factor_each(setup, [has_vectors = setup.attr<bool>("compute_v")](const Matrix& matrix) -> Factors {
    const Eigen::SelfAdjointEigenSolver<Matrix> solver(
        matrix, has_vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
    if (solver.info() != Eigen::Success) return {};
    return has_vectors ? Factors{solver.eigenvalues(), solver.eigenvectors()} : Factors{solver.eigenvalues()};
  });
}

}  // namespace

void register_orthogonal_kernels(KernelTable& table) {
  table.add({.op = "Qr", .types = kWideFloats, .prepare = qr_kernel});
  table.add({.op = "Svd", .types = kWideFloats, .prepare = svd_kernel});
  table.add({.op = "SelfAdjointEigV2", .types = kWideFloats, .prepare = eigh_kernel});
}

}  // namespace engine::internal
