// Best fit among the idle arenas.
#include "engine/runtime/arena_pool.h"

#include <algorithm>

namespace engine::internal {

Tensor ArenaPool::take(size_t bytes) {
  // A small plan that took the large arena would leave none for the large region that it calls.
  constexpr size_t kMostWaste = 8;
  {
    const std::lock_guard guard(mutex_);
    const auto fit = std::ranges::lower_bound(idle_, bytes, {}, &Tensor::byte_size);
    if (fit != idle_.end() && fit->byte_size() / kMostWaste <= bytes) {
      Tensor arena = std::move(*fit);
      idle_.erase(fit);
      return arena;
    }
    // The new one takes the place of one that is nearly large enough, with room to grow. Fresh pages cost as much as a
    // pass over them, and those that no run touches cost nothing.
    if (fit != idle_.begin() && fit[-1].byte_size() >= bytes / kMostWaste) {
      bytes = std::max(bytes, fit[-1].byte_size() / 2 * 3);
      idle_.erase(fit - 1);
    }
  }
  return Tensor::uninitialized(uint8, {static_cast<int64_t>(bytes)});
}

void ArenaPool::give_back(Tensor arena) {
  const std::lock_guard guard(mutex_);
  // Before its equals, so that the next run gets the memory that is in the caches.
  const auto place = std::ranges::lower_bound(idle_, arena.byte_size(), {}, &Tensor::byte_size);
  idle_.insert(place, std::move(arena));
}

}  // namespace engine::internal
