// What all layers do: keep a name scope, and make each weight once.
#include <algorithm>
#include <mutex>
#include <utility>

#include "engine/graph/graph_data.h"
#include "engine/graph/operand_types.h"
#include "engine/inputs.h"
#include "engine/layers.h"
#include "engine/ops/enclosing_graph.h"
#include "engine/ops/state/eager_variables.h"

namespace engine {

struct internal::LayerState {
  std::mutex mutex;
  std::string name;  // As asked for, until the first call claims a scope.
  bool has_scope = false;
  std::vector<std::pair<std::string, Variable>> own;
  std::vector<Variable> all;
};

namespace layers {

using namespace internal;

namespace {

// The layers that this thread is inside, outermost first.
thread_local std::vector<LayerState*> callers;

struct Calling {
  explicit Calling(LayerState& state) { callers.push_back(&state); }
  Calling(const Calling&) = delete;
  Calling& operator=(const Calling&) = delete;
  ~Calling() { callers.pop_back(); }
};

void note_use(const Variable& variable) {
  for (LayerState* layer : callers) {
    const std::lock_guard guard(layer->mutex);
    if (std::find(layer->all.begin(), layer->all.end(), variable) == layer->all.end()) layer->all.push_back(variable);
  }
}

std::string claim_scope(LayerState& state, const Value& input) {
  const std::lock_guard guard(state.mutex);
  if (!state.has_scope) {
    const Scope scope = scope_of(input, state.name);
    const std::string& prefix = build_context().name_prefix;
    state.name = prefix.substr(0, prefix.size() - 1);
    // The same "_1" as in a graph, so that one checkpoint serves both.
    if (build_context().eager) state.name = free_eager_name(state.name);
    state.has_scope = true;
  }
  return state.name + '/';
}

Variable make_weight(std::string_view name, const Shape& shape, DType dtype, const Initializer& initializer,
                     bool trainable) {
  require(shape.is_fully_defined(), "the weight '{}' needs a fully known shape, not {}", name, shape);
  require(static_cast<bool>(initializer), "the weight '{}' has no initializer", name);
  BuildContext unconditional = build_context();
  unconditional.control_inputs.clear();
  // A layer may be first called in a branch or a loop, but its weights live outside.
  if (!unconditional.eager) unconditional.graph = Access::data(outermost_graph()).shared_from_this();
  const Scope scope = enter(std::move(unconditional));
  const Value initial = [&] {
    const Scope inside = name_scope(text("{}/Initializer", name));
    return initializer(shape, dtype);
  }();
  require(initial.dtype() == dtype && initial.shape() == shape, "the initializer of '{}' gave {} {}, not {} {}", name,
          initial.dtype(), initial.shape(), dtype, shape);
  return variable(initial, name, {.trainable = trainable});
}

}  // namespace

Layer::Layer(std::string_view default_name, std::string_view name) : state_(std::make_shared<LayerState>()) {
  state_->name = name.empty() ? default_name : name;
  require(!state_->name.empty(), "a layer needs a name");
}

Value Layer::operator()(const Operand& input, Mode mode) const {
  const Value value = convert_to_tensor(input);
  Value output;
  in_scope(value, [&] { output = call(value, mode); });
  // Only the first call's result takes the layer's name, since "name_1" may be another layer's.
  const GraphData* graph = Access::output(output).node->graph;
  if (graph != nullptr && graph->find(name()) == nullptr) output = identity(output, name() + '/');
  return output;
}

void Layer::in_scope(const Value& input, const std::function<void()>& build) const {
  const Scope scope = scope_of(input, claim_scope(*state_, input));
  const Calling calling(*state_);
  at_call_site([&] {
    try {
      build();
    } catch (const Error& error) {
      // An error with a site has named its node, or an inner layer, already.
      if (!error.site().op.empty() || error.cause().starts_with("layer '")) throw;
      throw Error(error.code(), text("layer '{}': {}", name(), error.cause()), error.site());
    }
  });
}

Variable Layer::weight(std::string_view name, const Shape& shape, DType dtype, const Initializer& initializer,
                       bool trainable) const {
  require(!callers.empty() && callers.back() == state_.get(), "weight() works only inside call() or in_scope()");
  std::unique_lock guard(state_->mutex);
  auto& own = state_->own;
  const auto known = std::find_if(own.begin(), own.end(), [&](const auto& entry) { return entry.first == name; });
  Variable found = known != own.end()
                       ? known->second
                       : own.emplace_back(name, make_weight(name, shape, dtype, initializer, trainable)).second;
  guard.unlock();
  require(found.dtype() == dtype && found.shape() == shape, "its first input made '{}' {} {}, but this one needs {} {}",
          name, found.dtype(), found.shape(), dtype, shape);
  note_use(found);
  return found;
}

std::string Layer::name() const {
  const std::lock_guard guard(state_->mutex);
  return state_->name;
}

std::vector<Variable> Layer::variables() const {
  const std::lock_guard guard(state_->mutex);
  return state_->all;
}

std::vector<Variable> Layer::trainable_variables() const {
  std::vector<Variable> trainable = variables();
  std::erase_if(trainable, [](const Variable& variable) { return !variable.trainable(); });
  return trainable;
}

Sequential::Sequential(std::vector<std::function<Value(const Value&, Mode)>> layers, std::string_view name)
    : Layer("sequential", name), layers_(std::move(layers)) {}

Value Sequential::call(const Value& input, Mode mode) const {
  Value value = input;
  for (const auto& layer : layers_) value = layer(value, mode);
  return value;
}

Lambda::Lambda(Function function, std::string_view name) : Layer("lambda", name), function_(std::move(function)) {}

Value Lambda::call(const Value& input, Mode /*mode*/) const { return function_(input); }

}  // namespace layers
}  // namespace engine
