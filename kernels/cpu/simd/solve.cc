// LU and Cholesky factors, determinants and triangular solves, by Eigen's blocked routines. These run at the speed of
// products, so unlike the orthogonal decompositions they repay a copy for each instruction set.
#include <Eigen/Cholesky>
#include <Eigen/LU>
#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/core/shape_math.h"
#include "kernels/cpu/linalg/batches.h"

namespace engine::ENGINE_ISA {

using namespace internal;

namespace {

template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
template <class T>
using View = Eigen::Ref<Matrix<T>>;

// Matrix `index` of input 0, copied to where it is to be factored.
template <class T>
View<T> copy_to(T* room, const KernelCall& call, int64_t index, int64_t side) {
  std::copy_n(call.input<T>(0) + index * side * side, side * side, room);
  return Eigen::Map<Matrix<T>>(room, side, side);
}

// Whether a pivot is no more than the rounding error of the sum that made it. Unlike a bound on the pivots' ratio, this
// does not mind how rows and columns are scaled.
template <class T>
bool is_singular(const View<T>& lu) {
  for (int64_t k = 0; k < lu.rows(); ++k) {
    T cancelled = 0;
    for (int64_t j = 0; j < k; ++j) cancelled += std::abs(lu(k, j) * lu(j, k));
    if (lu(k, k) == 0 || std::abs(lu(k, k)) < cancelled * std::numeric_limits<T>::epsilon()) return true;
  }
  return false;
}

template <class T>
Kernel lu_kernel(KernelSetup& setup) {
  const Batch batch(setup);
  return batch.for_each([batch, is_wide = setup.output_type(1) == int64](const KernelCall& call, int64_t index) {
    View<T> lu = copy_to(call.output<T>(0) + index * batch.size(), call, index, batch.rows);
    const Eigen::PartialPivLU<View<T>> factors(lu);
    if (is_singular(lu)) batch.fail_at(index, "is singular, so it has no inverse");
    for (int32_t row = 0; row < batch.rows; ++row) {
      const int64_t place = index * batch.rows + factors.permutationP().indices()[row];
      is_wide ? call.output<int64_t>(1)[place] = row : call.output<int32_t>(1)[place] = row;
    }
  });
}

// With one output, the determinant; with two, its sign and logarithm.
template <class T>
Kernel determinant_kernel(KernelSetup& setup) {
  const Batch batch(setup);
  return batch.for_each([batch, takes_log = setup.output_count() == 2](const KernelCall& call, int64_t index) {
    std::vector<T> room(batch.size());
    View<T> lu = copy_to(room.data(), call, index, batch.rows);
    // The exponent is kept apart, so that only a result that is out of range overflows.
    double fraction = batch.rows == 0 ? 1 : double(Eigen::PartialPivLU<View<T>>(lu).permutationP().determinant());
    int exponent = 0;
    for (int64_t k = 0; k < batch.rows; ++k) {
      int more = 0;
      fraction = std::frexp(fraction * lu(k, k), &more);
      exponent += more;
    }
    if (is_singular(lu)) fraction = 0;
    const double sign = fraction == 0 || std::isnan(fraction) ? fraction : std::copysign(1, fraction);
    call.output<T>(0)[index] = static_cast<T>(takes_log ? sign : std::ldexp(fraction, exponent));
    if (takes_log) call.output<T>(1)[index] = static_cast<T>(std::log(std::abs(fraction)) + exponent * M_LN2);
  });
}

template <class T>
Kernel cholesky_kernel(KernelSetup& setup) {
  const Batch batch(setup);
  return batch.for_each([batch](const KernelCall& call, int64_t index) {
    View<T> factor = copy_to(call.output<T>() + index * batch.size(), call, index, batch.rows);
    if (Eigen::LLT<View<T>>(factor).info() != Eigen::Success || factor.diagonal().hasNaN()) {
      batch.fail_at(index, "is not positive definite");
    }
    for (int64_t row = 0; row < batch.rows; ++row) std::fill_n(&factor(row, row) + 1, batch.rows - row - 1, T{0});
  });
}

// The columns of a right-hand side are independent, so threads share those as well as the batch.
template <class T>
Kernel triangular_solve_kernel(KernelSetup& setup) {
  constexpr int64_t kFewestColumns = 32;  // Each part packs the triangle again.
  const Batch batch(setup);
  const int64_t side = batch.rows, columns = setup.output_shape()[-1];
  const int64_t parts = std::clamp<int64_t>(columns / kFewestColumns, 1, (setup.threads() - 1) / batch.count + 1);
  const double nanoseconds = 100 + double(batch.size()) * double(columns) / double(parts) / 20;
  return [=, is_lower = setup.attr<bool>("lower")](const KernelCall& call) {
    std::copy_n(call.input<T>(1), batch.count * side * columns, call.output<T>());
    call.pool().parallel_for(batch.count * parts, nanoseconds, [&](int64_t begin, int64_t end, int) {
      for (int64_t item = begin; item < end; ++item) {
        const int64_t index = item / parts, first = columns * (item % parts) / parts;
        // Eigen only reads it. One type of view halves the instances.
        const View<T> triangle =
            Eigen::Map<Matrix<T>>(const_cast<T*>(call.input<T>(0)) + index * side * side, side, side);
        if ((triangle.diagonal().array() == 0).any()) batch.fail_at(index, "is singular: its diagonal has a zero");
        View<T> x = Eigen::Map<Matrix<T>>(call.output<T>() + index * side * columns, side, columns)
                        .middleCols(first, columns * (item % parts + 1) / parts - first);
        is_lower ? triangle.template triangularView<Eigen::Lower>().solveInPlace(x)
                 : triangle.template triangularView<Eigen::Upper>().solveInPlace(x);
      }
    });
  };
}

template <Kernel (*Single)(KernelSetup&), Kernel (*Double)(KernelSetup&)>
KernelDef by_type(std::string_view op) {
  return {.op = op, .types = kWideFloats, .prepare = [](KernelSetup& setup) {
            return setup.input_type(0) == float32 ? Single(setup) : Double(setup);
          }};
}

}  // namespace

void register_solve_kernels(KernelTable& table) {
  table.add(by_type<lu_kernel<float>, lu_kernel<double>>("Lu"));
  table.add(by_type<cholesky_kernel<float>, cholesky_kernel<double>>("Cholesky"));
  for (const char* op : {"MatrixDeterminant", "LogMatrixDeterminant"}) {
    table.add(by_type<determinant_kernel<float>, determinant_kernel<double>>(op));
  }
  KernelDef solve = by_type<triangular_solve_kernel<float>, triangular_solve_kernel<double>>("MatrixTriangularSolve");
  solve.supports = [](const NodeView& node) {
    return !node.attr<bool>("adjoint") &&
           sub_shape(node.input_shape(0), 0, -2) == sub_shape(node.input_shape(1), 0, -2);
  };
  table.add(solve);
}

}  // namespace engine::ENGINE_ISA
