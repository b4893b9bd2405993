// What shape rules, gradient rules and kernel factories can ask about their node.
#include "engine/graph/op_def.h"

#include "engine/graph/build.h"
#include "engine/graph/recording.h"

namespace engine::internal {

const Tensor* NodeView::constant(int index) const {
  const Tensor& value = node_.input(index).value;
  Recording::inspect(*node_.inputs[index].node);
  return value.has_value() ? &value : nullptr;
}

std::optional<std::vector<int64_t>> NodeView::integers(int index) const {
  const Tensor* value = constant(index);
  if (value == nullptr) return std::nullopt;
  return value->to_vector<int64_t>();
}

std::optional<int64_t> NodeView::integer(int index) const {
  const int64_t count = input_shape(index).num_elements();
  require(count < 0 || count == 1, "input {} must be one integer, but has shape {}", index, input_shape(index));
  const Tensor* value = constant(index);
  if (value == nullptr) return std::nullopt;
  return value->item<int64_t>();
}

std::optional<std::vector<int64_t>> NodeView::partial_integers(int index) const {
  constexpr int64_t kLongestUnknownList = 1024;
  const TensorInfo& info = node_.input(index);
  if (info.value.has_value()) return integers(index);
  if (info.partial_value.has_value()) return info.partial_value.to_vector<int64_t>();
  const int64_t count = info.shape.num_elements();
  if (count < 0 || count > kLongestUnknownList) return std::nullopt;
  return std::vector<int64_t>(count, kUnknownInt);
}

Shape NodeView::listed_shape(int index) const {
  require(input_shape(index).rank() <= 1, "a shape must be a list of integers, not a tensor of shape {}",
          input_shape(index));
  const std::optional<std::vector<int64_t>> dims = partial_integers(index);
  if (!dims) return Shape::unknown();
  Shape shape;
  for (const int64_t dim : *dims) {
    const bool unknown = dim == kUnknownInt && constant(index) == nullptr;
    require(dim >= 0 || unknown, "a dimension cannot be negative, but one is {}", dim);
    shape.push_back(unknown ? -1 : dim);
  }
  return shape;
}

GradientContext::GradientContext(const Node& node, std::vector<Value> output_grads, std::vector<bool> needed)
    : NodeView(node), output_grads_(std::move(output_grads)), needed_(std::move(needed)) {}

Value GradientContext::input(int index) const { return Access::value(node().inputs.at(index)); }

Value GradientContext::output(int index) const { return Access::value({const_cast<Node*>(&node()), index}); }

Value GradientContext::grad(int index) const {
  return has_grad(index) ? output_grads_[index] : zero_gradient(output(index));
}

Values no_gradient(const GradientContext& /*context*/) { return {}; }

bool OpDef::is_differentiable() const {
  const auto* plain_function = gradient.target<decltype(&no_gradient)>();
  return plain_function == nullptr || *plain_function != no_gradient;
}

Value zero_gradient(const Value& value) {
  if (value.dtype() != DType::resource) return make_op("ZerosLike", {value});
  const DType held = Access::output(value).info().element_dtype;
  return make_op("ZerosLike", {make_op("ReadVariableOp", {value}, {{"dtype", held}})});
}

}  // namespace engine::internal
