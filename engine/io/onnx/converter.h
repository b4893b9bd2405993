// How an ONNX op becomes our nodes: a converter reads one node through a NodeContext, and calls the ordinary builders.
//
//   Outputs leaky_relu_of(NodeContext& node) { return leaky_relu(node.input(0), node.real("alpha", 0.01f)); }
//   table.add("LeakyRelu", leaky_relu_of);
//
// The importer names the results and the scope. Whatever a converter throws is kept for the run that needs the node.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/core/fail.h"
#include "engine/io/onnx/element_types.h"
#include "engine/operand.h"

namespace engine::internal::onnx {

struct NodeState;

// In the op's order. Those that are not wanted may be empty, or missing at the end.
struct Outputs : std::vector<Value> {
  Outputs() = default;
  Outputs(const Value& only) : vector{only} {}
  Outputs(std::initializer_list<Value> values) : vector(values) {}
  Outputs(std::vector<Value> values) : vector(std::move(values)) {}
};

class NodeContext {
 public:
  explicit NodeContext(NodeState& state) : state_(state) {}

  const std::string& op() const;
  // The version of the op's domain that the model imports.
  int64_t opset() const;

  // Counts the inputs that are left out by an empty name. One that the converter never asks for refuses the node.
  int num_inputs() const;
  bool has_input(int index) const;
  // Fails if it is left out.
  Value input(int index) const;
  // An empty Value if it is left out.
  Value optional_input(int index) const { return has_input(index) ? input(index) : Value(); }
  std::vector<Value> inputs() const;
  // The rank of an input. Refuses the node if neither inference nor the file tells it, so prefer a form without.
  int rank(int index) const;
  // Differs from the Value's own type for a narrow one, such as int4.
  ElementType input_type(int index) const;

  // The data of an input, for choosing a shorter form. Empty if it is left out, a variable, or computed by a run.
  // Use these and not Value::static_value: they make a run refuse to feed the tensor, which would have no effect.
  std::optional<Tensor> known(int index) const;
  std::optional<std::vector<int64_t>> known_integers(int index) const;
  // The same where there is no other form: refuses the node if the data is not known, and keeps it from being a
  // variable.
  Tensor constant(int index) const;

  // Under ImportOptions::constants_to_variables, the initializers that the input is computed from alone become
  // variables that are not trainable, as running statistics do, or stay constants, as quantization scales do.
  // An input that is left out is skipped.
  void not_trainable(int index) const;
  void keep_constant(int index) const;

  // Attributes. Without a fallback they are required. One that the converter never reads refuses the node, so read
  // even those that do not matter in the case at hand.
  bool has_attr(std::string_view name) const;
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback) != 0; }
  float real(std::string_view name, std::optional<float> fallback = {}) const;
  std::string string(std::string_view name, std::optional<std::string_view> fallback = {}) const;
  // One of `choices`, of which the first is the default. Any other value refuses the node.
  std::string choice(std::string_view name, std::initializer_list<std::string_view> choices) const;
  // A list that is absent is `fallback`.
  std::vector<int64_t> integers(std::string_view name, std::vector<int64_t> fallback = {}) const;
  std::vector<float> reals(std::string_view name, std::vector<float> fallback = {}) const;
  std::vector<std::string> strings(std::string_view name, std::vector<std::string> fallback = {}) const;
  Tensor tensor(std::string_view name) const;
  // A type by its number. Refuses one that is narrow or that the engine lacks; DType::invalid makes it required.
  DType dtype(std::string_view name, DType fallback = DType::invalid) const;

  // Counts the outputs that are left out by an empty name.
  int num_outputs() const;
  bool wants_output(int index) const;
  // Says that an output holds values of a narrow type, in its `storage_type`.
  void set_output_type(int index, ElementType type) const;

  // Names what the engine lacks, as in refuse("the mode '{}'", mode), which reads "the mode 'x' of Resize".
  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<const Args&...> pattern, const Args&... args) const {
    vfail(ErrorCode::unimplemented, pattern.str, fmt::make_format_args(args...));
  }

  // For the converters of control flow.
  NodeState& state() const { return state_; }

 private:
  NodeState& state_;
};

using Converter = std::function<Outputs(NodeContext&)>;

class ConverterTable {
 public:
  // For every opset of the default domain, or of another such as "com.microsoft".
  void add(std::string_view op, Converter converter) { add("", op, std::move(converter)); }
  void add(std::string_view domain, std::string_view op, Converter converter);
  // Null if there is none.
  const Converter* find(const std::string& domain, const std::string& op) const;

 private:
  std::map<std::pair<std::string, std::string>, Converter> converters_;
};

// Every family's converters; converters.cc calls these.
const ConverterTable& converters();
void register_nn_converters(ConverterTable& table);
void register_quantized_converters(ConverterTable& table);

}  // namespace engine::internal::onnx
