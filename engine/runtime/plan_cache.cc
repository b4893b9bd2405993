// The cache of plans and executors.
#include "engine/runtime/plan_cache.h"

#include <algorithm>
#include <utility>

#include "engine/compiler/folded_constants.h"
#include "engine/compiler/optimize.h"
#include "engine/compiler/substitute.h"
#include "engine/core/device_tensor.h"
#include "engine/graph/graph_data.h"
#include "engine/graph/nested_nodes.h"
#include "engine/graph/tensor_names.h"
#include "engine/graph/traits.h"
#include "engine/ops/control/containers.h"

namespace engine::internal {
namespace {

// The plans of a run or a function; those of one node on the dynamic path, of which a graph may have thousands; and all
// those of the session's dynamic path, beyond a few for each node or region.
constexpr size_t kMostBytes = size_t{128} << 20, kMostBytesOfOneNode = size_t{1} << 20,
                 kMostNestedBytes = kMostBytes / 2;
// Past this, a plan is kept only when its shapes come again. Many never do, such as the lengths of sentences.
constexpr size_t kBytesOnTrust = size_t{8} << 20, kMostUnkept = 4096;
constexpr size_t kFewPlans = 3, kMostOpenPlans = 16;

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
  if (declared.dtype == feed.dtype() && feed.has_value() && declared.shape.is_compatible_with(feed.shape())) return;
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

template <class Work>
auto compiling(const Work& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::resource_exhausted, "not enough memory to compile the run");
  } catch (const std::logic_error& error) {
    fail(ErrorCode::internal, "the compiler failed ({}); the option disabled_passes may get round it", error.what());
  }
}

}  // namespace

struct PlanCache::OpenRun {
  std::unique_ptr<Executor> executor;
  std::shared_ptr<const Optimized> optimized;
};

struct PlanCache::NestedBytes : Object {
  std::atomic<size_t> total = 0;
};

