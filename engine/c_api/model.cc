// The C interface to models and their runs.
#include "engine/io/model.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <mutex>

#include "engine/c_api/status.h"
#include "engine/core/types.h"

namespace engine::internal {
namespace {

using Names = std::vector<std::string>;

struct Loaded {
  Model model;
  Session session;
  RunOptions limits;
};

Names names_in(const char* const* list) {
  Names names;
  for (; list != nullptr && *list != nullptr; ++list) names.emplace_back(*list);
  return names;
}

template <class Number>
Number number_in(const std::string& name, const std::string& value, std::string_view kind) {
  Number number = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
  require(error == std::errc() && *end == '\0', "the option '{}' takes {}, not '{}'", name, kind, value);
  return number;
}

void set_option(const std::string& name, const std::string& value, ModelOptions& model, SessionOptions& session,
                RunOptions& limits) {
  if (name == "checkpoint") {
    model.checkpoint = value;
  } else if (name == "partial_checkpoint") {
    require(value == "true" || value == "false", "the option '{}' takes true or false, not '{}'", name, value);
    model.partial_checkpoint = value == "true";
  } else if (name == "signature") {
    model.signature = value;
  } else if (name == "tag") {
    model.tags.push_back(value);
  } else if (name == "device") {
    session.device = value;
  } else if (name == "threads") {
    session.threads = number_in<int>(name, value, "a whole number");
  } else if (name == "timeout") {
    limits.timeout.emplace(number_in<double>(name, value, "a number of seconds"));
  } else {
    fail(
        "there is no option '{}'; there are checkpoint, partial_checkpoint, signature, tag, device, threads and "
        "timeout",
        name);
  }
}

std::shared_ptr<const Loaded> load(const char* path, const Names& options) {
  if (options.size() % 2 != 0) fail("the option '{}' has no value", options.back());
  ModelOptions model_options{.path = path};
  SessionOptions session_options;
  RunOptions limits;
  for (size_t i = 0; i < options.size(); i += 2)
    set_option(options[i], options[i + 1], model_options, session_options, limits);
  const Model model(model_options);
  const Session session(model.graph(), session_options);
  model.restore(session, limits);
  return std::make_shared<Loaded>(Loaded{model, session, limits});
}

bool has_c_form(DType dtype) { return kPlain.contains(dtype) || dtype == DType::string; }

struct Result {
  Tensor tensor;
  std::vector<engine_string> strings;
};

// Nothing is allocated or read before the sizes agree. No run writes over a tensor that is held, so one of `results`
// that comes back, as a decoder's cache does for every token, is as good as a copy.
Tensor copy_of(const engine_tensor& view, std::span<const Result> results) {
  const auto dtype = static_cast<DType>(view.dtype);
  require(has_c_form(dtype), "{} is not an engine_dtype", view.dtype);
  require(view.rank >= 0 && view.rank <= Shape::kMaxRank, "a rank is from 0 to {}, not {}", Shape::kMaxRank, view.rank);
  const std::span<const int64_t> dims(view.rank > 0 ? given(view.shape, "shape") : nullptr, view.rank);
  require(std::ranges::all_of(dims, [](int64_t dim) { return dim >= 0; }), "the shape {} has a negative dimension",
          list_text(dims));
  const Shape shape(dims);
  const size_t element = dtype == DType::string ? sizeof(engine_string) : size_of(dtype);
  const size_t count = shape.num_elements();
  require(view.byte_size % element == 0 && view.byte_size / element == count,
          "a {} tensor of shape {} has {} elements of {} bytes, but byte_size is {}", dtype, shape, count, element,
          view.byte_size);
  for (const auto& [result, strings] : results) {
    if (result.data() == view.data && result.dtype() == dtype && result.size() == shape.num_elements())
      return result.reshaped(shape);
  }
  Tensor tensor = Tensor::uninitialized(dtype, shape);
  if (count == 0) return tensor;
  const void* data = given(view.data, "data");
  if (dtype == DType::string) {
    std::ranges::transform(
        std::span(static_cast<const engine_string*>(data), count), tensor.values<std::string>().begin(),
        [](engine_string bytes) { return bytes.size == 0 ? "" : std::string(given(bytes.data, "data"), bytes.size); });
  } else if (dtype == boolean) {
    std::copy_n(static_cast<const uint8_t*>(data), count, tensor.values<bool>().begin());  // Any other byte is true.
  } else {
    std::memcpy(tensor.data(), data, view.byte_size);
  }
  return tensor;
}

class Call {
 public:
  explicit Call(std::shared_ptr<const Loaded> loaded) : loaded_(std::move(loaded)) {}

