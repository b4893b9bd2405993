// Fetching memory that will be needed next, a little at a time, while a product computes.
#pragma once

#include <algorithm>
#include <cstdint>

namespace engine::internal {

// A product near its peak leaves the memory idle. Asked for in one burst, the same lines would hold up its own loads.
class Lookahead {
 public:
  static constexpr int64_t kGrain = 8;

  // Adds `rows` stretches of `bytes` each that are `step` bytes apart. What does not fit the list is left out.
  void add(const void* first, int64_t bytes, int64_t rows = 1, int64_t step = 0) {
    if (count_ == kMostRegions || bytes <= 0 || rows <= 0) return;
    const auto start = reinterpret_cast<uintptr_t>(first);
    if (step == bytes) return add(first, bytes * rows);
    regions_[count_++] = {start & -kLine, start + bytes, start, static_cast<uintptr_t>(step), rows};
    lines_ += rows * (bytes / static_cast<int64_t>(kLine) + 1);
  }

  bool is_empty() const { return count_ == 0; }

  // Has all of it fetched while this many tiles of this depth are computed. A turn has a cost of its own, so it takes
  // several lines.
  void spread_over(int64_t tiles, int64_t depth) {
    constexpr int64_t kLinesPerTurn = 8;
    const int64_t wanted_turns = std::max<int64_t>(1, lines_ / (tiles * kLinesPerTurn));
    depth_per_turn_ = ((depth - 1) / (wanted_turns * kGrain) + 1) * kGrain;
    lines_per_turn_ = lines_ / (tiles * ((depth - 1) / depth_per_turn_ + 1)) + 1;
  }

  // Takes a turn, and gives the depth until the next, a multiple of kGrain.
  [[gnu::always_inline]] int64_t advance() {
    for (int64_t left = lines_per_turn_; left > 0 && count_ > 0;) {
      Region& region = regions_[count_ - 1];
      uintptr_t next = region.next;
      for (; left > 0 && next < region.row_end; --left, next += kLine) {
        __builtin_prefetch(reinterpret_cast<const void*>(next), 0, /*locality=*/2);
      }
      region.next = next;
      if (next < region.row_end) break;
      region.row += region.step;
      region.row_end += region.step;
      region.next = region.row & -kLine;
      if (--region.rows == 0) --count_;
    }
    return depth_per_turn_;
  }

 private:
  static constexpr uintptr_t kLine = 64;
  static constexpr int kMostRegions = 8;

  struct Region {
    uintptr_t next, row_end, row, step;
    int64_t rows;
  };

  Region regions_[kMostRegions];
  int count_ = 0;
  int64_t lines_ = 0, lines_per_turn_ = 0, depth_per_turn_ = kGrain;
};

}  // namespace engine::internal
