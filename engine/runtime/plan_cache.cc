// The cache of plans and executors.
#include "engine/runtime/plan_cache.h"

#include <algorithm>
#include <cstdio>

#include "cuda/backend/backend.h"
#include "engine/compiler/folded_constants.h"
#include "engine/compiler/fuse.h"
#include "engine/compiler/patterns.h"
#include "engine/compiler/plan_text.h"
#include "engine/compiler/products.h"
#include "engine/compiler/substitute.h"
#include "engine/core/device_tensor.h"
#include "engine/graph/graph_data.h"
#include "engine/graph/nested_nodes.h"
#include "engine/graph/tensor_names.h"
#include "engine/graph/traits.h"
#include "engine/ops/control/containers.h"

namespace engine::internal {
namespace {

// The plans of a run or a function, and those of one node on the dynamic path, of which a graph may have thousands.
constexpr size_t kMostBytes = size_t{128} << 20, kMostBytesOfOneNode = size_t{1} << 20;

// An estimate, with an executor. Constants count for the plan that folded them first.
size_t bytes_of(const Plan& plan) {
  constexpr size_t kBytesPerNode = 1024, kBytesPerStep = 1024;
  GraphData& graph = *plan.program.graph;
  return graph.size() * kBytesPerNode + plan.steps.size() * kBytesPerStep +
         std::min(plan.arena_bytes, Executor::kLargestKeptArena) + graph.extension<FoldedConstants>().computed_bytes();
}

bool may_stall(const Node& node) {
  return std::ranges::any_of(nested_nodes(node), [](const Node* inner) {
    return has_trait(*inner, Trait::loop) || has_trait(*inner, Trait::application);
  });
}

void check_feed(Output fed, const Tensor& feed, bool check_shape) {
  const TensorInfo& declared = fed.info();
  const std::string* own = tensor_name({const_cast<Node*>(&fed.node->source()), fed.index});
  const std::string name = own != nullptr ? *own : fed.node->source().name + text(":{}", fed.index);
  require(feed.has_value(), "the tensor fed to '{}' is unset", name);
  require(declared.dtype == feed.dtype() || declared.dtype == DType::invalid,
          "'{}' is {}, but was fed {}; convert the data to {}", name, declared.dtype, feed.dtype(), declared.dtype);
  require(!check_shape || declared.shape.is_compatible_with(feed.shape()), "'{}' has shape {}, but was fed shape {}",
          name, declared.shape, feed.shape());
}

[[noreturn]] void fail_for_count(const std::vector<Output>& feeds, size_t given) {
  std::string names;
  for (const Output& feed : feeds) names += text("{}'{}'", names.empty() ? "" : ", ", feed.name());
  fail("the run takes a tensor for each of its feeds ({}), but was given {}", feeds.empty() ? "none" : names, given);
}

}  // namespace

PlanCache::PlanCache(Source source, Environment& environment, Caller caller, std::span<const Tensor> constants)
    : source_(std::move(source)), environment_(environment), caller_(caller) {
  const std::vector<Output>& feeds = source_.subgraph.feeds;
  for (const Tensor& constant : constants) constants_.push_back(constant.owned());
  constants_.resize(feeds.size());
  compiled_by_value_.resize(feeds.size());
  for (const Node* node : source_.order) {
    writes_variables_ |= node->effect == Effect::writes_variables;
    reads_state_ |= node->effect != Effect::none;
    may_stall_after_writing_ |= caller_ == Caller::user && writes_variables_ && may_stall(*node);
  }

  // A node that waits for a `const` input becomes a program of its own, and only that one is compiled for each value.
  if (source_.order.size() != 1 || source_.order[0]->def == nullptr) return;
  const Node& node = *source_.order[0];
  const auto args = at_node(node, [&] { return input_args(*node.def, node.attrs, node.inputs.size()); });
  for (size_t feed = 0; feed < feeds.size(); ++feed) {
    for (size_t i = 0; i < args.size(); ++i) {
      compiled_by_value_[feed] |= args[i]->is_const && node.inputs[i] == feeds[feed] && !constants_[feed].has_value();
    }
  }
}

PlanCache::~PlanCache() { delete last_executor_.load(); }

void PlanCache::run(std::span<const Tensor> feeds, std::span<Tensor> results) {
  if (feeds.size() != constants_.size()) fail_for_count(source_.subgraph.feeds, feeds.size());
  require(results.size() == source_.subgraph.fetches.size(), "a function of {} results was asked for {}",
          source_.subgraph.fetches.size(), results.size());
  std::unique_ptr<Executor> executor(last_executor_.exchange(nullptr, std::memory_order_acquire));
  if (!executor || !fits(executor->plan(), feeds)) {
    if (executor) park(std::move(executor));
    executor = find_executor(feeds);
  }
  executor->run(feeds, results, caller_ == Caller::engine);
  executor.reset(last_executor_.exchange(executor.release(), std::memory_order_acq_rel));
  if (executor) park(std::move(executor));
}

void PlanCache::run_beside_gpu(std::span<const Tensor> feeds, std::span<Tensor> results) {
  // The host may write over old results, and reads the feeds that it compiles in.
  for (Tensor& result : results) {
    if (is_on_device(result)) result = Tensor();
  }
  if (std::ranges::count(compiled_by_value_, true) == 0) return run(feeds, results);
  std::vector<Tensor> readable(feeds.begin(), feeds.end());
  for (size_t i = 0; i < std::min(readable.size(), compiled_by_value_.size()); ++i) {
    if (compiled_by_value_[i]) readable[i] = on_host(readable[i]);
  }
  run(readable, results);
}

bool PlanCache::fits(const Plan& plan, std::span<const Tensor> feeds) const {
  for (size_t i = 0; i < feeds.size(); ++i) {
    const TensorInfo& expected = *plan.slots[i].info;
    if (feeds[i].dtype() != expected.dtype || feeds[i].shape() != expected.shape) return false;
    if (expected.value.has_value() && !constants_[i].has_value() && !identical(feeds[i], expected.value)) return false;
    const bool knows_items = expected.dtype == DType::variant && expected.element_shape.has_rank();
    if (knows_items && held_shape(feeds[i]) != expected.element_shape) return false;
  }
  return true;
}

size_t PlanCache::hash_of(std::span<const Tensor> feeds) const {
  size_t hash = 0;
  const auto mix = [&](size_t number) { hash = hash * 1'000'003 + number; };
  for (size_t i = 0; i < feeds.size(); ++i) {
    for (const int64_t dim : feeds[i].shape()) mix(dim);
    if (compiled_by_value_[i] && kPlain.contains(feeds[i].dtype())) {
      mix(std::hash<std::string_view>()({static_cast<const char*>(feeds[i].data()), feeds[i].byte_size()}));
    }
  }
  return hash;
}

std::unique_ptr<Executor> PlanCache::find_executor(std::span<const Tensor> feeds) {
  const size_t hash = hash_of(feeds);
  {
    const std::lock_guard guard(mutex_);
    for (Entry& entry : entries_) {
      if (entry.hash != hash || !fits(*entry.plan, feeds)) continue;
      if (entry.idle_executors.empty()) return std::make_unique<Executor>(entry.plan, environment_);
      std::unique_ptr<Executor> executor = std::move(entry.idle_executors.back());
      entry.idle_executors.pop_back();
      return executor;
    }
  }
  std::shared_ptr<const Plan> plan;
  try {
    plan = compile(feeds);
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::resource_exhausted, "not enough memory to compile the run");
  } catch (const std::logic_error& error) {
    fail(ErrorCode::internal, "the compiler failed ({}); the option disabled_passes may get round it", error.what());
  }
  remember({.hash = hash, .bytes = bytes_of(*plan), .plan = plan});
  return std::make_unique<Executor>(std::move(plan), environment_);
}

