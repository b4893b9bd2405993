// The Fourier transforms' registration.
#pragma once

#include "engine/graph/registry.h"

namespace engine::internal {

void register_fourier_ops(OpRegistry& registry);

}  // namespace engine::internal
