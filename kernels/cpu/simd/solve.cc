// MatrixSolve, by Gaussian elimination with partial pivoting.
#include <algorithm>
#include <cmath>

#include "engine/core/shape_math.h"
#include "engine/device/kernel.h"

namespace engine::ENGINE_ISA {

using namespace internal;

namespace {

template <class T>
void subtract_multiple(T* row, const T* other, T factor, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) row[i] -= factor * other[i];
}

// Turns the right-hand side in `x` into the solution, and uses up `matrix`. Gives false if that is singular.
template <class T>
bool solve_in_place(T* matrix, T* x, int64_t side, int64_t columns) {
  for (int64_t k = 0; k < side; ++k) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < side; ++i) {
      if (std::abs(matrix[i * side + k]) > std::abs(matrix[pivot * side + k])) pivot = i;
    }
    if (matrix[pivot * side + k] == 0) return false;
    if (pivot != k) {
      std::swap_ranges(matrix + k * side, matrix + (k + 1) * side, matrix + pivot * side);
      std::swap_ranges(x + k * columns, x + (k + 1) * columns, x + pivot * columns);
    }
    for (int64_t i = k + 1; i < side; ++i) {
      const T factor = matrix[i * side + k] / matrix[k * side + k];
      subtract_multiple(matrix + i * side + k, matrix + k * side + k, factor, side - k);
      subtract_multiple(x + i * columns, x + k * columns, factor, columns);
    }
  }
  for (int64_t k = side - 1; k >= 0; --k) {
    T* row = x + k * columns;
    for (int64_t i = k + 1; i < side; ++i) subtract_multiple(row, x + i * columns, matrix[k * side + i], columns);
    for (int64_t j = 0; j < columns; ++j) row[j] /= matrix[k * side + k];
  }
  return true;
}

Kernel prepare_solve(KernelSetup& setup) {
  const Shape& solution = setup.output_shape();
  const int64_t batch = sub_shape(solution, 0, -2).num_elements(), side = solution[-2], columns = solution[-1];
  const int64_t size = side * side;
  const double nanoseconds = 20 + static_cast<double>(size) * static_cast<double>(side + columns) / 8;
  setup.reserve_scratch(setup.runtime().pool().shards_for(batch, nanoseconds) * size * size_of(setup.output_type()));
  const int64_t row_step = setup.attr<bool>("adjoint") ? 1 : side, column_step = side / row_step;
  return dispatch<float, double>(setup.output_type(), [&]<class T>(T) -> Kernel {
    return [=](const KernelCall& call) {
      call.pool().parallel_for(batch, nanoseconds, [&](int64_t begin, int64_t end, int shard) {
        T* copy = call.scratch<T>() + shard * size;
        for (int64_t index = begin; index < end; ++index) {
          const T* matrix = call.input<T>(0) + index * size;
          for (int64_t i = 0; i < side; ++i) {
            for (int64_t j = 0; j < side; ++j) copy[i * side + j] = matrix[i * row_step + j * column_step];
          }
          T* x = call.output<T>() + index * side * columns;
          std::copy_n(call.input<T>(1) + index * side * columns, side * columns, x);
          if (solve_in_place(copy, x, side, columns)) continue;
          fail("the matrix{} is singular, so it has no inverse", batch == 1 ? "" : text(" at index {}", index));
        }
      });
    };
  });
}

}  // namespace

void register_solve_kernels(KernelTable& table) {
  table.add({.op = "MatrixSolve", .types = kWideFloats, .prepare = prepare_solve});
}

}  // namespace engine::ENGINE_ISA
