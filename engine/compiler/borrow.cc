// Finds the reads of variables that need no snapshot, in one backward sweep.
#include "engine/compiler/borrow.h"

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "engine/compiler/patterns.h"
#include "engine/device/fused_program.h"
#include "engine/graph/traits.h"

namespace engine::internal {

void borrow_variables(Plan& plan) {
  // The last steps at which a pointer may still be used: for any variable, and for particular ones.
  int deadline = std::numeric_limits<int>::max();
  std::unordered_map<const VariableState*, int> deadline_of;
  for (int now = static_cast<int>(plan.steps.size()) - 1; now >= 0; --now) {
    Step& step = plan.steps[now];
    const Node& node = *step.node;
    VariableState* const variable = has_trait(node, Trait::variable_read) ? variable_behind(node.inputs[0]) : nullptr;
    // Fused nodes and assignments write each element only after they have read it, unlike scatters.
    if (node.type == kFused) {
      for (const Output& input : node.inputs) {
        if (const VariableState* written = variable_behind(input)) deadline_of[written] = now;
      }
    } else if (const VariableState* written = variable_written_by(node)) {
      deadline_of[written] = has_trait(node, Trait::assignment) ? now : now - 1;
    } else if (node.effect >= Effect::visible) {
      deadline = now - 1;  // A loop or an application's kernel may write to anything.
    } else if (variable != nullptr && variable->shape().is_fully_defined()) {
      Slot& slot = plan.slots[step.outputs()[0]];
      const auto own = deadline_of.find(variable);
      if (slot.last_use > std::min(deadline, own != deadline_of.end() ? own->second : deadline)) continue;
      slot.home = Slot::Home::variable;
      step.borrowed = variable;
      step.tensor_kernel = nullptr;
    }
  }
}

}  // namespace engine::internal
