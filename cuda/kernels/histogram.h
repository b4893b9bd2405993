// The kernels behind a histogram summary. They use atomics only on integers, whose results do not depend on the order.
#pragma once

#include "cuda/kernels/elements.h"
#include "kernels/scalar/arithmetic.h"
#include "kernels/scalar/buckets.h"
#include "kernels/scalar/logic.h"

namespace engine::internal::gpu {

ENGINE_KERNEL(find_range, HistogramParameters) {
  FiniteRange range = {};
  for_each_index(p.count, [&](int64_t index) {
    const auto number = load_number<double>(p.values, index);
    if (!scalar::IsFinite()(number)) return;
    range.highest_key = greatest<uint64_t>(range.highest_key, order_key(number));
    range.lowest_key_inverted = greatest<uint64_t>(range.lowest_key_inverted, ~order_key(number));
  });
  const auto merge = [](unsigned long long* all, uint64_t own) {
    own = combine_across(own, 1, static_cast<int>(blockDim.x), scalar::Maximum());
    if (threadIdx.x == 0) atomicMax(all, static_cast<unsigned long long>(own));
  };
  merge(&p.range->highest_key, range.highest_key);
  merge(&p.range->lowest_key_inverted, range.lowest_key_inverted);
}

// A block counts in shared memory, unless the buckets are too many for that.
ENGINE_KERNEL(count_buckets, HistogramParameters) {
  constexpr int kMostShared = 2048;
  __shared__ unsigned of_block[kMostShared];
  auto* const counts = reinterpret_cast<unsigned long long*>(p.range + 1);
  const int shared = p.buckets <= kMostShared ? static_cast<int>(p.buckets) : 0;
  for (int i = threadIdx.x; i < shared; i += blockDim.x) of_block[i] = 0;
  __syncthreads();
  const scalar::Buckets buckets(number_of_key(~p.range->lowest_key_inverted), number_of_key(p.range->highest_key),
                                p.buckets);
  for_each_index(p.count, [&](int64_t index) {
    const auto number = load_number<double>(p.values, index);
    if (!scalar::IsFinite()(number)) return;
    shared > 0 ? void(atomicAdd(of_block + buckets.find(number), 1U))
               : void(atomicAdd(counts + buckets.find(number), 1ULL));
  });
  __syncthreads();
  for (int i = threadIdx.x; i < shared; i += blockDim.x) {
    if (of_block[i] > 0) atomicAdd(counts + i, static_cast<unsigned long long>(of_block[i]));
  }
}

}  // namespace engine::internal::gpu
