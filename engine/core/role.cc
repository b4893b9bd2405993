// The process's one flag for its role.
#include "engine/core/role.h"

#include <atomic>

namespace engine::internal {
namespace {

constinit std::atomic<bool> follower = false;

}  // namespace

bool is_follower() { return follower.load(std::memory_order_relaxed); }

void become_follower() { follower = true; }

}  // namespace engine::internal