PlanCache::PlanCache(Source source, Environment& environment, Caller caller, std::span<const Tensor> constants)
    : source_(std::move(source)),
      environment_(environment),
      caller_(caller),
      compilation_(source_, environment, /*is_function=*/caller == Caller::engine) {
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

PlanCache::~PlanCache() {
  delete last_executor_.load();
  if (!source_.is_compiled()) return;
  for (const Entry& entry : entries_) nested_bytes_->total -= entry.bytes;
}

void PlanCache::run(std::span<const Tensor> feeds, std::span<Tensor> results) {
  if (feeds.size() != constants_.size()) fail_for_count(source_.subgraph.feeds, feeds.size());
  require(results.size() == source_.subgraph.fetches.size(), "a function of {} results was asked for {}",
          source_.subgraph.fetches.size(), results.size());
  std::unique_ptr<Executor> executor(last_executor_.exchange(nullptr, std::memory_order_acquire));
  if (!executor || !fits(executor->plan(), feeds)) {
    if (executor) park(std::move(executor));
    const size_t hash = hash_of(feeds);
    executor = find_executor(feeds, hash);
    if (!executor && run_open_plan(feeds, results, hash)) return;
    if (!executor) executor = compile(feeds, hash);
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

bool PlanCache::fits(const Plan& plan, std::span<const Tensor> feeds, bool exactly) const {
  for (size_t i = 0; i < feeds.size(); ++i) {
    const TensorInfo& expected = *plan.slots[i].info;
    if (feeds[i].dtype() != expected.dtype) return false;
    if (feeds[i].shape() != expected.shape && (exactly || !expected.shape.is_compatible_with(feeds[i].shape())))
      return false;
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

std::unique_ptr<Executor> PlanCache::take_executor(Entry& entry) {
  if (entry.idle_executors.empty()) return std::make_unique<Executor>(entry.plan, environment_);
  std::unique_ptr<Executor> executor = std::move(entry.idle_executors.back());
  entry.idle_executors.pop_back();
  return executor;
}

std::unique_ptr<Executor> PlanCache::find_executor(std::span<const Tensor> feeds, size_t hash) {
  const std::lock_guard guard(mutex_);
  for (Entry& entry : entries_) {
    if (entry.hash == hash && fits(*entry.plan, feeds)) return take_executor(entry);
  }
  return nullptr;
}

// An open plan allocates. So a few shapes have plans of their own, and so has any that comes twice in a row.
PlanCache::OpenRun PlanCache::find_open_executor(std::span<const Tensor> feeds, size_t hash) {
  std::shared_ptr<const Plan> latest;
  {
    const std::lock_guard guard(mutex_);
    if (std::exchange(last_hash_, hash) == hash || entries_.size() < kFewPlans) return {};
    for (OpenEntry& entry : open_entries_) {
      if (fits(*entry.plan, feeds, /*exactly=*/false) && entry.optimized->serves(feeds))
        return {take_executor(entry), entry.optimized};
    }
    latest = entries_.back().plan;
  }
  OpenEntry entry;
  std::tie(entry.plan, entry.optimized) =
      compiling([&] { return compilation_.open_plan(feeds, describe_feeds(feeds), *latest); });
  if (!entry.plan) return {};
  const std::lock_guard guard(mutex_);
  OpenEntry& place =
      open_entries_.size() < kMostOpenPlans ? open_entries_.emplace_back() : open_entries_[victims_() % kMostOpenPlans];
  place = std::move(entry);
  return {take_executor(place), place.optimized};
}

bool PlanCache::run_open_plan(std::span<const Tensor> feeds, std::span<Tensor> results, size_t hash) {
  auto [executor, optimized] = compilation_.may_open() ? find_open_executor(feeds, hash) : OpenRun();
  if (!executor) return false;
  std::vector<Tensor> all(results.size() + 1);
  std::ranges::swap_ranges(results, all);
  try {
    executor->run(feeds, all, caller_ == Caller::engine);
  } catch (const Error&) {
    return false;  // Nothing has changed, and a plan for these shapes will name the right node.
  }
  park(std::move(executor));
  if (!optimized->confirms(all.back())) return false;
  std::ranges::swap_ranges(results, all);
  return true;
}

std::unique_ptr<Executor> PlanCache::compile(std::span<const Tensor> feeds, size_t hash) {
  const bool takes_turns = writes_variables_ && caller_ == Caller::user;
  std::shared_ptr<const Plan> plan =
      compiling([&] { return compilation_.plan(feeds, describe_feeds(feeds), takes_turns); });
  remember({.hash = hash, .bytes = bytes_of(*plan), .plan = plan});
  return std::make_unique<Executor>(std::move(plan), environment_);
}

// Victims are drawn at random. Dropping the least recently used would miss every time on a cycle that is one too long.
void PlanCache::remember(Entry entry) {
  const bool is_nested = source_.is_compiled();
  const size_t limit = is_nested && source_.order.size() == 1 ? kMostBytesOfOneNode : kMostBytes;
  const ObjectPointer counter = environment_.state("nested plans", [] { return std::make_shared<NestedBytes>(); });
  const std::lock_guard guard(mutex_);
  nested_bytes_ = std::static_pointer_cast<NestedBytes>(counter);
  std::atomic<size_t>& nested = nested_bytes_->total;
  // The largest does not count: it may have folded the weights that all of them use.
  size_t total = entry.bytes, largest = entry.bytes;
  for (const Entry& old : entries_) {
    total += old.bytes;
    largest = std::max(largest, old.bytes);
  }
  if (entries_.size() >= kFewPlans && total + nested > largest + kBytesOnTrust && unkept_.erase(entry.hash) == 0) {
    if (unkept_.size() == kMostUnkept) unkept_.clear();
    unkept_.insert(entry.hash);
    return;
  }
  const auto is_full = [&] {
    if (!is_nested) return total + std::min(nested.load(), kMostNestedBytes) > largest + limit;
    return total > largest + limit || (nested > kMostNestedBytes && entries_.size() > kFewPlans);
  };
  while (!entries_.empty() && is_full()) {
    std::swap(entries_[victims_() % entries_.size()], entries_.back());
    total -= entries_.back().bytes;
    if (is_nested) nested -= entries_.back().bytes;
    entries_.pop_back();
  }
  if (is_nested) nested += entry.bytes;
  entries_.push_back(std::move(entry));
}

std::vector<TensorInfo> PlanCache::describe_feeds(std::span<const Tensor> feeds) const {
  const auto guard = source_.graph->lock();
  std::vector<TensorInfo> infos;
  infos.reserve(feeds.size());
  for (size_t i = 0; i < feeds.size(); ++i) {
    const Output fed = source_.subgraph.feeds[i];
    at_node(*fed.node, [&] { check_feed(fed, feeds[i], caller_ == Caller::user); });
    TensorInfo& info = infos.emplace_back(describe(constants_[i].has_value() ? constants_[i] : feeds[i]));
    const bool is_variable = info.element_dtype != DType::invalid;
    if (!is_variable) {
      info.element_dtype = fed.info().element_dtype;
      // A plan is for lists whose items have one shape, so that what reads them stays static.
      info.element_shape = info.dtype == DType::variant ? held_shape(feeds[i]) : fed.info().element_shape;
    }
    if (!constants_[i].has_value()) info.value = is_variable || compiled_by_value_[i] ? feeds[i].clone() : Tensor();
  }
  return infos;
}

void PlanCache::park(std::unique_ptr<Executor> executor) {
  const std::lock_guard guard(mutex_);
  const auto park_among = [&](auto& entries) {
    const auto entry = std::ranges::find(entries, &executor->plan(), [](const Entry& each) { return each.plan.get(); });
    if (entry != entries.end()) entry->idle_executors.push_back(std::move(executor));
  };
  park_among(open_entries_);
  if (executor) park_among(entries_);
}

}  // namespace engine::internal
