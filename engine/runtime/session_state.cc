// A session's device, and its cache of programs.
#include "engine/runtime/session_state.h"

#include <algorithm>
#include <cctype>
#include <cstdio>

#include "engine/core/names.h"
#include "engine/device/cpu.h"
#include "engine/graph/build.h"
#include "engine/graph/graph_data.h"

namespace engine {
namespace {

constexpr std::string_view kCpuDevice = "/device:CPU:0";

// Accepts "cpu", "/cpu:0" and "/job:localhost/device:CPU:0" alike.
void require_device(std::string name) {
  const std::string given = name;
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  name.erase(0, name.rfind('/') + 1);
  if (name.starts_with("device:")) name.erase(0, name.find(':') + 1);
  if (name == "cpu" || name == "cpu:0") return;
  if (name == "gpu" || name.starts_with("gpu:")) {
    internal::fail(ErrorCode::unavailable, "the device '{}' is not available: this library has no GPU plugin", given);
  }
  internal::fail("there is no device '{}'; the only one is {}", given, kCpuDevice);
}

}  // namespace

std::vector<std::string> list_local_devices() { return {std::string(kCpuDevice)}; }

std::vector<std::string> list_instruction_sets() { return internal::cpu_instruction_sets(); }

namespace internal {

SessionState::SessionState(Graph graph, const SessionOptions& options, const std::shared_ptr<SessionState>& parent)
    : graph_(std::move(graph)),
      options_(options),
      root_(parent && parent->root_ ? parent->root_ : parent),
      environment_(cpu_kernels(options.instruction_set), options.threads, root_ ? &root_->environment_ : nullptr) {
  environment_.passes = Passes::without(options.disabled_passes);
  environment_.dumps_plans = options.dump_plans;
  require_device(options.device);
  if (Debugger::is_needed(options)) environment_.observer = debugger_ = std::make_shared<Debugger>(graph_, options);
}

std::shared_ptr<Program> SessionState::program_for(Subgraph subgraph) {
  constexpr size_t kMostPrograms = 128;
  {
    const std::lock_guard guard(cache_mutex_);
    const auto cached = std::find_if(programs_.begin(), programs_.end(), [&](const auto& entry) {
      const Subgraph& known = entry.first;
      return known.fetches == subgraph.fetches && known.targets == subgraph.targets && known.feeds == subgraph.feeds;
    });
    if (cached != programs_.end()) {
      programs_.splice(programs_.begin(), programs_, cached);
      return cached->second;
    }
  }
  Source source(Access::data(graph_).shared_from_this(), subgraph);
  place(source);
  auto program = std::make_shared<Program>(std::move(source), environment_, Program::Caller::user);
  const std::lock_guard guard(cache_mutex_);
  programs_.emplace_front(std::move(subgraph), program);
  if (programs_.size() > kMostPrograms) programs_.pop_back();
  return program;
}

void SessionState::place(const Source& source) const {
  for (const Node* node : source.order) {
    // The devices in an imported graph are those of the machine that wrote it.
    if (!node->device.empty() && !node->imported) at_node(*node, [&] { require_device(node->device); });
    if (options_.log_device_placement) {
      std::fputs(text("{} ({}): {}\n", printable(node->name), printable(node->type), kCpuDevice).c_str(), stderr);
    }
  }
}

}  // namespace internal
}  // namespace engine
