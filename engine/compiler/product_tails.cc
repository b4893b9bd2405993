// Moves a chain of element-wise ops, such as GELU or a gate, into the matrix product that feeds it.
#include <algorithm>

#include "engine/compiler/patterns.h"
#include "engine/compiler/product_rules.h"
#include "engine/device/fused_program.h"
#include "engine/graph/graph_data.h"

namespace engine::internal {
namespace {

// The chain is started anew for each row of a block, which a narrower one does not repay.
constexpr int64_t kFewestColumns = 64;

// The MatMul or BatchMatMulV2 that a node is, or has as its product. Null for any other node.
const Node* matrix_product_in(const Node& node) {
  const bool is_fused = node.type == kFusedProduct;
  if (is_fused && FusedProduct::of(node).tail.node != nullptr) return nullptr;
  const Node& product = is_fused ? *FusedProduct::of(node).product : node;
  return is_product(product) && !is_convolution(product) ? &product : nullptr;
}

// A block has parts of rows, so a load must be the same for every row, or have an element for each of the product's.
bool runs_on_blocks(const FusedProgram& program, int64_t columns) {
  const auto is_output = [](const FusedProgram::Store& store) {
    return store.kind == FusedProgram::Store::Kind::output;
  };
  return columns >= kFewestColumns && std::ranges::all_of(program.stores, is_output) &&
         std::ranges::all_of(program.loads, [&](const FusedProgram::Load& load) {
           const int64_t count = load.from.num_elements();
           return count == 1 || count == program.count || (count == columns && load.from[-1] == columns);
         });
}

}  // namespace

void absorb_as_tail(Rewriter& rewriter, Node& chain) {
  const FusedProgram& program = FusedProgram::of(chain);
  // The sums are stored in output 0, and finished there.
  if (chain.outputs.empty() || chain.outputs[0].dtype != float32) return;
  const auto feeds_it = [&](Output value) {
    const Node* product = value.info().value.has_value() ? nullptr : matrix_product_in(*value.node);
    return product != nullptr && rewriter.readers(value).size() == 1 && count_of(value) == program.count &&
           runs_on_blocks(program, product->outputs[0].shape[-1]);
  };
  // Of several, the last is likely to have the shortest way to move.
  const auto found = std::find_if(chain.inputs.rbegin(), chain.inputs.rend(), feeds_it);
  if (found == chain.inputs.rend()) return;

  Node& head = *found->node;
  const auto fused = std::make_shared<FusedProduct>();
  fused->product = matrix_product_in(head);
  fused->ops = head.type;
  if (head.type == kFusedProduct) *fused = FusedProduct::of(head);
  fused->tail = {&rewriter.program().graph->add(chain), static_cast<int>(head.inputs.size()),
                 static_cast<int>(chain.inputs.rend() - found) - 1};
  for (const FusedProgram::Instruction& instruction : program.instructions) fused->ops += ' ' + instruction.node->type;

  std::vector<Output> inputs = head.inputs;
  inputs.insert(inputs.end(), chain.inputs.begin(), chain.inputs.end());
  inputs[fused->tail.first_input + fused->tail.sums] = inputs[0];
  rewriter.remove(head);
  become_fused_product(rewriter, chain, fused, std::move(inputs));
}

}  // namespace engine::internal
