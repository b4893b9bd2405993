// Prints a plan.
#include "engine/compiler/plan_text.h"

#include "engine/compiler/regions.h"
#include "engine/core/names.h"
#include "engine/device/fused_product.h"
#include "engine/device/fused_program.h"

namespace engine::internal {
namespace {

std::string slot_text(const Plan& plan, int index, const TensorInfo& info) {
  constexpr std::string_view kHomes[] = {"constant", "feed", "arena", "result", "frame", "heap", "variable"};
  const Slot& slot = plan.slots[index];
  if (info.dtype == DType::resource) return "handle";
  if (slot.home == Slot::Home::constant && info.shape.num_elements() <= 4) return to_string(slot.info->value);
  const std::string place = slot.home == Slot::Home::arena ? text("+{}", slot.position) : text("#{}", index);
  return text("{}{}{}", kHomes[static_cast<int>(slot.home)], place, info.shape);
}

std::string op_text(const Node& node) {
  if (node.type == kFusedProduct) return text("{}<{}>", kFusedProduct, FusedProduct::of(node).ops);
  if (node.type == kRegion) {
    std::string ops;
    for (const Node* member : Region::of(node).nodes) ops += ' ' + member->type;
    return text("{}<{}>", kRegion, ops.substr(1));
  }
  if (node.type != kFused) return node.type;
  constexpr std::string_view kStores[] = {"", " Sum", " Mean", " Assign", " AssignAdd", " AssignSub"};
  const FusedProgram& program = FusedProgram::of(node);
  std::string ops = UpdatingProduct::of(node) != nullptr ? " MatMul" : "";
  for (const auto& instruction : program.instructions) ops += ' ' + instruction.node->type;
  for (const auto& store : program.stores) ops += kStores[static_cast<int>(store.kind)];
  return text("{}<{}>", kFused, ops.substr(1));
}

}  // namespace

std::string to_text(const Plan& plan) {
  std::string lines = text("plan of {} steps, with an arena of {} bytes\n", plan.steps.size(), plan.arena_bytes);
  for (const Step& step : plan.steps) {
    const Node& node = *step.node;
    std::string outputs, inputs;
    for (size_t i = 0; i < step.outputs().size(); ++i)
      outputs += (i > 0 ? ", " : "") + slot_text(plan, step.outputs()[i], node.outputs[i]);
    for (size_t i = 0; i < step.inputs.size(); ++i)
      inputs += (i > 0 ? ", " : "") + slot_text(plan, step.inputs[i], node.input(i));
    lines += printable(text("  {}{}{}({})  for '{}'", outputs, outputs.empty() ? "" : " = ", op_text(node), inputs,
                            node.source().name)) +
             '\n';
  }
  return lines;
}

}  // namespace engine::internal
