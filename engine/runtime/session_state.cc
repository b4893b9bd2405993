// A session's device, and its cache of plans.
#include "engine/runtime/session_state.h"

#include <algorithm>
#include <cstdio>

#include "cuda/backend/backend.h"
#include "cuda/backend/devices.h"
#include "engine/core/names.h"
#include "engine/device/cpu.h"
#include "engine/graph/build.h"
#include "engine/graph/graph_data.h"

namespace engine {

std::vector<std::string> list_local_devices() {
  using internal::gpu::DeviceName;
  std::vector<std::string> names = {DeviceName().text()};
  try {
    const int count = static_cast<int>(internal::gpu::list_gpus().size());
    for (int i = 0; i < count; ++i) names.push_back(DeviceName{true, i}.text());
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unavailable) throw;
  }
  return names;
}

std::vector<std::string> list_instruction_sets() { return internal::cpu_instruction_sets(); }

namespace internal {

SessionState::SessionState(Graph graph, const SessionOptions& options, const std::shared_ptr<SessionState>& parent)
    : graph_(std::move(graph)),
      options_(options),
      root_(parent && parent->root_ ? parent->root_ : parent),
      environment_(cpu_kernels(options.instruction_set), options.threads, root_ ? &root_->environment_ : nullptr) {
  environment_.passes = Passes::without(options.disabled_passes);
  environment_.dumps_plans = options.dump_plans;
  gpu::parse_precision(options.gpu_precision);
  open_device(options.device);
  if (Debugger::is_needed(options)) environment_.observer = debugger_ = std::make_shared<Debugger>(graph_, options);
}

std::shared_ptr<PlanCache> SessionState::plans_for(Subgraph subgraph) {
  constexpr size_t kMostCaches = 128;
  {
    const std::lock_guard guard(cache_mutex_);
    const auto cached = std::find_if(caches_.begin(), caches_.end(), [&](const auto& entry) {
      const Subgraph& known = entry.first;
      return known.fetches == subgraph.fetches && known.targets == subgraph.targets && known.feeds == subgraph.feeds;
    });
    if (cached != caches_.end()) return cached->second;
  }
  Source source(Access::data(graph_).shared_from_this(), subgraph);
  place(source);
  auto plans = std::make_shared<PlanCache>(std::move(source), environment_, PlanCache::Caller::user);
  const std::lock_guard guard(cache_mutex_);
  // A victim at random, so that a cycle of slightly more runs than fit still mostly hits.
  auto& entry = caches_.size() < kMostCaches ? caches_.emplace_back() : caches_[victims_() % kMostCaches];
  entry = {std::move(subgraph), plans};
  return plans;
}

std::string SessionState::device_name() const {
  gpu::DeviceName name = gpu::DeviceName::parse(options_.device);
  if (name.is_gpu) name.ordinal = environment_.gpu()->ordinal();
  return name.text();
}

void SessionState::place(const Source& source) {
  std::unordered_set<const Function*> seen;
  for (const Node* node : source.order) open_devices_of(*node, seen);
  // With a GPU, the devices are known only once the shapes are.
  if (!options_.log_device_placement || environment_.gpu() != nullptr) return;
  for (const Node* node : source.order) {
    std::fputs(text("{} ({}): {}\n", printable(node->name), printable(node->type), device_name()).c_str(), stderr);
  }
}

void SessionState::open_devices_of(const Node& node, std::unordered_set<const Function*>& seen) {
  // The devices in an imported graph are those of the machine that wrote it.
  if (node.imported) return;
  if (!node.device.empty()) at_node(node, [&] { open_device(node.device); });
  const auto enter_function = [&](const FunctionRef& called) {
    if (!called.function || !seen.insert(called.function.get()).second) return;
    for (const Node* inner : called.function->body->nodes()) open_devices_of(*inner, seen);
  };
  for (const auto& [name, attr] : node.attrs) {
    if (attr.is<FunctionRef>()) enter_function(attr.as<FunctionRef>());
    if (attr.is<std::vector<FunctionRef>>()) std::ranges::for_each(attr.as<std::vector<FunctionRef>>(), enter_function);
  }
}

void SessionState::open_device(std::string_view name) {
  const gpu::DeviceName device = gpu::DeviceName::parse(name);
  if (!device.is_gpu) return;
  const std::lock_guard guard(device_mutex_);
  try {
    if (environment_.gpu() == nullptr) {
      const gpu::Backend::Options options = {.ordinal = device.ordinal,
                                             .by_default = gpu::DeviceName::parse(options_.device).is_gpu,
                                             .precision = gpu::parse_precision(options_.gpu_precision),
                                             .logs_placement = options_.log_device_placement,
                                             .dumps_plans = options_.dump_plans,
                                             .is_observed = Debugger::is_needed(options_)};
      environment_.use_gpu(std::make_shared<gpu::Backend>(environment_.kernels(), environment_, options));
      timeline_->serialize_readers();
    }
    const int in_use = environment_.gpu()->ordinal();
    if (device.ordinal != gpu::DeviceName::kAnyOrdinal && device.ordinal != in_use) {
      fail(ErrorCode::unavailable, "a session uses one GPU, and this one has GPU {}", in_use);
    }
  } catch (const Error& error) {
    fail(error.code(), "the device '{}' is not available: {}", printable(name), error.cause());
  }
}

}  // namespace internal
}  // namespace engine
