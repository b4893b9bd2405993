// The kernel of TopKV2.
#include <algorithm>
#include <bit>
#include <cstring>

#include "engine/device/kernel.h"

namespace engine::internal {
namespace {

// An unsigned number that orders as `value` does, with both zeros equal and NaN above all, so that one sort serves
// every type.
template <class T>
uint64_t sort_key(T value) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if constexpr (std::floating_point<T>) {
    const auto bits = std::bit_cast<uint64_t>(static_cast<double>(value) + 0.0);
    return value != value ? UINT64_MAX : bits & kSign ? ~bits : bits | kSign;
  } else {
    return static_cast<uint64_t>(value) ^ (std::is_signed_v<T> ? kSign : 0);
  }
}

struct Candidate {
  uint64_t key;
  int64_t index;

  // Whether this one comes first in the result.
  bool operator<(const Candidate& other) const { return key != other.key ? key > other.key : index < other.index; }
};

// Moves the best `k` to the front, and gives the key of the worst of them.
uint64_t keep_best(Candidate* candidates, int64_t count, int64_t k) {
  std::nth_element(candidates, candidates + k - 1, candidates + count);
  return candidates[k - 1].key;
}

// Gathers candidates until there is no more room, drops all but the best `k`, and from then on admits only those that
// beat the worst of these. The time is linear in the row's length, whatever its order.
template <class T>
void select_best(const void* data, int64_t length, int64_t k, Candidate* candidates, int64_t room) {
  const T* const row = static_cast<const T*>(data);
  for (int64_t i = 0; i < k; ++i) candidates[i] = {sort_key(row[i]), i};
  uint64_t bar = keep_best(candidates, k, k);
  int64_t count = k;
  for (int64_t i = k; i < length; ++i) {
    const uint64_t key = sort_key(row[i]);
    if (key <= bar) continue;
    candidates[count++] = {key, i};
    if (count < room) continue;
    bar = keep_best(candidates, count, k);
    count = k;
  }
  keep_best(candidates, count, k);
}

Kernel prepare(KernelSetup& setup) {
  const int64_t length = setup.input_shape(0)[-1], k = setup.output_shape()[-1];
  const int64_t rows = setup.output_shape().num_elements() / k, room = std::min(length, 2 * k + 8);
  const double nanoseconds = 2.0 * static_cast<double>(length) + 50.0 * static_cast<double>(k);
  setup.reserve_scratch(setup.runtime().pool().shards_for(rows, nanoseconds) * room * sizeof(Candidate));
  const auto select = dispatch_wide(setup.input_type(0), []<class T>(T) { return &select_best<T>; });
  const size_t size = size_of(setup.input_type(0));
  return [=, narrow = setup.output_type(1) == int32](const KernelCall& call) {
    call.pool().parallel_for(rows, nanoseconds, [&](int64_t begin, int64_t end, int shard) {
      Candidate* const best = call.scratch<Candidate>() + shard * room;
      for (int64_t row = begin; row < end; ++row) {
        const std::byte* const in = call.input<std::byte>(0) + row * length * size;
        select(in, length, k, best, room);
        std::sort(best, best + k);
        for (int64_t i = 0, at = row * k; i < k; ++i, ++at) {
          std::memcpy(call.output<std::byte>(0) + at * size, in + best[i].index * size, size);
          if (narrow) {
            call.output<int32_t>(1)[at] = static_cast<int32_t>(best[i].index);
          } else {
            call.output<int64_t>(1)[at] = best[i].index;
          }
        }
      }
    });
  };
}

}  // namespace

void register_top_k_kernels(KernelTable& table) {
  table.add({.op = "TopKV2", .types = kWideNumbers, .prepare = prepare});
}

}  // namespace engine::internal
