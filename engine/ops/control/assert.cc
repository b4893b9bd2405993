// Assertions.
#include "engine/control_flow.h"
#include "engine/math.h"
#include "engine/ops/composite.h"
#include "engine/ops/control/register.h"
#include "engine/ops/support.h"

namespace engine {

using namespace internal;

Operation assert_that(const Operand& condition, const Operands& data, const AssertOptions& options) {
  Operands inputs = {condition};
  // TensorFlow wants at least one tensor to show.
  if (!options.message.empty() || data.empty()) inputs.emplace_back(options.message);
  inputs.insert(inputs.end(), data.begin(), data.end());
  return make_operation("Assert", inputs, {{"summarize", options.summarize}}, options.name);
}

Operation assert_equal(const Operand& x, const Operand& y, const AssertOptions& options) {
  const Values sides = convert_together({x, y});
  const Value holds = equal(sides[0], sides[1]);
  const Composite composite(holds, options.name, "assert_equal");
  return assert_that(reduce_all(holds), {"x == y does not hold for x =", sides[0], "and y =", sides[1]},
                     {.message = options.message, .summarize = options.summarize, .name = composite.result_name()});
}

void internal::register_assert_ops(OpRegistry& registry) {
  registry.add({
      .signature = "Assert(condition: bool, data: *T) -> ()",
      .attrs = {{"summarize", 3}},
      .shape =
          [](ShapeContext& context) {
            const int64_t count = context.input_shape(0).num_elements();
            require(count < 0 || count == 1, "the condition must be a scalar, but has shape {}",
                    context.input_shape(0));
          },
      .gradient = no_gradient,
      .effect = Effect::visible,
  });
}

}  // namespace engine
