// One node of a TensorStream graph, as its converter sees it.
#pragma once

#include <optional>

#include "engine/graph/op_def.h"
#include "engine/io/tensorflow/yaml_scalars.h"
#include "engine/operand.h"

namespace engine::internal::tensor_stream {

// Keys are Ruby's symbols, as `:name`, or in older files its strings. Null if there is no such entry.
YAML::Node entry_of(const YAML::Node& map, std::string_view key);

struct Call {
  YAML::Node attrs;
  // The node's own type, which older files state only for some ops.
  DType dtype = DType::invalid;
  // All the outputs of each input, and none for one that is nil.
  std::vector<Values> inputs;
  // Whether an input changes a variable, or depends on a node that does.
  bool follows_update = false;
  // For a converter that makes a single node, such as a constant.
  std::string name;
  int64_t& budget;

  int count() const { return static_cast<int>(inputs.size()); }
  bool has(int index) const { return index < count() && !inputs[index].empty(); }
  Value input(int index = 0) const;
  // An empty operand where the input is nil.
  Operand optional(int index) const { return has(index) ? Operand(input(index)) : Operand(); }
  // Those in [first, last), or from `first` on.
  Values input_list(int first = 0, int last = -1) const;

  template <class T>
  T attr(std::string_view key, T fallback) const {
    const YAML::Node value = entry_of(attrs, key);
    return value.IsNull() ? fallback : yaml::number<T>(value);
  }
  // A list of integers, or one, with -1 for nil.
  std::vector<int64_t> integers(std::string_view key) const;
  // The attribute, or else the node's type, or else `fallback`.
  DType type(std::string_view key, DType fallback) const;
  Shape declared_shape() const;
  Tensor constant_value() const;
};

// Invalid for nil and for what is not the type of a tensor.
DType dtype_named(const YAML::Node& symbol);

// Builds the op of that name. Fails as unimplemented if there is none.
Values convert(const std::string& op, const Call& call);

}  // namespace engine::internal::tensor_stream
