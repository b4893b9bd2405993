// A .npy file that is already in memory, as the members of an .npz archive are.
#pragma once

#include <string_view>

#include "engine/tensor.h"

namespace engine::internal {

Tensor parse_npy(std::string_view bytes);

}  // namespace engine::internal
