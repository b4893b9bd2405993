// Counts the forks between the first process and this one.
#include "engine/core/fork.h"

#include <pthread.h>

namespace engine::internal {

uint64_t ProcessMark::forks() {
  // Only a child writes it, while it has one thread.
  static uint64_t count = 0;
  [[maybe_unused]] static const int kRegistered = pthread_atfork(nullptr, nullptr, [] { ++count; });
  return count;
}

}  // namespace engine::internal
