// Prepacking for quantized products, and the scale and bias that follow an integer one.
#include "engine/compiler/quantized_products.h"

#include <algorithm>
#include <utility>

#include "engine/compiler/patterns.h"
#include "engine/compiler/rewriter.h"
#include "engine/device/fused_product.h"
#include "engine/ops/quantized/integers.h"

namespace engine::internal {
namespace {

bool is_constant(Output value) { return value.info().value.has_value(); }

void prepack_integers(Rewriter&, Node& product) {
  if (is_constant(product.inputs[1])) set_attr(product.attrs, kPrepackedWeights, product.input(1).value);
}

// The scales and the zero points are packed with the codes.
void prepack_blocks(Rewriter& rewriter, Node& product) {
  if (std::all_of(product.inputs.begin() + 2, product.inputs.end(), is_constant)) prepack_integers(rewriter, product);
}

// IntegerMatMul, Cast, Mul and perhaps AddV2, which is what quantizers make of a dense layer.
void absorb_scaling(Rewriter& rewriter, Node& product) {
  Node* last = rewriter.sole_reader({&product, 0});
  if (last == nullptr || last->type != "Cast" || last->outputs[0].dtype != float32) return;
  const Shape result = product.outputs[0].shape;
  std::vector<Output> inputs = product.inputs;
  std::vector<Node*> absorbed = {&product};
  for (const std::string_view op : {"Mul", "AddV2"}) {
    Node* next = rewriter.sole_reader({last, 0});
    if (next == nullptr || next->type != op || next->outputs[0].shape != result) break;
    const Output other = next->inputs[next->inputs[0].node == last ? 1 : 0];
    if (count_of(other) != 1 && (count_of(other) != result[-1] || other.info().shape[-1] != result[-1])) break;
    inputs.push_back(other);
    absorbed.push_back(std::exchange(last, next));
  }
  if (absorbed.size() == 1) return;
  for (Node* node : absorbed) rewriter.remove(*node);
  static const OpDef kOp = compiler_op(kScaledIntegerMatMul);
  const Attr* weights = product.find_attr(kPrepackedWeights);
  rewriter.become(*last, kOp, weights != nullptr ? Attrs{{std::string(kPrepackedWeights), *weights}} : Attrs(), inputs);
  last->origin = &product.source();
}

}  // namespace

void fuse_quantized_products(Specialized& program, const KernelTable& kernels) {
  const auto is_quantized = [](const Node* node) {
    return node->type == "IntegerMatMul" || node->type == "BlockMatMul";
  };
  if (kernels.find(kScaledIntegerMatMul) == nullptr || std::ranges::none_of(program.nodes, is_quantized)) return;
  Rewriter(program, kernels)
      .apply({{"BlockMatMul", prepack_blocks}, {"IntegerMatMul", prepack_integers}, {"IntegerMatMul", absorb_scaling}});
}

}  // namespace engine::internal
