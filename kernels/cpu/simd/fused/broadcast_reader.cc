// Reading a broadcast in runs.
#include "kernels/cpu/simd/fused/broadcast_reader.h"

#include <algorithm>

namespace engine::ENGINE_ISA {
namespace {

template <class Word>
void repeat_words(const std::byte* from, int64_t count, int64_t times, std::byte* to) {
  const int64_t bytes = times * sizeof(Word);
  for (int64_t i = 0; i < count; ++i, to += bytes) {
    Word word;
    std::memcpy(&word, from + i * sizeof(Word), sizeof(Word));
    const Packet<Word> copies = splat(word);
    for (int64_t done = 0; done < bytes; done += kPacketBytes) store_packet(to + done, copies);
  }
}

}  // namespace

void repeat_elements(int64_t element_size, const std::byte* from, int64_t count, int64_t times, std::byte* to) {
  switch (element_size) {
    case 1: return repeat_words<uint8_t>(from, count, times, to);
    case 2: return repeat_words<uint16_t>(from, count, times, to);
    case 4: return repeat_words<uint32_t>(from, count, times, to);
    default: return repeat_words<uint64_t>(from, count, times, to);
  }
}

BroadcastLayout::BroadcastLayout(const Shape& from, const Shape& to, size_t element_size)
    : element_size_(static_cast<int64_t>(element_size)) {
  int rank = 0;
  int64_t stride = element_size_;
  for (int back = 1; back <= to.rank(); ++back) {
    const int64_t dim = to[to.rank() - back];
    if (dim == 1) continue;
    const bool repeated = back > from.rank() || from[from.rank() - back] == 1;
    if (rank > 0 && repeated == (strides_[rank - 1] == 0)) {
      dims_[rank - 1] *= dim;
    } else {
      dims_[rank] = dim;
      strides_[rank++] = repeated ? 0 : stride;
    }
    if (!repeated) stride *= dim;
  }
  if (rank == 0) strides_[rank++] = element_size_;
  rank_ = rank;
  if (rank > 1 && strides_[rank - 1] == 0) {
    const int64_t period = to.num_elements() / dims_[rank - 1];
    if (period < kShortStretch) period_ = period;
  }
}

void BroadcastReader::open(const BroadcastLayout& layout, const void* data, int64_t most) {
  layout_ = &layout;
  data_ = static_cast<const std::byte*>(data);
  if (layout.period_ == 0) return;
  // Every read then lies somewhere in this one tile.
  fill_tile(0, layout.period_);
  const int64_t needed = (std::min(most, kTileElements) + layout.period_) * layout.element_size_;
  for (int64_t filled = layout.period_ * layout.element_size_; filled < needed; filled *= 2) {
    std::memcpy(tile_ + filled, tile_, std::min(filled, needed - filled));
  }
}

BroadcastReader::Run BroadcastReader::read(int64_t position, int64_t most) {
  const BroadcastLayout& layout = *layout_;
  if (layout.is_flat()) return {data_ + position * layout.strides_[0], most, layout.repeats()};
  if (layout.dims_[0] >= BroadcastLayout::kShortStretch) {
    int64_t index[Shape::kMaxRank];
    const std::byte* const from = locate(position, index);
    return {from, std::min(most, layout.dims_[0] - index[0]), layout.repeats()};
  }
  const int64_t count = std::min(most, kTileElements);
  if (layout.period_ != 0) return {tile_ + position % layout.period_ * layout.element_size_, count, false};
  fill_tile(position, count);
  return {tile_, count, false};
}

const std::byte* BroadcastReader::locate(int64_t position, int64_t* index) const {
  const BroadcastLayout& layout = *layout_;
  const std::byte* from = data_;
  int axis = 0;
  do {
    index[axis] = axis + 1 < layout.rank_ ? position % layout.dims_[axis] : position;
    from += index[axis] * layout.strides_[axis];
    if (axis + 1 < layout.rank_) position /= layout.dims_[axis];
  } while (++axis < layout.rank_);
  return from;
}

// Each turn takes one stretch of the innermost axis, or, to spare the divisions, as many whole ones as the next axis
// has left. Of those two axes, one repeats and the other does not.
void BroadcastReader::fill_tile(int64_t position, int64_t count) {
  const BroadcastLayout& layout = *layout_;
  for (std::byte* to = tile_; count > 0;) {
    int64_t index[Shape::kMaxRank] = {};
    const std::byte* const from = locate(position, index);
    const int64_t length = std::min(count, layout.dims_[0] - index[0]);
    const int64_t stretches = length < layout.dims_[0] ? 1 : std::min(count / length, layout.dims_[1] - index[1]);
    const int64_t bytes = length * layout.element_size_;
    if (layout.repeats()) {
      repeat_elements(layout.element_size_, from, stretches, length, to);
    } else {
      for (int64_t i = 0; i < stretches; ++i) std::memcpy(to + i * bytes, from, bytes);
    }
    to += stretches * bytes;
    position += stretches * length;
    count -= stretches * length;
  }
}

}  // namespace engine::ENGINE_ISA
