// The buckets of a histogram: equally wide, from the least to the greatest finite number.
#pragma once

#include <cstdint>

#include "kernels/scalar/functions.h"

namespace engine::internal::scalar {

struct Buckets {
  // Halves, since the whole range may be more than a double holds. A single value has one bucket.
  ENGINE_FORMULA Buckets(double low, double high, int64_t wanted)
      : low(low), high(high), half_range(high / 2 - low / 2), count(wanted) {
    if (half_range == 0) count = 1, half_range = 1;
  }

  ENGINE_FORMULA int64_t find(double number) const {
    // The range's reciprocal may be subnormal, which sessions treat as zero.
    const auto bucket = static_cast<int64_t>((number / 2 - low / 2) / half_range * static_cast<double>(count));
    return bucket < count ? bucket : count - 1;
  }

  double low, high, half_range;
  int64_t count;
};

}  // namespace engine::internal::scalar