  void feed(const std::string& name, const engine_tensor* view) {
    const Value value = loaded_->model.input(name);
    const auto known = std::ranges::find(fed_, value);
    const auto index = known - fed_.begin();
    if (view == nullptr) {
      if (known == fed_.end()) return;
      fed_.erase(known);
      feeds_.erase(feeds_.begin() + index);
    } else if (known != fed_.end()) {
      feeds_[index] = copy_of(*view, results_);
      return;
    } else {
      feeds_.push_back(copy_of(*view, results_));
      fed_.push_back(value);
    }
    step_.reset();
  }

  void run(Names fetches, Names targets) {
    const std::stop_token stop = fresh_stop_token();
    results_.clear();
    if (!step_ || fetches != fetches_ || targets != targets_) {
      step_ = compile(fetches, targets);
      fetches_ = std::move(fetches);
      targets_ = std::move(targets);
    }
    for (const Tensor& tensor : step_->run(feeds_, {.timeout = loaded_->limits.timeout, .stop_token = stop})) {
      Result& result = results_.emplace_back(Result{tensor});
      if (tensor.dtype() != DType::string) continue;
      for (const std::string& bytes : tensor.values<std::string>())
        result.strings.push_back({bytes.data(), bytes.size()});
    }
  }

  void cancel() {
    const std::lock_guard guard(stop_mutex_);
    stop_.request_stop();
  }

  engine_tensor fetch(std::string_view name) const {
    const size_t index = std::ranges::find(fetches_, name) - fetches_.begin();
    if (index >= results_.size()) fail(ErrorCode::not_found, "the latest run did not fetch '{}'", name);
    const auto& [tensor, strings] = results_[index];
    if (!has_c_form(tensor.dtype()))
      fail(ErrorCode::unimplemented, "'{}' is a {}, which C cannot read", name, tensor.dtype());
    const bool is_text = tensor.dtype() == DType::string;
    return {.dtype = static_cast<engine_dtype>(tensor.dtype()),
            .rank = tensor.rank(),
            .shape = tensor.shape().begin(),
            .data = is_text ? strings.data() : tensor.data(),
            .byte_size = is_text ? strings.size() * sizeof(engine_string) : tensor.byte_size()};
  }

 private:
  Callable compile(const Names& fetches, const Names& targets) const {
    CallableSpec spec{.feeds = fed_};
    for (const std::string& name : fetches) spec.fetches.emplace_back(loaded_->model.output(name));
    for (const std::string& name : targets) spec.targets.emplace_back(loaded_->model.operation(name));
    return loaded_->session.compile(spec);
  }

  // A cancellation that came too late for the last run is not meant for this one.
  std::stop_token fresh_stop_token() {
    const std::lock_guard guard(stop_mutex_);
    if (stop_.stop_requested()) stop_ = std::stop_source();
    return stop_.get_token();
  }

  const std::shared_ptr<const Loaded> loaded_;
  std::mutex stop_mutex_;  // Against replacing `stop_` while another thread cancels.
  std::stop_source stop_;
  std::vector<Value> fed_;
  std::vector<Tensor> feeds_;
  // The latest step, and what it was compiled for.
  std::optional<Callable> step_;
  Names fetches_, targets_;
  std::vector<Result> results_;
};

}  // namespace
}  // namespace engine::internal

using namespace engine::internal;

// NOLINTBEGIN(readability-identifier-naming)
struct engine_model {
  std::shared_ptr<const Loaded> loaded;
};

struct engine_call : Call {
  using Call::Call;
};
// NOLINTEND(readability-identifier-naming)

engine_status engine_model_load(const char* path, const char* const* options, engine_model** model) {
  return with_status([&] {
    *given(model, "model") = nullptr;
    *model = new engine_model{load(given(path, "path"), names_in(options))};
  });
}

void engine_model_free(engine_model* model) { delete model; }

engine_status engine_call_new(const engine_model* model, engine_call** call) {
  return with_status([&] {
    *given(call, "call") = nullptr;
    *call = new engine_call(given(model, "model")->loaded);
  });
}

engine_status engine_call_feed(engine_call* call, const char* name, const engine_tensor* tensor) {
  return with_status([&] { given(call, "call")->feed(given(name, "name"), tensor); });
}

engine_status engine_call_run(engine_call* call, const char* const* fetches, const char* const* targets) {
  return with_status([&] { given(call, "call")->run(names_in(fetches), names_in(targets)); });
}

void engine_call_cancel(engine_call* call) {
  if (call != nullptr) call->cancel();
}

engine_status engine_call_fetch(const engine_call* call, const char* name, engine_tensor* tensor) {
  return with_status([&] { *given(tensor, "tensor") = given(call, "call")->fetch(given(name, "name")); });
}

void engine_call_free(engine_call* call) { delete call; }
