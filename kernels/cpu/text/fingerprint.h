// FarmHash's Fingerprint64, which a model that hashes its inputs was trained with.
#pragma once

#include <cstdint>
#include <string_view>

namespace engine::internal {

uint64_t fingerprint(std::string_view bytes);

}  // namespace engine::internal
