// The one intermediate representation: users' graphs, function bodies and the compiler's programs are all Nodes.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "engine/attr.h"
#include "engine/core/fail.h"

namespace engine::internal {

struct CustomGradient;
class GraphData;
struct Node;
struct OpDef;

// What is known of a value before it is computed.
struct TensorInfo {
  DType dtype = DType::invalid;
  Shape shape = Shape::unknown();
  // The data, when it is known. Always set in eager mode.
  Tensor value;
  // For an integer scalar or vector of which only some elements are known: int64, with kUnknownInt for the others.
  Tensor partial_value;
  // For a resource or variant: what the variable or the list holds.
  DType element_dtype = DType::invalid;
  Shape element_shape = Shape::unknown();
  // For a variant: the length of the list, or -1; and whether nothing has been put into the list or optional value yet.
  int64_t list_size = -1;
  bool is_blank = false;
  // The output of a TensorFlow 1 reference variable, or of an assignment to one.
  bool is_ref = false;
};

inline constexpr int64_t kUnknownInt = INT64_MIN;

struct Output {
  Node* node = nullptr;
  int index = 0;

  const TensorInfo& info() const;
  std::string name() const;
  bool operator==(const Output&) const = default;
};

// What running a node does besides computing its outputs, in increasing order of consequence.
enum class Effect {
  none,              // It may be folded, merged with an equal node, or dropped.
  reads_state,       // It may only be dropped: variable reads, random numbers.
  visible,           // It runs whenever it is on the path: Print, Assert, writers.
  writes_variables,  // The same, and as late as its consumers allow, so that unordered reads see the old values.
};

struct Node : std::enable_shared_from_this<Node> {
  std::string name;
  std::string type;
  std::vector<Output> inputs;
  std::vector<Node*> control_inputs;
  // As given. An imported node keeps these unchanged, so that export is lossless.
  Attrs attrs;
  std::string device;
  // The user's call that built the node; line 0 if there is none.
  std::source_location location;
  bool imported = false;
  // For a node that the compiler made, the user's node that it stands for.
  const Node* origin = nullptr;
  // Replaces the op's gradient rule.
  std::shared_ptr<const CustomGradient> custom_gradient;

  // Set by GraphData::add. An eager node has no graph.
  GraphData* graph = nullptr;
  int64_t id = 0;
  // An eager node's inputs dangle once it has run, unless this or a tape keeps them.
  std::vector<std::shared_ptr<Node>> kept_alive;

  // Set by infer().
  const OpDef* def = nullptr;  // Null for an op that the engine lacks.
  Attrs implied_attrs;         // Types and list lengths that `attrs` leaves out.
  std::vector<TensorInfo> outputs;
  Effect effect = Effect::none;

  const TensorInfo& input(size_t index) const { return inputs.at(index).info(); }

  // Looks in attrs, implied_attrs and the op's defaults.
  const Attr* find_attr(std::string_view attr_name) const;
  // Fails, naming the attribute, if it is missing or of another kind.
  template <class T>
  const T& attr(std::string_view attr_name) const {
    const Attr* found = find_attr(attr_name);
    if (found == nullptr || !found->is<T>()) fail_on_attr(attr_name);
    return found->as<T>();
  }

  // The node that messages name.
  const Node& source() const { return origin != nullptr ? *origin : *this; }

 private:
  [[noreturn]] void fail_on_attr(std::string_view attr_name) const;
};

inline const TensorInfo& Output::info() const { return node->outputs[index]; }

// Marks, as attributes so that they survive in files, the read that a Variable stands for and the write that
// initializes it.
inline constexpr std::string_view kVariableMark = "_variable", kInitializerMark = "_initializer";

const Attr* find_attr(const Attrs& attrs, std::string_view name);
void set_attr(Attrs& attrs, std::string_view name, Attr value);

// In a catch block: rethrows the exception as an Error that names `node`, unless it names a node already.
[[noreturn]] void rethrow_at(const Node& node);

// Runs `work`, and adds `node` to what it throws.
template <class Work>
auto at_node(const Node& node, const Work& work) {
  try {
    return work();
  } catch (const std::exception&) {
    rethrow_at(node);
  }
}

}  // namespace engine::internal

template <>
struct std::hash<engine::internal::Output> {
  size_t operator()(const engine::internal::Output& output) const noexcept {
    return std::hash<const void*>()(output.node) * 31 + output.index;
  }
};
