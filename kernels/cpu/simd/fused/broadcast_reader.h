// Reading a tensor as if it had been broadcast to a larger shape, in runs that a flat loop can take.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/shape.h"
#include "kernels/cpu/simd/packet.h"

namespace engine::ENGINE_ISA {

// Repeats each of `count` consecutive elements `times` times. It may write up to a vector too far.
void repeat_elements(int64_t element_size, const std::byte* from, int64_t count, int64_t times, std::byte* to);

// Where the elements of a broadcast come from. Neighbouring axes that are all repeated, or all not, are merged.
class BroadcastLayout {
 public:
  // Stretches shorter than this cost more in calls than in copying, so they are joined in a tile.
  static constexpr int64_t kShortStretch = 256;

  BroadcastLayout() = default;
  BroadcastLayout(const Shape& from, const Shape& to, size_t element_size);

  // The whole broadcast is one run: the tensor as it is, or its only element.
  bool is_flat() const { return rank_ == 1; }
  // The innermost axis repeats one element.
  bool repeats() const { return strides_[0] == 0; }

 private:
  friend class BroadcastReader;

  int rank_ = 1;
  // Innermost first; strides are in bytes.
  int64_t dims_[Shape::kMaxRank] = {1};
  int64_t strides_[Shape::kMaxRank] = {};
  int64_t element_size_ = 0;
  // The length of a short pattern of which the broadcast is just repetitions, or 0.
  int64_t period_ = 0;
};

// One thread's view of a broadcast tensor. It lives on the stack.
class BroadcastReader {
 public:
  static constexpr int64_t kTileElements = 1024;

  struct Run {
    const void* data;
    int64_t count;
    bool repeated;  // `data` is one element that stands for all.
  };

  // No later read asks for more than `most` elements.
  void open(const BroadcastLayout& layout, const void* data, int64_t most);
  // At least one and at most `most` elements, from a flat position in the broadcast. They last until the next read.
  Run read(int64_t position, int64_t most);

 private:
  // The source of a position, whose coordinates go to `index`.
  const std::byte* locate(int64_t position, int64_t* index) const;
  void fill_tile(int64_t position, int64_t count);

  const BroadcastLayout* layout_;
  const std::byte* data_;
  // With room for one more period, and for whole vectors to overrun the end.
  alignas(
      kPacketBytes) std::byte tile_[(kTileElements + BroadcastLayout::kShortStretch) * sizeof(int64_t) + kPacketBytes];
};

}  // namespace engine::ENGINE_ISA
