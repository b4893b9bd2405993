// Compiled kernels on disk, shared by every process of a user.
#pragma once

#include <optional>
#include <string>

namespace engine::internal::gpu {

// `recipe` is all that the code depends on. A missing, damaged or unwritable cache only costs time.
std::optional<std::string> find_cached_code(const std::string& recipe);
void cache_code(const std::string& recipe, const std::string& code);

}  // namespace engine::internal::gpu
