// The inner loops of reductions, per formula and type.
#include "kernels/cpu/simd/reduce/reduction_loops.h"

#include "kernels/cpu/simd/reduce/reducers.h"
#include "kernels/scalar/arithmetic.h"
#include "kernels/scalar/logic.h"

namespace engine::ENGINE_ISA {
using namespace internal;
namespace {

template <class Combine, class T, T kIdentity>
void reduce_rows(const void* input, int64_t rows, int64_t length, void* output) {
  for (int64_t row = 0; row < rows; ++row) {
    static_cast<T*>(output)[row] = reduce_row<Combine>(static_cast<const T*>(input) + row * length, length, kIdentity);
  }
}

// Four rows at a time, which saves loads and stores of the result, and rounding error.
template <class Combine, class T>
void reduce_columns(const void* input, int64_t rows, int64_t stride, int64_t width, void* output) {
  const Combine combine;
  const T* const in = static_cast<const T*>(input);
  T* const out = static_cast<T*>(output);
  const T* so_far = in;
  int64_t row = 1;
  if (rows == 1) std::memcpy(out, in, width * sizeof(T));
  for (; row + 4 <= rows; row += 4, so_far = out) {
    const T *a = in + row * stride, *b = a + stride, *c = b + stride, *d = c + stride;
#pragma omp simd
    for (int64_t i = 0; i < width; ++i) out[i] = combine(so_far[i], combine(combine(a[i], b[i]), combine(c[i], d[i])));
  }
  for (; row < rows; ++row, so_far = out) {
    const T* const a = in + row * stride;
#pragma omp simd
    for (int64_t i = 0; i < width; ++i) out[i] = combine(so_far[i], a[i]);
  }
}

// The mean of no integers is 0, and that of no floats NaN.
template <class T>
void divide_elements(void* elements, int64_t count, int64_t divisor) {
  if (std::is_integral_v<T> && divisor == 0) return;
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) static_cast<T*>(elements)[i] /= static_cast<T>(divisor);
}

template <class Combine, class T, T kIdentity>
ReductionLoops loops_of(decltype(ReductionLoops::divide) divide = nullptr) {
  return {&reduce_rows<Combine, T, kIdentity>, &reduce_columns<Combine, T>, divide, sizeof(T)};
}

}  // namespace

ReductionLoops reduction_loops(std::string_view op, DType type) {
  if (op == "All") return loops_of<scalar::And, uint8_t, 1>();
  if (op == "Any") return loops_of<scalar::Or, uint8_t, 0>();
  return dispatch_wide(type, [&]<class T>(T) {
    if (op == "Max") return loops_of<scalar::Maximum, T, kLeast<T>>();
    if (op == "Min") return loops_of<scalar::Minimum, T, kGreatest<T>>();
    // Sums and products have the same bits with and without a sign.
    using Signless = std::conditional_t<std::same_as<T, uint64_t>, int64_t, T>;
    if (op == "Prod") return loops_of<scalar::Mul, Signless, Signless{1}>();
    return loops_of<scalar::Add, Signless, Signless{0}>(&divide_elements<T>);
  });
}

}  // namespace engine::ENGINE_ISA
