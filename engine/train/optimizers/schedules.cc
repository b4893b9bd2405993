// The global step and the learning-rate schedules.
#include "engine/schedules.h"

#include <algorithm>
#include <numbers>

#include "engine/array.h"
#include "engine/graph/live.h"
#include "engine/graph/operand_types.h"
#include "engine/math.h"
#include "engine/ops/composite.h"
#include "engine/ops/precision.h"
#include "engine/ops/state/training_state.h"

namespace engine::train {

using namespace internal;

namespace {

constexpr std::string_view kGlobalStep = "global_step";

Value as_rate(const Operand& learning_rate) {
  const Value rate = convert_to_tensor(learning_rate);
  return is_floating(rate.dtype()) ? rate : cast(rate, float32);
}

// Builds `formula` in the graph of the step, inside a name scope. In eager mode the result follows the step and the
// rate. A 16-bit rate is widened, since its type cannot count steps.
Value schedule(const Operand& learning_rate, const Operand& step, std::string_view name, std::string_view default_name,
               const std::function<Value(const Value& rate, const Operand& now)>& formula) {
  const Value* anchor = first_value(step);
  const Composite composite(anchor != nullptr ? *anchor : Value(), name, default_name);
  return composite.result(live_value([=] {
    const Value rate = as_rate(current_value(learning_rate));
    return cast(formula(widened(rate), current_value(step)), rate.dtype());
  }));
}

// step / period, in the type of `rate`.
Value progress(const Operand& step, int64_t period, const Value& rate) {
  at_call_site([&] { require(period > 0, "a schedule's number of steps must be positive, not {}", period); });
  return cast(step, rate.dtype()) / period;
}

}  // namespace

Variable create_global_step(std::source_location where) {
  note_call_site(where);
  at_call_site([] {
    if (get_global_step())
      fail(ErrorCode::already_exists, "the graph has a global step already; get_global_step() gives it");
  });
  const Scope root = name_scope("/");
  const Variable step = variable(Tensor(int64_t{0}), kGlobalStep, {.trainable = false});
  set_attr(Access::output(step.handle()).node->attrs, kTrainingStateMark, true);
  if (!build_context().eager) add_to_collection(kGlobalStep, step);
  return step;
}

std::optional<Variable> get_global_step() {
  if (build_context().eager) {
    for (const Variable& variable : global_variables(kGlobalStep)) {
      if (variable.name() == kGlobalStep) return variable;
    }
    return std::nullopt;
  }
  const std::vector<Value> steps = get_collection(kGlobalStep);
  if (steps.empty()) return std::nullopt;
  return Variable(steps[0]);
}

Variable get_or_create_global_step(std::source_location where) {
  const std::optional<Variable> step = get_global_step();
  return step ? *step : create_global_step(where);
}

Value exponential_decay(const Operand& learning_rate, const Operand& step, int64_t decay_steps, double decay_rate,
                        const ExponentialDecayOptions& options) {
  return schedule(learning_rate, step, options.name, "exponential_decay", [=](const Value& rate, const Operand& now) {
    const Value periods = progress(now, decay_steps, rate);
    return rate * pow(decay_rate, options.staircase ? floor(periods) : periods);
  });
}

Value cosine_decay(const Operand& learning_rate, const Operand& step, int64_t decay_steps,
                   const CosineDecayOptions& options) {
  return schedule(learning_rate, step, options.name, "cosine_decay", [=](const Value& rate, const Operand& now) {
    const Value wave = 0.5 * (1 + cos(std::numbers::pi * minimum(progress(now, decay_steps, rate), 1)));
    return rate * ((1 - options.alpha) * wave + options.alpha);
  });
}

Value piecewise_constant(const Operand& step, const std::vector<int64_t>& boundaries, const std::vector<double>& values,
                         std::string_view name) {
  at_call_site([&] {
    require(values.size() == boundaries.size() + 1, "{} boundaries need {} values, not {}", boundaries.size(),
            boundaries.size() + 1, values.size());
    require(std::is_sorted(boundaries.begin(), boundaries.end()), "the boundaries {} must rise", list_text(boundaries));
  });
  return schedule(Tensor(values).cast(float32), step, name, "piecewise_constant",
                  [=](const Value& rates, const Operand& now) {
                    return gather(rates, reduce_sum(cast(greater(cast(now, int64), boundaries), int32)));
                  });
}

Value linear_warmup(const Operand& learning_rate, const Operand& step, int64_t warmup_steps, std::string_view name) {
  return schedule(learning_rate, step, name, "linear_warmup", [=](const Value& rate, const Operand& now) {
    return rate * minimum(progress(add(now, 1), warmup_steps, rate), 1);
  });
}

}  // namespace engine::train
