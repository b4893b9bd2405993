// Moves work from after the gradient of a max pooling to before it.
#include <algorithm>
#include <array>
#include <utility>

#include "engine/compiler/patterns.h"
#include "engine/compiler/product_rules.h"

namespace engine::internal {
namespace {

// Whether `gate` is a ReluGrad or Relu6Grad of `grad` that `images`, as its features, would leave the same.
bool gates_by(const Node& gate, Output grad, Output images) {
  if (activation_of(gate) < FusedProduct::Activation::relu_grad || gate.inputs[0] != grad) return false;
  const Node* activation = producer(images, gate.type == "ReluGrad" ? "Relu" : "Relu6");
  return gate.inputs[1] == images || (activation != nullptr && gate.inputs[1] == activation->inputs[0]);
}

}  // namespace

const Node* pooling_behind(const Node& gradient) {
  const Node* pool = producer(gradient.inputs[1], "MaxPool");
  const auto agrees = [&](const char* name) { return *pool->find_attr(name) == *gradient.find_attr(name); };
  const bool matches =
      pool != nullptr && pool->inputs[0] == gradient.inputs[0] &&
      std::ranges::all_of(std::array{"ksize", "strides", "padding", "explicit_paddings", "data_format"}, agrees);
  return matches ? pool : nullptr;
}

void hoist_above_unpooling(Rewriter& rewriter, Node& gradient) {
  if (pooling_behind(gradient) == nullptr || !has_channels_last(gradient)) return;
  const Output images = gradient.inputs[0], pooled = gradient.inputs[1], pooled_grad = gradient.inputs[2];
  if (Node* gate = rewriter.sole_reader({&gradient, 0}); gate != nullptr && gates_by(*gate, {&gradient, 0}, images)) {
    // The two change places, and `gate`, as the MaxPoolGrad, has its own turn later.
    std::swap(gradient.type, gate->type);
    std::swap(gradient.def, gate->def);
    std::swap(gradient.attrs, gate->attrs);
    std::swap(gradient.implied_attrs, gate->implied_attrs);
    std::swap(gradient.origin, gate->origin);
    gradient.outputs[0].shape = pooled.info().shape;
    rewriter.set_inputs(gradient, {pooled_grad, pooled});
    rewriter.set_inputs(*gate, {images, pooled, {&gradient, 0}});
    return;
  }
  for (Node* reader : std::vector(rewriter.readers({&gradient, 0}))) {
    if (reader != nullptr && reader->type == "Sum" && is_static(*reader) &&
        NodeView(*reader).integers(1) == std::vector<int64_t>{0, 1, 2}) {
      rewriter.set_inputs(*reader, {pooled_grad, reader->inputs[1]});
    }
  }
}

}  // namespace engine::internal