// Victims are drawn at random. Dropping the least recently used would miss every time on a cycle that is one too long.
void PlanCache::remember(Entry entry) {
  const size_t limit = caller_ == Caller::engine && source_.order.size() == 1 ? kMostBytesOfOneNode : kMostBytes;
  const std::lock_guard guard(mutex_);
  // The largest does not count: it may have folded the weights that all of them use.
  size_t total = entry.bytes, largest = entry.bytes;
  for (const Entry& old : entries_) {
    total += old.bytes;
    largest = std::max(largest, old.bytes);
  }
  while (total > largest + limit && !entries_.empty()) {
    std::swap(entries_[victims_() % entries_.size()], entries_.back());
    total -= entries_.back().bytes;
    entries_.pop_back();
  }
  entries_.push_back(std::move(entry));
}

std::shared_ptr<const Plan> PlanCache::compile(std::span<const Tensor> feeds) const {
  std::vector<TensorInfo> infos;
  for (size_t i = 0; i < feeds.size(); ++i) infos.push_back(describe_feed(i, feeds[i]));
  gpu::Backend* const gpu = environment_.gpu();
  const KernelTable& kernels = gpu != nullptr ? gpu->kernels() : environment_.kernels();
  Passes passes = environment_.passes;
  Probes probes = {.feeds = caller_ == Caller::user};
  if (const RunObserver* observer = environment_.observer.get()) {
    // A debugger must see each node by itself, and its inputs whole after it has run.
    passes.products = passes.fuse = passes.in_place = false;
    probes.wanted = [observer](const Node& node) { return observer->probes(node); };
  }
  Specialized program = specialize(source_, infos, kernels, environment_, passes, probes);
  if (gpu != nullptr) {
    gpu->distribute(program, source_, passes, /*is_function=*/caller_ == Caller::engine);
  } else {
    if (passes.products) fuse_products(program, kernels);
    if (passes.fuse) fuse(program, kernels);
    if (passes.products) fuse_products_into_updates(program, kernels);
  }
  const PlanOptions options = {
      .in_place = passes.in_place,
      .excludes_other_writers = writes_variables_ && caller_ == Caller::user,
      .runs_once = std::ranges::any_of(program.nodes, [](const Node* node) { return initializes_a_variable(*node); })};
  auto plan = std::make_shared<const Plan>(make_plan(std::move(program), kernels, environment_, options));
  if (environment_.dumps_plans) std::fputs(to_text(*plan).c_str(), stderr);
  return plan;
}

TensorInfo PlanCache::describe_feed(size_t index, const Tensor& feed) const {
  const auto guard = source_.graph->lock();
  const Output fed = source_.subgraph.feeds[index];
  at_node(*fed.node, [&] { check_feed(fed, feed, caller_ == Caller::user); });
  TensorInfo info = describe(constants_[index].has_value() ? constants_[index] : feed);
  const bool is_variable = info.element_dtype != DType::invalid;
  if (!is_variable) {
    info.element_dtype = fed.info().element_dtype;
    // A plan is for lists whose items have one shape, so that what reads them stays static.
    info.element_shape = info.dtype == DType::variant ? held_shape(feed) : fed.info().element_shape;
  }
  if (!constants_[index].has_value()) info.value = is_variable || compiled_by_value_[index] ? feed.clone() : Tensor();
  return info;
}

void PlanCache::park(std::unique_ptr<Executor> executor) {
  const std::lock_guard guard(mutex_);
  const auto entry = std::ranges::find(entries_, &executor->plan(), [](const Entry& each) { return each.plan.get(); });
  if (entry != entries_.end()) entry->idle_executors.push_back(std::move(executor));
}

}  // namespace engine::internal
