// Recognizing kinds of nodes.
#include "engine/compiler/patterns.h"

#include <algorithm>

#include "engine/compiler/substitute.h"
#include "engine/graph/traits.h"

namespace engine::internal {

bool is_static(const Node& node) {
  return node.effect != Effect::visible && is_ready(node) &&
         std::ranges::all_of(node.outputs, [](const TensorInfo& output) { return output.shape.is_fully_defined(); });
}

bool is_elementwise(const Node& node, const KernelTable& kernels) {
  const KernelDef* kernel = kernel_for(node, kernels);
  return kernel != nullptr && kernel->elementwise && std::ranges::all_of(node.inputs, [&](Output input) {
           // Equal may answer with one boolean for shapes that do not broadcast.
           return kPlain.contains(input.info().dtype) && input.info().shape.rank() <= node.outputs[0].shape.rank();
         });
}

const Node* producer(Output value, std::string_view type) {
  return value.node->type == type && !value.info().value.has_value() && is_static(*value.node) ? value.node : nullptr;
}

bool is_small(const TensorInfo& info) {
  constexpr int64_t kMostElements = 64;
  return info.shape.is_fully_defined() && info.shape.num_elements() <= kMostElements;
}

std::optional<double> number_in(Output value) {
  const Tensor& data = value.info().value;
  return kReal.contains(data.dtype()) && data.size() == 1 ? std::optional(data.item<double>()) : std::nullopt;
}

std::vector<int64_t> permutation_of(const Node& transpose) {
  std::vector<int64_t> axes = *NodeView(transpose).integers(1);
  for (int64_t& axis : axes) axis += axis < 0 ? std::ssize(axes) : 0;
  return axes;
}

const char* transpose_flag(const Node& product, int side) {
  if (product.type == "MatMul") return side == 0 ? "transpose_a" : "transpose_b";
  return side == 0 ? "adj_x" : "adj_y";
}

Output behind_views(Output value) {
  while (!value.info().value.has_value() && value.node->def != nullptr && value.node->def->is_view)
    value = value.node->inputs[0];
  return value;
}

VariableState* variable_behind(Output handle) { return dynamic_cast<VariableState*>(object_in(handle.info().value)); }

VariableState* variable_written_by(const Node& node) {
  const bool is_write = has_trait(node, Trait::assignment) || has_trait(node, Trait::scatter);
  return is_write ? variable_behind(node.inputs[0]) : nullptr;
}

bool initializes_a_variable(const Node& node) {
  return has_trait(node, Trait::assignment) && node.source().find_attr(kInitializerMark) != nullptr;
}

}  // namespace engine::internal
