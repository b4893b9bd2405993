// Moves the product that gives a large gradient into the fused update that is its only reader.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "engine/compiler/patterns.h"
#include "engine/compiler/products.h"
#include "engine/device/fused_product.h"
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

void fuse_products_into_updates(Specialized& program, const KernelTable& kernels) {
  if (kernels.find(kFusedProduct) == nullptr) return;
  std::unordered_map<const Node*, int> uses;
  const auto count_use = [&](Output value) {
    if (value.node->type == "MatMul") ++uses[value.node];
  };
  for (const Node* node : program.nodes) std::ranges::for_each(node->inputs, count_use);
  std::ranges::for_each(program.fetches, count_use);

  std::unordered_set<const Node*> moved;
  for (Node* node : program.nodes) {
    if (node->type != kFused || !only_updates(FusedProgram::of(*node))) continue;
    const auto input = std::ranges::find_if(node->inputs, [&](Output value) {
      return producer(value, "MatMul") != nullptr && uses[value.node] == 1 && can_move(*value.node);
    });
    if (input == node->inputs.end()) continue;
    const auto updating = std::make_shared<UpdatingProduct>();
    updating->product = input->node;
    updating->a = static_cast<int>(input - node->inputs.begin());
    updating->b = static_cast<int>(node->inputs.size());
    set_attr(node->attrs, UpdatingProduct::kAttribute, object_tensor(DType::variant, updating));
    moved.insert(updating->product);
    *input = updating->product->inputs[0];
    node->inputs.push_back(updating->product->inputs[1]);
  }
  std::erase_if(program.nodes, [&](const Node* node) { return moved.contains(node); });
}

}  // namespace engine::internal
