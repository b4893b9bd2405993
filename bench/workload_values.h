// The numbers that the benchmark workloads start from: integer noise, which every peer computes alike.
#pragma once

#include <engine/engine.h>

#include <cmath>

namespace bench {

inline constexpr int64_t kModulus = 65521;

inline engine::Value noise(const engine::Shape& shape, int64_t salt) {
  const engine::Value index = engine::range(shape.num_elements(), {}, {}, {.dtype = engine::int64});
  return reshape((index * index * 31 + index * 7919 + salt * 104729) % kModulus, shape);
}

inline engine::Value real_noise(const engine::Shape& shape, int64_t salt, double size) {
  return (cast(noise(shape, salt), engine::float32) * (2.0 / kModulus) - 1) * size;
}

// The first value of the workload's parameter number `position`.
inline engine::Value parameter(int64_t position, const engine::Shape& shape) {
  const double fan_in = static_cast<double>(shape.num_elements()) / static_cast<double>(shape[-1]);
  return real_noise(shape, position + 1, shape.rank() > 1 ? std::sqrt(3 / fan_in) : 0.1);
}

// Its input number `position`: real numbers, or with `classes`, int32 class numbers.
inline engine::Value input(int64_t position, const engine::Shape& shape, int64_t classes = 0) {
  if (classes == 0) return real_noise(shape, position + 101, 1);
  return cast(noise(shape, position + 101) % classes, engine::int32);
}

}  // namespace bench
