// Kernels that reduce or scan one axis.
#pragma once

#include "cuda/kernels/strips.h"

namespace engine::internal::gpu {

template <class T>
ENGINE_KERNEL(reduce, ReduceParameters) {
  for_each_strip(p.strips, [&](const Strip& strip) {
    const auto read = [&](int64_t position) { return load<T>(p.input, strip.element(position)); };
    T total;
    switch (p.combiner) {
      case Combiner::product: total = strip.fold(T(1), scalar::Mul(), read); break;
      case Combiner::maximum: total = strip.fold(lowest<T>(), scalar::Maximum(), read); break;
      case Combiner::minimum: total = strip.fold(highest<T>(), scalar::Minimum(), read); break;
      default: total = strip.fold(T(0), scalar::Add(), read);
    }
    if (strip.leads()) store<T>(p.output, strip.result(strip.part), p.divisor == 1 ? total : total / T(p.divisor));
  });
}

// A NaN counts as the worst number, and of equal numbers the first wins.
ENGINE_KERNEL(find_best, BestParameters) {
  const bool has_floats = holds_floats(p.values);
  const uint64_t key_of_nan = order_key(p.largest ? -INFINITY : INFINITY);
  for_each_strip(p.strips, [&](const Strip& strip) {
    const auto read = [&](int64_t position) -> Entry {
      if (p.candidates != nullptr) return p.candidates[strip.element(position)];
      uint64_t key = load_key(p.values, strip.element(position));
      if (has_floats && key == ~uint64_t{0}) key = key_of_nan;
      return {p.largest ? ~key : key, position};
    };
    const Entry best =
        strip.fold(Entry{~uint64_t{0}, highest<int64_t>()}, [](Entry a, Entry b) { return least(a, b); }, read);
    if (!strip.leads()) return;
    if (p.argmax_indices != nullptr) {
      p.argmax_indices[strip.result(strip.part)] = best;
    } else {
      store(p.indices, strip.result(strip.part), best.index);
    }
  });
}

template <class T>
struct Prefix {
  T before, all;
};

// Like combine_across, and also gives what the threads before this one come to.
template <class T, class Combine>
__device__ Prefix<T> scan_across(T value, T identity, int step, int span, const Combine& combine) {
  Prefix<T> prefix = {identity, value};
  // Halves that have each been combined swap their totals, and the upper one takes in that of the lower.
  for (int mask = step; mask < least(span, kWarp); mask *= 2) {
    const T other = exchange(prefix.all, mask);
    if ((threadIdx.x & mask) != 0) prefix.before = combine(other, prefix.before);
    prefix.all = combine(prefix.all, other);
  }
  if (span <= kWarp) return prefix;
  __shared__ T of_warps[kMostThreads];
  __syncthreads();
  of_warps[threadIdx.x] = prefix.all;
  __syncthreads();
  prefix.all = identity;
  const unsigned first = (threadIdx.x & -span) + threadIdx.x % kWarp;
  for (unsigned thread = first; thread < first + span; thread += kWarp) {
    if (thread == threadIdx.x) prefix.before = combine(prefix.all, prefix.before);
    prefix.all = combine(prefix.all, of_warps[thread]);
  }
  return prefix;
}

// Floats are totalled in double, as on the CPU, since a long running sum in float32 would stop growing.
template <class T, class Total>
ENGINE_KERNEL(scan, ScanParameters) {
  const Total identity = p.multiplies ? 1 : 0;
  const auto combine = [&](Total a, Total b) { return p.multiplies ? a * b : a + b; };
  Total* const totals = static_cast<Total*>(p.totals);
  for_each_strip(p.strips, [&](const Strip& strip) {
    const auto element = [&](int64_t position) {
      return strip.element(p.reverse ? p.strips.length - 1 - position : position);
    };
    const auto read = [&](int64_t position) -> Total { return load<T>(p.input, element(position)); };
    if (p.output.data == nullptr) {
      const Total total = strip.fold(identity, combine, read);
      if (strip.leads()) totals[strip.result(strip.part)] = total;
      return;
    }
    Total carry = identity;
    if (totals != nullptr) {
      Strip earlier = strip;
      earlier.begin = 0;
      earlier.end = strip.exists ? strip.part : 0;
      carry = earlier.fold(identity, combine, [&](int64_t part) { return totals[strip.result(part)]; });
    }
    for (int64_t done = 0; done < p.strips.part_length; done += kAtOnce * p.strips.lanes) {
      const int64_t first = strip.begin + done + kAtOnce * strip.lane;
      Total items[kAtOnce], own = identity;
      for (int i = 0; i < kAtOnce; ++i) items[i] = first + i < strip.end ? read(first + i) : identity;
      for (const Total item : items) own = combine(own, item);
      const Prefix<Total> prefix =
          scan_across(own, identity, p.strips.columns, p.strips.columns * p.strips.lanes, combine);
      Total running = combine(carry, prefix.before);
      for (int i = 0; i < kAtOnce; ++i) {
        const Total before = running;
        running = combine(running, items[i]);
        if (first + i < strip.end) store(p.output, element(first + i), static_cast<T>(p.exclusive ? before : running));
      }
      carry = combine(carry, prefix.all);
    }
  });
}

}  // namespace engine::internal::gpu
