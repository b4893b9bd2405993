// Best fit among the idle arenas.
#include "engine/runtime/arena_pool.h"

#include <algorithm>

namespace engine::internal {

Tensor ArenaPool::take(size_t bytes) {
  {
    const std::lock_guard guard(mutex_);
    const auto fit = std::ranges::lower_bound(idle_, bytes, {}, &Tensor::byte_size);
    if (fit != idle_.end()) {
      Tensor arena = std::move(*fit);
      idle_.erase(fit);
      return arena;
    }
    if (!idle_.empty()) idle_.pop_back();  // The new one takes its place.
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
