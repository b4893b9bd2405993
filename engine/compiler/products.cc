// The tables of rules around products, and the rules that concern a product's own inputs.
#include "engine/compiler/products.h"

#include <algorithm>

#include "engine/compiler/patterns.h"
#include "engine/compiler/product_rules.h"
#include "engine/compiler/quantized_products.h"
#include "engine/device/fused_program.h"
#include "engine/ops/nn/window.h"

namespace engine::internal {
namespace {

// A convolution reads its patches where they lie, so explicit padding costs it nothing, and a Pad a copy.
void absorb_padding(Rewriter& rewriter, Node& convolution) {
  const Output padded = convolution.inputs[0];
  if (!is_product(convolution) || (producer(padded, "Pad") == nullptr && producer(padded, "PadV2") == nullptr)) return;
  Node& pad = *padded.node;
  if (rewriter.sole_reader(padded) == nullptr || convolution.attr<std::string>("padding") != "VALID" ||
      !has_channels_last(convolution) || count_of(pad.inputs[0]) == 0) {
    return;
  }
  if (pad.inputs.size() > 2 && (!pad.input(2).value.has_value() || pad.input(2).value.item<double>() != 0)) return;
  const std::vector<int64_t> amounts = *NodeView(pad).integers(1);
  if (amounts[0] + amounts[1] + amounts[6] + amounts[7] > 0 || std::ranges::max(amounts) > INT32_MAX) return;
  set_attr(convolution.attrs, "padding", "EXPLICIT");
  set_attr(convolution.attrs, "explicit_paddings", amounts);
  rewriter.set_inputs(convolution, {pad.inputs[0], convolution.inputs[1]});
  rewriter.remove(pad);
}

}  // namespace

bool is_convolution_gradient(const Node& node) {
  return node.type == "Conv2DBackpropInput" || node.type == "Conv2DBackpropFilter";
}
bool is_convolution(const Node& node) { return node.type == "Conv2D" || is_convolution_gradient(node); }
bool has_channels_last(const Node& node) { return !has_channels_first(NodeView(node), 4); }

bool is_product(const Node& node) {
  return (node.type == "MatMul" || node.type == "BatchMatMulV2" || is_convolution(node)) && is_static(node) &&
         !node.outputs[0].value.has_value() && node.outputs[0].dtype == float32 &&
         node.outputs[0].shape.num_elements() > 0;
}

FusedProduct::Activation activation_of(const Node& node) {
  using Activation = FusedProduct::Activation;
  if (node.type == "Relu") return Activation::relu;
  if (node.type == "Relu6") return Activation::relu6;
  if (node.type == "ReluGrad") return Activation::relu_grad;
  return node.type == "Relu6Grad" ? Activation::relu6_grad : Activation::none;
}

void fuse_products(Specialized& program, const KernelTable& kernels) {
  fuse_quantized_products(program, kernels);
  std::vector<Node*> products = program.nodes;
  std::erase_if(products, [](const Node* node) { return !is_product(*node); });
  if (products.empty() || kernels.find(kFusedProduct) == nullptr) return;
  mark_prepacked_weights(program, products);
  Rewriter rewriter(program, kernels);
  // A sweep of its own, since it changes who reads what the convolutions before it give.
  rewriter.apply({{"MaxPoolGrad", hoist_above_unpooling}});
  rewriter.apply({
      {"Conv2D", absorb_padding},
      {"Conv2D", absorb_post_ops},
      {"Conv2DBackpropInput", absorb_post_ops},
      {"Conv2DBackpropFilter", absorb_post_ops},
      {"MatMul", absorb_post_ops},
      {"BatchMatMulV2", absorb_post_ops},
  });
}

void fuse_products_into_updates(Specialized& program, const KernelTable& kernels) {
  if (kernels.find(kFusedProduct) == nullptr) return;
  Rewriter(program, kernels).apply({{kFused, absorb_gradient_product}, {kFused, absorb_as_tail}});
}

}  // namespace engine::internal
