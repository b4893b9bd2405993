// Kernels that round floats to codes: activations in each run, and weights once.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "engine/device/kernel.h"
#include "kernels/cpu/simd/packet.h"

namespace engine::ENGINE_ISA {

using namespace internal;

namespace {

// Adding this to a small number rounds it half to even, and leaves the integer in the low bits.
constexpr float kShift = 0x1.8p23F;

// NaN becomes `low`.
template <class T>
T clamped(T x, T low, T high) {
  x = x > low ? x : low;
  return x < high ? x : high;
}

// The least and the greatest of some floats and zero, by their bits: as signed integers those order the positive
// floats, and as unsigned ones the negative. NaN so wins on the side of its sign.
struct alignas(64) Extremes {
  void include(const float* x, int64_t count) {
    uint32_t least = low;
    int32_t greatest = high;
#pragma omp simd reduction(max : least, greatest)
    for (int64_t i = 0; i < count; ++i) {
      const auto bits = std::bit_cast<uint32_t>(x[i]);
      least = bits > least ? bits : least;
      greatest = static_cast<int32_t>(bits) > greatest ? static_cast<int32_t>(bits) : greatest;
    }
    low = least;
    high = greatest;
  }

  float least() const { return std::bit_cast<float>(low); }
  float greatest() const { return std::bit_cast<float>(high); }

  uint32_t low = std::bit_cast<uint32_t>(-0.0F);
  int32_t high = 0;
};

Kernel dynamic_quantize_kernel(KernelSetup& setup) {
  constexpr double kNanoseconds = 0.15;
  const int64_t count = setup.input_shape(0).num_elements();
  const int shards = setup.runtime().pool().shards_for(count, kNanoseconds);
  setup.reserve_scratch(shards * sizeof(Extremes));
  return [=](const KernelCall& call) {
    const auto* x = call.input<float>(0);
    auto* parts = call.scratch<Extremes>();
    std::fill_n(parts, shards, Extremes());
    call.pool().parallel_for(count, kNanoseconds, [&](int64_t begin, int64_t end, int shard) {
      parts[shard].include(x + begin, end - begin);
    });
    Extremes all;
    for (int shard = 0; shard < shards; ++shard) {
      all.low = std::max(all.low, parts[shard].low);
      all.high = std::max(all.high, parts[shard].high);
    }
    const float step = (all.greatest() - all.least()) / 255, scale = step == 0 ? 1 : step;
    const float zero = std::nearbyint(clamped(-all.least() / scale, 0.0F, 255.0F));
    *call.output<float>(1) = scale;
    *call.output<uint8_t>(2) = static_cast<uint8_t>(zero);
    call.pool().parallel_for(count, kNanoseconds, [&](int64_t begin, int64_t end, int) {
      const float* from = x;
      auto* to = call.output<uint8_t>(0);
      const float divisor = scale, low = -zero, high = 255 - zero;
      const auto offset = static_cast<uint32_t>(zero);
#pragma omp simd
      for (int64_t i = begin; i < end; ++i)
        to[i] = static_cast<uint8_t>(std::bit_cast<uint32_t>(clamped(from[i] / divisor, low, high) + kShift) + offset);
    });
  };
}

struct Rounding {
  float inverse, scale;
};

// The element of the largest magnitude goes to the negative end, which has one code more. Each lane tries another
// place for it, near that end, and fits the scale to the codes that result by least squares. Large weights matter more
// to a model, so they count for more.
Rounding best_rounding(const float* x, int64_t count, float middle) {
  Extremes extremes;
  extremes.include(x, count);
  if (!std::isfinite(extremes.least()) || !std::isfinite(extremes.greatest())) return {0, NAN};
  const float peak = extremes.greatest() > -extremes.least() ? extremes.greatest() : extremes.least();
  if (std::abs(peak) < 0x1p-119F) return {0, 0};
  constexpr int kTrials = 8, kWidth = std::min(kTrials, kLanes<float>);
  constexpr float kOffsets[kTrials] = {0, -0.25F, 0.25F, -0.5F, 0.5F, -0.75F, 0.8F, -1};
  using Trials = Packet<float, kWidth * sizeof(float)>;
  const float inverse_peak = 1 / peak;
  float best_gain = -1;
  Rounding best = {};
  for (int first = 0; first < kTrials; first += kWidth) {
    const Trials ends = -middle - load_packet<float, sizeof(Trials)>(kOffsets + first);
    Trials cross = {}, squares = {};
    for (int64_t i = 0; i < count; ++i) {
      const float unit = x[i] * inverse_peak;
      const Trials codes = clamped(unit * ends, Trials{} - middle, Trials{} + (middle - 1)) + kShift - kShift;
      const Trials weighted = codes * (0.5F + std::abs(unit));
      cross += weighted * unit;
      squares += weighted * codes;
    }
    const Trials scales = cross / squares, gains = scales * cross;
    for (int lane = 0; lane < kWidth; ++lane) {
      if (gains[lane] <= best_gain) continue;
      best_gain = gains[lane];
      best = {ends[lane] * inverse_peak, scales[lane] * peak};
    }
  }
  return best;
}

// Packs the codes of 32 elements, of which `count` exist.
template <int kBits>
void put_codes(const float* x, int64_t count, float inverse, uint8_t* to) {
  constexpr int kCount = 32, kMiddle = 1 << (kBits - 1), kPerByte = 8 / kBits;
  float filled[kCount] = {};
  if (count < kCount) x = std::copy_n(x, count, filled) - count;
  uint8_t codes[kCount];
  for (int i = 0; i < kCount; ++i) {
    const float shifted = clamped<float>(x[i] * inverse, -kMiddle, kMiddle - 1) + kShift;
    codes[i] = static_cast<uint8_t>(std::bit_cast<uint32_t>(shifted) + kMiddle);
  }
  for (int i = 0; i < kCount / kPerByte; ++i) {
    int byte = 0;
    unrolled<kPerByte>([&](int j) { byte |= codes[i * kPerByte + j] << (j * kBits); });
    to[i] = static_cast<uint8_t>(byte);
  }
}

Kernel block_quantize_kernel(KernelSetup& setup) {
  const int64_t bits = setup.attr<int64_t>("bits"), block_size = setup.attr<int64_t>("block_size");
  const int64_t rows = setup.input_shape(0)[0], columns = setup.input_shape(0)[1], blocks = setup.output_shape(1)[1];
  const auto put = bits == 8 ? put_codes<8> : bits == 4 ? put_codes<4> : put_codes<2>;
  return [=](const KernelCall& call) {
    call.pool().parallel_for(rows * blocks, 2 * static_cast<double>(block_size), [&](int64_t begin, int64_t end, int) {
      for (int64_t block = begin; block < end; ++block) {
        const int64_t first = block % blocks * block_size, count = std::min(block_size, columns - first);
        const float* x = call.input<float>(0) + block / blocks * columns + first;
        const Rounding rounding = best_rounding(x, count, static_cast<float>(1 << (bits - 1)));
        call.output<float>(1)[block] = rounding.scale;
        for (int64_t i = 0; i < block_size; i += 32) {
          const int64_t done = std::min(i, count);
          put(x + done, count - done, rounding.inverse, call.output<uint8_t>(0) + (block * block_size + i) / 8 * bits);
        }
      }
    });
  };
}

}  // namespace

void register_quantize_kernels(KernelTable& table) {
  table.add({.op = "DynamicQuantize", .prepare = dynamic_quantize_kernel});
  table.add({.op = "_BlockQuantize", .prepare = block_quantize_kernel});
}

}  // namespace engine::ENGINE_ISA
