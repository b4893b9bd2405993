// How many threads the process can keep busy.
#pragma once

#include <filesystem>
#include <optional>

namespace engine::internal {

// The cores that affinity allows, or fewer under a container's quota.
int usable_cores();

// The tightest quota, in cores, of the process's control groups and those above them. `root` holds proc and sys.
std::optional<double> cpu_quota(const std::filesystem::path& root = "/");

}  // namespace engine::internal
