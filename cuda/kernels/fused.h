// What the source that is generated for a fused chain is written in. cuda/launch/fused_source.cc writes it.
#pragma once

#include "cuda/fault.h"
#include "cuda/kernels/numbers.h"
#include "cuda/kernels/threads.h"
#include "kernels/scalar/formulas.h"

namespace engine::internal::gpu {

template <class T>
__device__ Pack<T> repeat(T value) {
  Pack<T> pack;
  for (int i = 0; i < kAtOnce; ++i) pack[i] = value;
  return pack;
}

template <class Result, class Formula, class... Ts>
__device__ Pack<Result> apply(const Pack<Ts>&... operands) {
  Pack<Result> results;
  for (int i = 0; i < kAtOnce; ++i) results[i] = Formula()(operands[i]...);
  return results;
}

template <class To>
struct ConvertTo {
  template <class From>
  __device__ To operator()(From value) const {
    return gpu::convert<To>(value);
  }
};

// One thread's way through the rows, kAtOnce elements at a time. With kPacked these are neighbours, which needs rows,
// and innermost runs of broadcasts, that are multiples of kAtOnce. Otherwise they are `lanes` apart.
template <bool kPacked>
class Walk {
 public:
  __device__ explicit Walk(const FusedRows& rows)
      : rows_(rows),
        lane_(threadIdx.x & (rows.lanes - 1)),
        team_(threadIdx.x / rows.lanes),
        teams_(blockDim.x / rows.lanes),
        first_row_(static_cast<int64_t>(blockIdx.x) * teams_) {}

  // The same for all threads of a block, so that all come to its barriers.
  __device__ bool start_row() {
    const int64_t begin = (first_row_ + team_) * rows_.length;
    at_ = begin + lane_ * (kPacked ? kAtOnce : 1);
    end_ = least(begin + rows_.length, rows_.count);
    return first_row_ < rows_.rows;
  }
  __device__ void next_row() { first_row_ += static_cast<int64_t>(gridDim.x) * teams_; }
  __device__ bool has_elements() const { return at_ < end_; }
  __device__ void next_elements() { at_ += kAtOnce * rows_.lanes; }

  template <class T>
  __device__ Pack<T> read(const void* data) const {
    return read_at<T>(data, [](int64_t index) { return index; });
  }

  // kRepeats: the innermost axis is one of those that the source lacks.
  template <class T, int kTerms, bool kRepeats>
  __device__ Pack<T> read_broadcast(const void* data, const BroadcastTerm* terms) const {
    const auto source = [terms](int64_t index) { return broadcast_source(index, terms, kTerms); };
    return kPacked && kRepeats ? repeat(static_cast<const T*>(data)[source(at_)]) : read_at<T>(data, source);
  }

  template <class T>
  __device__ void write(void* data, const Pack<T>& pack) const {
    if constexpr (kPacked) {
      *reinterpret_cast<Pack<T>*>(static_cast<T*>(data) + at_) = pack;
    } else {
      for (int i = 0; i < kAtOnce; ++i) {
        if (has(i)) static_cast<T*>(data)[place(i)] = pack[i];
      }
    }
  }

  template <class T>
  __device__ T sum(const Pack<T>& pack) const {
    T total = pack[0];
    for (int i = 1; i < kAtOnce; ++i) total += has(i) ? pack[i] : T(0);
    return total;
  }

  template <class T>
  __device__ void write_row_sum(void* sums, T share, bool mean) const {
    const T total = combine_across(share, 1, rows_.lanes, scalar::Add());
    const int64_t row = first_row_ + team_;
    if (lane_ == 0 && row < rows_.rows) static_cast<T*>(sums)[row] = mean ? total / T(rows_.length) : total;
  }

  // If there are several blocks, another kernel adds their sums up and takes the mean.
  template <class T>
  __device__ void write_block_sum(void* sums, T share, bool mean) const {
    const T total = combine_across(share, 1, static_cast<int>(blockDim.x), scalar::Add());
    if (threadIdx.x == 0) static_cast<T*>(sums)[blockIdx.x] = mean && gridDim.x == 1 ? total / T(rows_.count) : total;
  }

 private:
  template <class T, class Source>
  __device__ Pack<T> read_at(const void* data, const Source& source) const {
    const T* const elements = static_cast<const T*>(data);
    if constexpr (kPacked) {
      return *reinterpret_cast<const Pack<T>*>(elements + source(at_));
    } else {
      Pack<T> pack;
      for (int i = 0; i < kAtOnce; ++i) pack[i] = elements[source(has(i) ? place(i) : at_)];
      return pack;
    }
  }

  __device__ int64_t place(int i) const { return at_ + i * rows_.lanes; }
  __device__ bool has(int i) const { return kPacked || place(i) < end_; }

  const FusedRows& rows_;
  int lane_, team_, teams_;
  int64_t first_row_, at_ = 0, end_ = 0;
};

}  // namespace engine::internal::gpu
