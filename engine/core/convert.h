// Conversion of one number to another type, defined for every value.
#pragma once

#include <concepts>
#include <limits>

#include "engine/dtype.h"

namespace engine::internal {

template <class T>
concept HalfFloat = std::same_as<T, Float16> || std::same_as<T, BFloat16>;

// Floats truncate toward zero and saturate, with NaN as 0. Integers wrap.
template <class To, class From>
To convert(From value) {
  if constexpr (std::same_as<To, From>) {
    return value;
  } else if constexpr (HalfFloat<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (HalfFloat<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::floating_point<From> && std::integral<To> && !std::same_as<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (value != value) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    return value >= static_cast<From>(Limits::max()) ? Limits::max() : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

// Converts `count` numbers or booleans. It does not allocate.
void convert_elements(DType from_type, const void* from, DType to_type, void* to, int64_t count);

}  // namespace engine::internal
