// Moves the product that gives a large gradient into the fused update that is its only reader.
#include <algorithm>

#include "engine/compiler/patterns.h"
#include "engine/compiler/product_rules.h"
#include "engine/device/fused_program.h"

namespace engine::internal {
namespace {

// A smaller gradient stays in the cache until its update anyway.
constexpr int64_t kFewestElements = 1 << 17;

bool only_updates(const FusedProgram& program) {
  return std::ranges::all_of(program.stores, &FusedProgram::Store::updates) &&
         std::ranges::all_of(program.loads, [&](const FusedProgram::Load& load) {
           return load.from.num_elements() == 1 || load.from.num_elements() == program.count;
         });
}

// The operands then live as long as the result would have, so they must be smaller. That also keeps them from being a
// variable that the update changes under them.
bool can_move(const Node& product) {
  const Shape& result = product.outputs[0].shape;
  const int64_t depth = product.input(0).shape[product.attr<bool>("transpose_a") ? 0 : 1];
  return product.outputs[0].dtype == float32 && result.num_elements() >= kFewestElements && depth > 0 &&
         depth <= UpdatingProduct::kMostDepth && (result[0] + result[1]) * depth <= result.num_elements();
}

}  // namespace

void absorb_gradient_product(Rewriter& rewriter, Node& update) {
  if (!only_updates(FusedProgram::of(update))) return;
  std::vector<Output> inputs = update.inputs;
  const auto gradient = std::ranges::find_if(inputs, [&](Output value) {
    return producer(value, "MatMul") != nullptr && rewriter.readers(value).size() == 1 && can_move(*value.node);
  });
  if (gradient == inputs.end()) return;
  Node& product = *gradient->node;
  const auto updating = std::make_shared<UpdatingProduct>();
  updating->product = &product;
  updating->a = static_cast<int>(gradient - inputs.begin());
  updating->b = static_cast<int>(inputs.size());
  set_attr(update.attrs, UpdatingProduct::kAttribute, object_tensor(DType::variant, updating));
  *gradient = product.inputs[0];
  inputs.push_back(product.inputs[1]);
  rewriter.remove(product);
  rewriter.set_inputs(update, std::move(inputs));
}

}  // namespace engine::internal
