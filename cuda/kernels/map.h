// Kernels that compute each element by itself. Large tensors get generated source instead (see fused.h).
#pragma once

#include "cuda/kernels/elements.h"
#include "kernels/scalar/formulas.h"

namespace engine::internal::gpu {

template <class T>
__device__ constexpr bool is_in(Domain domain) {
  if (std::is_floating_point_v<T>) return domain <= Domain::wrapping_numbers;
  return domain > (std::is_signed_v<T> ? Domain::floats : Domain::signed_numbers);
}

template <class Formula, class T>
__device__ T evaluate(const MapParameters& p, T x, T y, T z) {
  if constexpr (std::is_invocable_v<Formula, T>) {
    return Formula()(x);
  } else if constexpr (std::is_same_v<Formula, scalar::Select>) {
    return Formula()(x != 0, y, z);
  } else if constexpr (!std::is_invocable_v<Formula, T, T>) {
    return Formula()(x, y, z);
  } else if constexpr (std::is_same_v<Formula, scalar::LeftShift> || std::is_same_v<Formula, scalar::RightShift>) {
    const T bits = with_type(p.output, [](const auto* data) { return static_cast<T>(8 * sizeof(*data)); });
    return Formula()(x, least<T>(y, bits - 1));
  } else {
    if constexpr (std::is_integral_v<T> && requires { Formula::kRejection; }) {
      if (Formula::rejects(y)) return report(p.site), 0;
    }
    return Formula()(x, y);
  }
}

template <class T>
ENGINE_KERNEL(map, MapParameters) {
  if (p.guard != nullptr && has_failed(p.guard)) return;
  for_each_index(p.count, [&](int64_t index) {
    T operands[MapParameters::kMostOperands];
    for (int i = 0; i < MapParameters::kMostOperands; ++i) {
      operands[i] = std::is_floating_point_v<T> ? static_cast<T>(p.attribute) : 0;
      if (i >= p.operand_count) continue;
      const auto& [buffer, term_count, terms] = p.operands[i];
      const int64_t at = term_count < 0 ? index : broadcast_source(index, terms, term_count);
      operands[i] = buffer.type == boolean ? static_cast<const bool*>(buffer.data)[at] : load<T>(buffer, at);
    }
    T result = 0;
    switch (p.op) {
#define ENGINE_ROW(op, Formula, domain, ...)                                        \
  case ElementOpId::op:                                                             \
    if constexpr (is_in<T>(Domain::domain))                                         \
      result = evaluate<scalar::Formula>(p, operands[0], operands[1], operands[2]); \
    break;
      ENGINE_ELEMENT_OPS(ENGINE_ROW)
#undef ENGINE_ROW
    }
    if (p.output.type == boolean) {
      static_cast<bool*>(p.output.data)[index] = result != 0;
    } else {
      store(p.output, index, result);
    }
  });
}

// Each element goes through a type that holds it exactly, so it is rounded only once.
ENGINE_KERNEL(cast, CastParameters) {
  for_each_index(p.count, [&](int64_t index) {
    if (holds_floats(p.input)) {
      store_converted(p.output, index, load_number<double>(p.input, index));
    } else if (p.input.type == uint64) {
      store_converted(p.output, index, load<uint64_t>(p.input, index));
    } else {
      store_converted(p.output, index, load<int64_t>(p.input, index));
    }
  });
}

template <class T>
ENGINE_KERNEL(check_numerics, CheckParameters) {
  unsigned long long nans = 0, infinities = 0;
  for_each_index(p.count, [&](int64_t index) {
    const T number = load<T>(p.input, index);
    store(p.output, index, number);
    nans += scalar::IsNan()(number);
    infinities += scalar::IsInf()(number);
  });
  if (nans + infinities == 0) return;
  if (const int earlier = atomicCAS(&p.site.fault->site, 0, p.site.site); earlier != 0 && earlier != p.site.site)
    return;
  auto* const counts = reinterpret_cast<unsigned long long*>(p.site.fault->values);
  atomicAdd(counts, nans);
  atomicAdd(counts + 1, infinities);
}

template <class T>
ENGINE_KERNEL(range, RangeParameters) {
  const T start = load<T>(p.start, 0), delta = load<T>(p.delta, 0);
  for_each_index(p.count, [&](int64_t index) { store<T>(p.output, index, start + static_cast<T>(index) * delta); });
}

}  // namespace engine::internal::gpu
