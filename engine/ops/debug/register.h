// The ops that show and check values.
#pragma once

namespace engine::internal {

class OpRegistry;

void register_debug_ops(OpRegistry& registry);

}  // namespace engine::internal
