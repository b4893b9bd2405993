// The linear maps of Winograd's F(2x2, 3x3), a packet of channels at a time.
#pragma once

#include <cstdint>

#include "kernels/cpu/simd/product/epilogue_packets.h"

namespace engine::ENGINE_ISA {

// The transforms along one axis. The gradient of the filter takes the transposes of two of them.
struct FromInput {
  static constexpr int kFrom = 4, kTo = 4;
  static void apply(const Floats* d, Floats* to) {
    to[0] = d[0] - d[2];
    to[1] = d[1] + d[2];
    to[2] = d[2] - d[1];
    to[3] = d[1] - d[3];
  }
};

struct FromFilter {
  static constexpr int kFrom = 3, kTo = 4;
  static void apply(const Floats* g, Floats* to) {
    to[0] = g[0];
    to[1] = (g[0] + g[2] + g[1]) * 0.5F;
    to[2] = (g[0] + g[2] - g[1]) * 0.5F;
    to[3] = g[2];
  }
};

struct ToOutput {
  static constexpr int kFrom = 4, kTo = 2;
  static void apply(const Floats* m, Floats* to) {
    to[0] = m[0] + m[1] + m[2];
    to[1] = m[1] - m[2] - m[3];
  }
};

struct FromOutput {
  static constexpr int kFrom = 2, kTo = 4;
  static void apply(const Floats* y, Floats* to) {
    to[0] = y[0];
    to[1] = y[0] + y[1];
    to[2] = y[0] - y[1];
    to[3] = -y[1];
  }
};

struct ToFilter {
  static constexpr int kFrom = 4, kTo = 3;
  static void apply(const Floats* u, Floats* to) {
    to[0] = (u[1] + u[2]) * 0.5F + u[0];
    to[1] = (u[1] - u[2]) * 0.5F;
    to[2] = (u[1] + u[2]) * 0.5F + u[3];
  }
};

// Rows that are a fixed step apart.
template <class T>
struct Planes {
  T* first;
  int64_t step;

  T* operator[](int index) const { return first + index * step; }
};

// Applies a transform along both axes of a row-major square of packets. Everything is loaded before the first store.
template <class Transform, class Load, class Store>
[[gnu::always_inline]] inline void transform_square(const Load& load, const Store& store) {
  constexpr int kFrom = Transform::kFrom, kTo = Transform::kTo;
  Floats halfway[kTo][kFrom], given[kFrom], result[kTo];
  unrolled<kFrom>([&](int x) {
    unrolled<kFrom>([&](int y) { given[y] = load(y * kFrom + x); });
    Transform::apply(given, result);
    unrolled<kTo>([&](int y) { halfway[y][x] = result[y]; });
  });
  unrolled<kTo>([&](int y) {
    Transform::apply(halfway[y], result);
    unrolled<kTo>([&](int x) { store(y * kTo + x, result[x]); });
  });
}

// The same for a square of rows, each of `count` floats.
template <class Transform, class From, class To>
[[gnu::flatten]] void transform(const From& from, const To to, int64_t count) {
  for (int64_t at = 0; at < count; at += kLanes<float>) {
    const Lanes<float> lanes(count - at);
    transform_square<Transform>([&](int i) { return lanes.load(from[i] + at); },
                                [&](int i, Floats result) { lanes.store(to[i] + at, result); });
  }
}

}  // namespace engine::ENGINE_ISA
