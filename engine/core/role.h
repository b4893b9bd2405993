// Whether this process leaves logs and checkpoints to another.
#pragma once

namespace engine::internal {

// True once the process has joined a job with a rank other than 0.
bool is_follower();
void become_follower();

}  // namespace engine::internal
