// The state of a kernel that goes into checkpoints, such as a random counter.
#pragma once

#include "engine/checkpointable.h"
#include "engine/core/object.h"

namespace engine::internal {

// Make one with KernelSetup::node_state or Runtime::state, and it is saved under its key. If a checkpoint was restored
// before it existed, restore_state() is called as soon as it is made; if a checkpoint from before it existed is
// restored, it goes back to what it was when it was made. Both methods may be called while kernels use the object.
struct SavedState : Object, Checkpointable {};

}  // namespace engine::internal
