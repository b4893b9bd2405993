// What a converter can ask about its node.
#include "engine/io/onnx/converter.h"

#include <algorithm>

#include "engine/array.h"
#include "engine/graph/build.h"
#include "engine/graph/graph_data.h"
#include "engine/graph/infer.h"
#include "engine/graph/tensor_names.h"
#include "engine/graph/traits.h"
#include "engine/io/onnx/frame.h"

namespace engine::internal::onnx {
namespace {

using Kind = pb::AttributeProto;

// Computes a value that follows from constants. The graph itself folds only short lists of integers, but Resize's
// scales, for one, are floats that an exporter joins and casts.
class Evaluator {
 public:
  // With `takes_defaults`, an input that has a default counts as that.
  explicit Evaluator(bool takes_defaults) : takes_defaults_(takes_defaults) { graph_.folds_all_constants = true; }

  // Unset if it cannot be told.
  Tensor evaluate(Output value) {
    const Node& node = *value.node;
    if (value.info().value.has_value()) return value.info().value;
    if (--nodes_left_ < 0 || node.effect != Effect::none || node.inputs.empty()) return {};
    if (has_trait(node, Trait::placeholder)) return takes_defaults_ ? evaluate(node.inputs[0]) : Tensor();
    Node stand_ins, probe = node;
    for (Output& input : probe.inputs) {
      const Tensor data = evaluate(input);
      if (!data.has_value() || (data.size() > kMostElements && node.type != "Identity")) return {};
      stand_ins.outputs.push_back({.dtype = data.dtype(), .shape = data.shape(), .value = data});
      input = {&stand_ins, static_cast<int>(stand_ins.outputs.size() - 1)};
    }
    probe.graph = &graph_;
    infer(probe);
    return probe.outputs[value.index].value;
  }

 private:
  // Arithmetic on weights is the compiler's to fold.
  static constexpr int64_t kMostElements = 4096;
  const bool takes_defaults_;
  int nodes_left_ = 64;
  GraphData graph_;
};

// Marks the value, and whatever else would change it if it were fed.
void mark_fixed(Output value, int64_t first_id) {
  for (std::vector<Node*> pending = {value.node}; !pending.empty();) {
    Node& node = *pending.back();
    pending.pop_back();
    if (node.id < first_id || find_attr(node.attrs, kFixedMark) != nullptr) continue;
    set_attr(node.attrs, kFixedMark, true);
    // A feed must fit the shape that was known.
    if (node.type == "Shape" || node.type == "Size") continue;
    for (const Output& input : node.inputs) pending.push_back(input.node);
  }
}

void restrain(Origin* start, Role role) {
  for (std::vector<Origin*> pending = {start}; !pending.empty();) {
    Origin* origin = pending.back();
    pending.pop_back();
    if (origin == nullptr || origin->role >= role) continue;
    origin->role = role;
    pending.insert(pending.end(), origin->sources.begin(), origin->sources.end());
  }
}

std::optional<Tensor> data_of(NodeState& state, int index, bool takes_defaults) {
  const Binding& input = state.inputs[index];
  state.is_asked_for[index] = true;
  const Output value = Access::output(input.value);
  Tensor data = value.info().value;
  if (!data.has_value() && input.origin != nullptr) data = Evaluator(takes_defaults).evaluate(value);
  if (!data.has_value()) return std::nullopt;
  mark_fixed(value, state.frame.import.first_id);
  return data;
}

const pb::AttributeProto* optional_attr(NodeState& state, std::string_view name, Kind::Kind kind, bool is_optional) {
  const Attribute* attribute = state.attribute(name, kind);
  require(attribute != nullptr || is_optional, "the attribute '{}' is missing", name);
  return attribute == nullptr ? nullptr : attribute->proto;
}

template <class T, class List>
std::vector<T> list_of(const List& list) {
  return {list.begin(), list.end()};
}

}  // namespace

const Attribute* NodeState::attribute(std::string_view name, pb::AttributeProto::Kind kind) {
  const auto found = attributes.find(name);
  if (found == attributes.end()) return nullptr;
  const Kind::Kind given = found->second.proto->type();
  // The first files left the kind out.
  if (given != kind && given != Kind::UNDEFINED) {
    fail("the attribute '{}' is of the kind {}, but must be {}", name, Kind::Kind_Name(given), Kind::Kind_Name(kind));
  }
  found->second.is_read = true;
  return &found->second;
}

const std::string& NodeContext::op() const { return state_.proto.op_type(); }

int64_t NodeContext::opset() const {
  const std::string& domain = canonical_domain(state_.proto.domain());
  for (const pb::OperatorSet& set : state_.frame.opsets) {
    if (canonical_domain(set.domain()) == domain) return set.version();
  }
  require(!domain.empty() || state_.frame.opsets.empty(), "the model does not say which opset it uses");
  return 1;
}

int NodeContext::num_inputs() const { return state_.proto.input_size(); }

bool NodeContext::has_input(int index) const {
  return index >= 0 && index < num_inputs() && state_.inputs[index].value.has_value();
}

Value NodeContext::input(int index) const {
  require(has_input(index), "input {} is missing", index);
  state_.is_asked_for[index] = true;
  const Value& value = state_.inputs[index].value;
  if (value.shape().has_rank()) return value;
  // Only the rank is taken. Declared lengths go stale when a model is edited, and tools write [] for "unknown".
  const int rank = declared_info(state_.frame.declared_type(state_.proto.input(index))).shape.rank();
  return rank > 0 ? ensure_shape(value, Shape::unknown(rank)) : value;
}

std::vector<Value> NodeContext::inputs() const {
  std::vector<Value> values;
  for (int i = 0; i < std::max(num_inputs(), 1); ++i) values.push_back(input(i));
  return values;
}

int NodeContext::rank(int index) const {
  const int rank = input(index).shape().rank();
  if (rank >= 0) return rank;
  fail(ErrorCode::failed_precondition, "the rank of '{}' must be known; declare its shape in the model",
       state_.proto.input(index));
}

ElementType NodeContext::input_type(int index) const {
  const DType dtype = input(index).dtype();
  const ElementType narrow = state_.inputs[index].narrow_type;
  return narrow != ElementType::undefined ? narrow : element_type(dtype);
}

std::optional<Tensor> NodeContext::known(int index) const {
  return has_input(index) ? data_of(state_, index, /*takes_defaults=*/false) : std::nullopt;
}

std::optional<std::vector<int64_t>> NodeContext::known_integers(int index) const {
  const std::optional<Tensor> data = known(index);
  return data ? std::optional(data->to_vector<int64_t>()) : std::nullopt;
}

Tensor NodeContext::constant(int index) const {
  require(has_input(index), "input {} is missing", index);
  keep_constant(index);
  const std::optional<Tensor> data = data_of(state_, index, /*takes_defaults=*/true);
  if (!data) refuse("a computed input {}", index);
  return *data;
}

void NodeContext::not_trainable(int index) const {
  if (has_input(index)) restrain(state_.inputs[index].origin, Role::variable);
}

void NodeContext::keep_constant(int index) const {
  if (has_input(index)) restrain(state_.inputs[index].origin, Role::constant);
}

bool NodeContext::has_attr(std::string_view name) const { return state_.attributes.contains(name); }

int64_t NodeContext::integer(std::string_view name, std::optional<int64_t> fallback) const {
  const auto* given = optional_attr(state_, name, Kind::INT, fallback.has_value());
  return given != nullptr ? given->i() : *fallback;
}

float NodeContext::real(std::string_view name, std::optional<float> fallback) const {
  const auto* given = optional_attr(state_, name, Kind::FLOAT, fallback.has_value());
  return given != nullptr ? given->f() : *fallback;
}

std::string NodeContext::string(std::string_view name, std::optional<std::string_view> fallback) const {
  const auto* given = optional_attr(state_, name, Kind::STRING, fallback.has_value());
  return given != nullptr ? given->s() : std::string(*fallback);
}

std::string NodeContext::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  std::string given = string(name, *choices.begin());
  if (std::ranges::find(choices, given) == choices.end()) refuse("the {} '{}'", name, given);
  return given;
}

