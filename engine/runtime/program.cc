// The cache of plans and frames.
#include "engine/runtime/program.h"

#include <algorithm>
#include <cstdio>

#include "engine/compiler/fuse.h"
#include "engine/compiler/plan_text.h"
#include "engine/compiler/products.h"
#include "engine/compiler/substitute.h"
#include "engine/core/device_tensor.h"
#include "engine/gpu/backend.h"
#include "engine/graph/graph_data.h"
#include "engine/ops/control/containers.h"

namespace engine::internal {
namespace {

constexpr size_t kMostPlans = 64, kMostIdleFrames = 64;

void check_feed(Output fed, const Tensor& feed, bool check_shape) {
  const TensorInfo& declared = fed.info();
  const std::string name = fed.node->source().name + text(":{}", fed.index);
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

Program::Program(Source source, Environment& environment, Caller caller, std::span<const Tensor> constants)
    : source_(std::move(source)), environment_(environment), caller_(caller) {
  const std::vector<Output>& feeds = source_.subgraph.feeds;
  for (const Tensor& constant : constants) constants_.push_back(constant.owned());
  constants_.resize(feeds.size());
  compiled_by_value_.resize(feeds.size());
  for (const Node* node : source_.order) writes_variables_ |= node->effect == Effect::writes_variables;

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

Program::~Program() { delete last_frame_.load(); }

void Program::run(std::span<const Tensor> feeds, std::span<Tensor> results) {
  if (feeds.size() != constants_.size()) fail_for_count(source_.subgraph.feeds, feeds.size());
  require(results.size() == source_.subgraph.fetches.size(), "a function of {} results was asked for {}",
          source_.subgraph.fetches.size(), results.size());
  std::unique_ptr<Frame> frame(last_frame_.exchange(nullptr, std::memory_order_acquire));
  if (!frame || !fits(frame->plan(), feeds)) {
    Tensor arena = frame ? frame->release_arena() : Tensor();
    if (frame) park(std::move(frame));
    frame = find_frame(feeds);
    if (!arena.has_value() && !frame->has_arena()) arena = take_idle_arena();
    frame->ensure_arena(std::move(arena));
  }
  frame->run(feeds, results, caller_ == Caller::engine);
  frame.reset(last_frame_.exchange(frame.release(), std::memory_order_acq_rel));
  if (frame) park(std::move(frame));
}

void Program::run_beside_gpu(std::span<const Tensor> feeds, std::span<Tensor> results) {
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

bool Program::fits(const Plan& plan, std::span<const Tensor> feeds) const {
  for (size_t i = 0; i < feeds.size(); ++i) {
    const TensorInfo& expected = *plan.slots[i].info;
    if (feeds[i].dtype() != expected.dtype || feeds[i].shape() != expected.shape) return false;
    if (expected.value.has_value() && !constants_[i].has_value() && !identical(feeds[i], expected.value)) return false;
    const bool knows_items = expected.dtype == DType::variant && expected.element_shape.has_rank();
    if (knows_items && held_shape(feeds[i]) != expected.element_shape) return false;
  }
  return true;
}

std::unique_ptr<Frame> Program::find_frame(std::span<const Tensor> feeds) {
  std::shared_ptr<const Plan> plan;
  {
    const std::lock_guard guard(mutex_);
    for (auto idle = idle_frames_.begin(); idle != idle_frames_.end(); ++idle) {
      if (!fits((*idle)->plan(), feeds)) continue;
      std::unique_ptr<Frame> frame = std::move(*idle);
      idle_frames_.erase(idle);
      return frame;
    }
    const auto known = std::find_if(plans_.begin(), plans_.end(), [&](const auto& old) { return fits(*old, feeds); });
    if (known != plans_.end()) {
      plan = *known;
      plans_.splice(plans_.begin(), plans_, known);
    }
  }
  if (!plan) {
    try {
      plan = compile(feeds);
    } catch (const std::bad_alloc&) {
      fail(ErrorCode::resource_exhausted, "not enough memory to compile the run");
    } catch (const std::logic_error& error) {
      fail(ErrorCode::internal, "the compiler failed ({}); the option disabled_passes may get round it", error.what());
    }
    const std::lock_guard guard(mutex_);
    plans_.push_front(plan);
    if (plans_.size() > kMostPlans) plans_.pop_back();
  }
  return std::make_unique<Frame>(std::move(plan), environment_);
}

std::shared_ptr<const Plan> Program::compile(std::span<const Tensor> feeds) const {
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
  const PlanOptions options = {.in_place = passes.in_place,
                               .excludes_other_writers = writes_variables_ && caller_ == Caller::user};
  auto plan = std::make_shared<const Plan>(make_plan(std::move(program), kernels, environment_, options));
  if (environment_.dumps_plans) std::fputs(to_text(*plan).c_str(), stderr);
  return plan;
}

TensorInfo Program::describe_feed(size_t index, const Tensor& feed) const {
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

// With this there are never more arenas than there have been runs at once.
Tensor Program::take_idle_arena() {
  const std::lock_guard guard(mutex_);
  const auto holder = std::ranges::find_if(idle_frames_, &Frame::has_arena);
  return holder != idle_frames_.end() ? (*holder)->release_arena() : Tensor();
}

void Program::park(std::unique_ptr<Frame> frame) {
  const std::lock_guard guard(mutex_);
  idle_frames_.push_front(std::move(frame));
  if (idle_frames_.size() > kMostIdleFrames) idle_frames_.pop_back();
}

}  // namespace engine::internal
