// Running graph ops on each element, in a session of their own.
#include <atomic>
#include <mutex>

#include "engine/core/fork.h"
#include "engine/data/stage.h"
#include "engine/device/random_state.h"
#include "engine/inputs.h"
#include "engine/runtime/session_state.h"

namespace engine {
namespace internal::pipeline {
namespace {

using Builder = std::function<std::vector<Value>(const std::vector<Value>&)>;

class GraphFunction {
 public:
  explicit GraphFunction(const Builder& build) : build_(build) {}

  Tensors run(const Tensors& element, uint64_t seed) {
    const std::lock_guard guard(mutex_);
    if (!step_) compile_for(element);
    seed_ = seed;
    for (const Stream& stream : streams_) restart(stream);
    const Results results = step_->run(element);
    return {results.begin(), results.end()};
  }

  const ProcessMark process;

 private:
  struct Stream {
    std::shared_ptr<RandomState> state;
    uint64_t key;
  };

  // Random ops draw from a place that the element decides, not from where the last run left them, so skipping,
  // prefetching and resuming change nothing.
  void restart(const Stream& stream) const { stream.state->restore_state(std::vector<uint64_t>{stream.key, 0, seed_}); }

  void compile_for(const Tensors& element) {
    const Graph graph;
    const Scope scope = graph.as_default();
    const Scope on_cpu = device("");  // The scope of whoever asks for the first element is not meant for this graph.
    std::vector<Value> inputs;
    for (const Tensor& tensor : element) {
      inputs.push_back(placeholder(tensor.dtype(), Shape::unknown(tensor.rank()), "element"));
    }
    const std::vector<Value> outputs = build_(inputs);
    // The other cores are the training step's.
    const Session session(graph, {.threads = 1});
    SessionState::of(session).environment().on_new_state = [this](std::string_view key, const ObjectPointer& object) {
      if (const auto state = std::dynamic_pointer_cast<RandomState>(object))
        restart(streams_.emplace_back(Stream{state, hash_of(key)}));
    };
    step_ = session.compile({.feeds = inputs, .fetches = outputs});
  }

  const Builder& build_;
  std::mutex mutex_;
  std::optional<Callable> step_;
  std::vector<Stream> streams_;
  uint64_t seed_ = 0;
};

// A forked child may find the function locked and half run by a prefetching thread, so it builds its own.
class FunctionOfProcess {
 public:
  explicit FunctionOfProcess(Builder build) : build_(std::move(build)), function_(new GraphFunction(build_)) {}
  ~FunctionOfProcess() {
    if (!function_.load()->process.has_forked()) delete function_.load();
  }

  GraphFunction& get() {
    if (GraphFunction* inherited = function_; inherited->process.has_forked()) {
      auto* const own = new GraphFunction(build_);
      if (!function_.compare_exchange_strong(inherited, own)) delete own;
    }
    return *function_;
  }

 private:
  const Builder build_;
  std::atomic<GraphFunction*> function_;
};

}  // namespace
}  // namespace internal::pipeline

data::Dataset data::Dataset::map_graph(std::function<std::vector<Value>(const std::vector<Value>&)> build,
                                       const MapOptions& options) const {
  internal::require(build != nullptr, "map_graph needs a function");
  const auto function = std::make_shared<internal::pipeline::FunctionOfProcess>(std::move(build));
  return map([function](const Tensors& element, uint64_t seed) { return function->get().run(element, seed); }, options);
}

}  // namespace engine