std::vector<int64_t> NodeContext::integers(std::string_view name, std::vector<int64_t> fallback) const {
  const auto* given = optional_attr(state_, name, Kind::INTS, true);
  return given != nullptr ? list_of<int64_t>(given->ints()) : std::move(fallback);
}

std::vector<float> NodeContext::reals(std::string_view name, std::vector<float> fallback) const {
  const auto* given = optional_attr(state_, name, Kind::FLOATS, true);
  return given != nullptr ? list_of<float>(given->floats()) : std::move(fallback);
}

std::vector<std::string> NodeContext::strings(std::string_view name, std::vector<std::string> fallback) const {
  const auto* given = optional_attr(state_, name, Kind::STRINGS, true);
  return given != nullptr ? list_of<std::string>(given->strings()) : std::move(fallback);
}

Tensor NodeContext::tensor(std::string_view name) const {
  return state_.frame.import.tensors.get(optional_attr(state_, name, Kind::TENSOR, false)->t());
}

DType NodeContext::dtype(std::string_view name, DType fallback) const {
  if (!has_attr(name) && fallback != DType::invalid) return fallback;
  const auto type = static_cast<ElementType>(integer(name));
  if (storage_type(type) == DType::invalid || is_narrow(type)) refuse("the type {}", to_string(type));
  return storage_type(type);
}

int NodeContext::num_outputs() const { return state_.proto.output_size(); }

bool NodeContext::wants_output(int index) const { return index < num_outputs() && !state_.proto.output(index).empty(); }

void NodeContext::set_output_type(int index, ElementType type) const {
  if (index < num_outputs() && is_narrow(type)) state_.outputs[index].narrow_type = type;
}

void ConverterTable::add(std::string_view domain, std::string_view op, Converter converter) {
  const bool is_new = converters_.emplace(std::pair(domain, op), std::move(converter)).second;
  if (!is_new) fail(ErrorCode::internal, "the op {} has two converters", op);
}

const Converter* ConverterTable::find(const std::string& domain, const std::string& op) const {
  const auto found = converters_.find({domain, op});
  return found == converters_.end() ? nullptr : &found->second;
}

}  // namespace engine::internal::onnx
