// Kernels that draw random numbers. Block i of a Philox stream makes group i of the numbers, as on the CPU.
#pragma once

#include "cuda/kernels/sort.h"
#include "cuda/kernels/strips.h"
#include "kernels/scalar/logic.h"

namespace engine::internal::gpu {

__device__ inline PhiloxStream stream_of(const RandomSource& source) {
  if (source.stream != nullptr) return *source.stream;
  if (source.key != nullptr) return {*source.key, source.counter[0], source.counter[1]};
  return stream_of_seeds(load<uint64_t>(source.seeds, 0), load<uint64_t>(source.seeds, 1));
}

ENGINE_KERNEL(write_key_counter, KeyCounterParameters) {
  for_each_index(1, [&](int64_t) {
    const PhiloxStream stream = stream_of(p.source);
    *p.key = stream.key;
    p.counter[0] = stream.low;
    p.counter[1] = stream.high;
  });
}

// T is float for the 16-bit floats too.
template <class T>
ENGINE_KERNEL(random_floats, RandomParameters) {
  using Distribution = RandomParameters::Distribution;
  constexpr int kSize = kGroupSize<T>;
  const PhiloxStream stream = stream_of(p.source);
  const bool is_narrow = p.output.type == float16 || p.output.type == bfloat16;
  for_each_index((p.count + kSize - 1) / kSize, [&](int64_t group) {
    Pack<T, kSize> numbers;
    if (p.distribution == Distribution::truncated_normal) {
      T drawn[kSize];
      truncated_normal_group(stream, group, drawn);
      for (int i = 0; i < kSize; ++i) numbers[i] = drawn[i];
    } else if (const PhiloxBlock block = stream.skipped(group).block(); p.distribution == Distribution::normal) {
      for (int i = 0; i < kSize; i += 2) normal_pair(block.words + i * kWordsPerNumber<T>, numbers.items + i);
    } else {
      for (int i = 0; i < kSize; ++i) {
        numbers[i] = !is_narrow                 ? unit_uniform<T>(block.words + i * kWordsPerNumber<T>)
                     : p.output.type == float16 ? coarse_uniform<Float16>(block.words[i])
                                                : coarse_uniform<BFloat16>(block.words[i]);
      }
    }
    if (!is_narrow && (group + 1) * kSize <= p.count) {
      static_cast<Pack<T, kSize>*>(p.output.data)[group] = numbers;
      return;
    }
    for (int i = 0; i < kSize; ++i) {
      if (group * kSize + i < p.count) store_converted<double>(p.output, group * kSize + i, numbers[i]);
    }
  });
}

// T is uint32_t or uint64_t. Swap i of a shuffle has a partner in [i, count), and these are written as int64.
template <class T>
ENGINE_KERNEL(random_integers, RandomParameters) {
  const PhiloxStream stream = stream_of(p.source);
  T low = 0, span = 0;
  if (p.low.data != nullptr) {
    const auto from = load<int64_t>(p.low, 0), to = load<int64_t>(p.high, 0);
    if (load_key(p.low, 0) >= load_key(p.high, 0) && report(p.site)) {
      p.site.fault->values[0] = from;
      p.site.fault->values[1] = to;
    }
    low = static_cast<T>(from);
    span = static_cast<T>(to) - low;
  }
  for_each_index((p.count + kGroupSize<T> - 1) / kGroupSize<T>, [&](int64_t group) {
    const PhiloxBlock block = stream.skipped(group).block();
    for (int i = 0; i < kGroupSize<T>; ++i) {
      const int64_t index = group * kGroupSize<T> + i;
      const uint32_t* const words = block.words + i * kWordsPerNumber<T>;
      const auto bits = static_cast<T>(join_words(words[0], words[kWordsPerNumber<T> - 1]));
      if (index >= p.count) continue;
      if (p.distribution == RandomParameters::Distribution::swaps) {
        static_cast<int64_t*>(p.output.data)[index] = index + bits % static_cast<T>(p.count - index);
      } else {
        static_cast<T*>(p.output.data)[index] = span == 0 ? bits : low + bits % span;
      }
    }
  });
}

// The order that the swaps of Fisher and Yates give, without making them one after another. Swap i takes what lies at
// its partner: the partner's own row, or what the latest earlier swap with that partner had at its own place.
ENGINE_KERNEL(trace_swaps, ShuffleParameters) {
  for_each_index(p.count, [&](int64_t index) {
    Entry wanted = {static_cast<uint64_t>(p.partners[index]), index};
    while (true) {
      const int64_t next = first_where(0, p.count, [&](int64_t at) { return !(p.sorted[at] < wanted); });
      if (next == 0 || p.sorted[next - 1].key != wanted.key) break;
      wanted.index = p.sorted[next - 1].index;
      wanted.key = wanted.index;
    }
    p.order[index] = static_cast<int64_t>(wanted.key);
  });
}

// A logit that is not finite has no weight.
ENGINE_KERNEL(weigh_classes, WeighParameters) {
  for_each_strip(p.strips, [&](const Strip& row) {
    const auto read = [&](int64_t position) {
      const auto logit = load_number<double>(p.logits, row.element(position));
      return scalar::IsFinite()(logit) ? logit : lowest<double>();
    };
    const double largest = row.fold(lowest<double>(), scalar::Maximum(), read);
    row.transform(read, [&](int64_t position, double logit) {
      p.weights[row.element(position)] = logit == lowest<double>() ? 0 : std::exp(logit - largest);
    });
  });
}

ENGINE_KERNEL(draw_classes, DrawParameters) {
  const PhiloxStream stream = stream_of(p.source);
  const auto total_of = [&](int64_t row) { return p.sums[(row + 1) * p.classes - 1]; };
  for_each_index(p.count, [&](int64_t index) {
    const int64_t row = index / p.samples;
    if (total_of(row) == 0 && report(p.site)) {
      int64_t first = 0;
      while (total_of(first) != 0) ++first;
      p.site.fault->values[0] = first;
    }
    const PhiloxBlock block = stream.skipped(index / 2).block();
    const double mark =
        total_of(row) * (index % 2 == 0 ? unit_uniform<double>(block.words) : unit_uniform<double>(block.words + 2));
    store(p.output, index,
          first_where(0, p.classes - 1, [&](int64_t at) { return mark < p.sums[row * p.classes + at]; }));
  });
}

}  // namespace engine::internal::gpu
