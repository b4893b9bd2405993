// Reads the affinity mask, and the quotas of control groups of both versions.
#include "engine/device/usable_cores.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <string>

namespace engine::internal {
namespace {

namespace fs = std::filesystem;

// Without a quota, version 2 writes "max", which fails to read, and version 1 writes -1.
std::optional<double> quota_in(const fs::path& group) {
  const auto read = [&](const char* name, auto&... numbers) {
    std::ifstream file(group / name);
    file.imbue(std::locale::classic());  // Another may take the space between two numbers for part of one.
    return static_cast<bool>((file >> ... >> numbers));
  };
  double quota = 0, period = 0;
  const bool found =
      read("cpu.max", quota, period) || (read("cpu.cfs_quota_us", quota) && read("cpu.cfs_period_us", period));
  return found && quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

}  // namespace

std::optional<double> cpu_quota(const fs::path& root) {
  std::optional<double> least;
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is NUMBER:CONTROLLERS:PATH, and that of version 2 names no controller.
  for (std::string number, controllers, path;
       std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    // A container may see its own group mounted at the top, whatever the path says, so the walk ends there.
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      const std::optional<double> quota = quota_in(root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu") / group);
      if (quota && (!least || *quota < *least)) least = quota;
      if (group.empty()) break;
    }
  }
  return least;
}

int usable_cores() {
  // The call fails if the mask is shorter than the kernel's, and one cpu_set_t holds only 1024 cores.
  std::array<cpu_set_t, 8> allowed = {};
  const bool known = sched_getaffinity(0, sizeof allowed, allowed.data()) == 0;
  const double cores = known ? CPU_COUNT_S(sizeof allowed, allowed.data()) : 1;
  return static_cast<int>(std::ceil(std::min(cores, cpu_quota().value_or(cores))));
}

}  // namespace engine::internal
