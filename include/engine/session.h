// Running graphs.
#pragma once

#include <array>
#include <chrono>
#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "engine/graph.h"

namespace engine {

namespace internal {
class CallableState;
class SessionState;
}  // namespace internal

struct Profile;

/// A Value or an Operation, or the name of one in the session's graph.
template <class Handle>
class OrName {
 public:
  template <std::convertible_to<Handle> T>
  OrName(const T& handle) : handle_(handle) {}
  OrName(std::string name) : name_(std::move(name)) {}
  OrName(const char* name) : name_(name) {}

 private:
  friend class internal::CallableState;
  Handle handle_;
  std::string name_;
};

/// A list of those, written in braces or given as a std::vector.
template <class Handle>
class ListOf : public std::vector<OrName<Handle>> {
 public:
  ListOf() = default;
  ListOf(std::initializer_list<OrName<Handle>> items) : std::vector<OrName<Handle>>(items) {}
  template <class T>
  ListOf(const std::vector<T>& items) : std::vector<OrName<Handle>>(items.begin(), items.end()) {}
};

/// The data for one value in one run. Any value can be fed, not only a placeholder.
struct Feed {
  OrName<Value> value;
  Tensor tensor;
};

/// The tensors that a run fetched, in the order asked for. They belong to the caller.
class Results {
 public:
  size_t size() const { return tensors_ ? tensors_->size() : 0; }
  Tensor operator[](size_t index) const;
  const Tensor* begin() const { return tensors_ ? tensors_->data() : nullptr; }
  const Tensor* end() const { return begin() + size(); }

 private:
  friend class internal::CallableState;
  std::shared_ptr<const std::vector<Tensor>> tensors_;
};

/// What a Callable takes, gives and runs.
struct CallableSpec {
  ListOf<Value> feeds = {};
  ListOf<Value> fetches = {};
  /// Operations to run for their effects.
  ListOf<Operation> targets = {};
};

/// What ends a run early, with an Error. Both are checked on each iteration of a loop, and between kernels until the
/// run first writes a variable, so a training step without loops is applied whole or not at all.
struct RunOptions {
  /// Such as `250ms`. The error's code is `deadline_exceeded`.
  std::optional<std::chrono::duration<double>> timeout = {};
  /// From a std::stop_source, with which any thread can cancel the run. The error's code is `cancelled`.
  std::stop_token stop_token = {};
};

/// What one run takes, gives and runs.
struct RunSpec {
  std::vector<Feed> feeds = {};
  ListOf<Value> fetches = {};
  ListOf<Operation> targets = {};
  RunOptions options = {};
};

/// A compiled step. It keeps its session's variables alive, and several threads may call it at once. When shapes are
/// static and earlier results have been dropped, a call makes no heap allocation.
class Callable {
 public:
  Callable() = default;

  /// Runs with one tensor per feed.
  Results run(std::span<const Tensor> feeds, const RunOptions& options = {}) const;

  /// The same, for an element of a dataset.
  Results operator()(const std::vector<Tensor>& feeds) const { return run(feeds); }
  /// The same, for Tensors, scalars, and vectors or spans, which are read in place.
  template <class... Feeds>
  Results operator()(const Feeds&... feeds) const {
    return run(std::array<Tensor, sizeof...(Feeds)>{view(feeds)...});
  }

 private:
  friend class Session;

  template <class T>
  static Tensor view(const T& feed) {
    if constexpr (std::same_as<T, Tensor>) {
      return Tensor::wrap(feed.dtype(), feed.shape(), feed.data());
    } else if constexpr (Element<T>) {
      return Tensor::wrap(&feed, Shape());
    } else if constexpr (requires { Tensor::wrap(std::data(feed), Shape()); }) {
      return Tensor::wrap(std::data(feed), Shape{static_cast<int64_t>(std::size(feed))});
    } else {
      return Tensor(feed);
    }
  }

  std::shared_ptr<internal::CallableState> state_;
};

/// A callback that runs after an operation, on the thread of the run. What it throws ends the run.
struct Breakpoint {
  /// Left empty, it stands for every operation.
  Operation operation = {};
  /// The tensors are valid during the call, and `owned()` keeps one. A variable's handle shows as its value.
  std::function<void(const Operation&, std::span<const Tensor> inputs, std::span<const Tensor> outputs)> callback = {};
};

/// The options of `Session` and `with_options`.
struct SessionOptions {
  /// The most threads that one kernel uses, the caller's included. 0 means as many as the process may use.
  int threads = 0;
  /// "cpu", "gpu" or "gpu:N". A device that is not there is an error, never a silent fallback.
  std::string device = "cpu";
  /// What a GPU may round the operands of float32 products to: "float32", "tf32", "float16" or "bfloat16".
  std::string gpu_precision = "float32";
  /// "baseline", "avx2" or "avx512". Empty means the best that the processor has.
  std::string instruction_set = {};
  /// Optimizations to leave out: those that docs/performance.md lists, such as "fuse", or "all".
  std::vector<std::string> disabled_passes = {};
  /// Writes the steps of each plan to standard error when it is compiled.
  bool dump_plans = false;
  /// Writes each node's device to standard error when it is first compiled.
  bool log_device_placement = false;

  // The rest are for debugging, and slow every run down.

  /// Fails a run at the first node that produces NaN or an infinity, giving the ranges of its inputs.
  bool check_numerics = false;
  /// After a run, writes to standard error each `print` that nothing has reached yet, once, with the reason.
  bool report_unreached_prints = false;
  /// Times each node, for Session::take_profile.
  bool profile = false;
  std::vector<Breakpoint> breakpoints = {};
};

/// The values of a graph's variables, and the plans that run it. Copies share both. All methods are thread-safe, and
/// a session still works after any error.
class Session {
 public:
  /// A session on the default graph.
  explicit Session(const SessionOptions& options = {});
  explicit Session(const Graph& graph, const SessionOptions& options = {});

  /// The graph that it runs.
  Graph graph() const;

  /// Computes one value. Only the nodes that it needs run, each once.
  Tensor run(const Value& fetch, const std::vector<Feed>& feeds = {}) const;
  /// Runs one operation for its effects.
  void run(const Operation& target, const std::vector<Feed>& feeds = {}) const;
  /// Computes several values and runs several operations in one pass.
  Results run(const RunSpec& spec) const;

  /// Resolves a run once, for calling many times.
  Callable compile(const CallableSpec& spec) const;

  /// A session with the same graph and variables, and other options: to profile or check one step of a long training.
  Session with_options(const SessionOptions& options) const;
  /// The time of each node since the last call. It needs the option `profile`, and engine/debug.h.
  Profile take_profile() const;

 private:
  friend class internal::SessionState;
  std::shared_ptr<internal::SessionState> state_;
};

/// The names of the devices that sessions can use, such as "/device:CPU:0".
std::vector<std::string> list_local_devices();
/// The instruction sets that both this build and this processor support, best last.
std::vector<std::string> list_instruction_sets();

}  // namespace engine
