// The global step, and learning rates that depend on it. Each schedule is a float32 scalar, unless its rate is a Value
// or Tensor of another floating-point type.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/variables.h"

namespace engine::train {

/// The default graph's step counter: an untrainable int64 variable that starts at 0. It fails if there is one already.
Variable create_global_step(std::source_location where = ENGINE_CALLER);
/// That variable, if it has been created.
std::optional<Variable> get_global_step();
Variable get_or_create_global_step(std::source_location where = ENGINE_CALLER);

/// The options of `exponential_decay`.
struct ExponentialDecayOptions {
  /// Whether the rate drops once every `decay_steps`, rather than at each step.
  bool staircase = false;
  std::string name = {};
};

/// learning_rate * decay_rate ^ (step / decay_steps).
Value exponential_decay(const Operand& learning_rate, const Operand& step, int64_t decay_steps, double decay_rate,
                        const ExponentialDecayOptions& options = {});

/// The options of `cosine_decay`.
struct CosineDecayOptions {
  /// The share of the rate that is left at the end.
  double alpha = 0;
  std::string name = {};
};

/// Falls along half a cosine wave for `decay_steps`, and then stays.
Value cosine_decay(const Operand& learning_rate, const Operand& step, int64_t decay_steps,
                   const CosineDecayOptions& options = {});

/// values[0] up to and including step boundaries[0], then values[1] up to boundaries[1], and so on.
Value piecewise_constant(const Operand& step, const std::vector<int64_t>& boundaries, const std::vector<double>& values,
                         std::string_view name = {});

/// `learning_rate`, which may be another schedule, times min(1, (step + 1) / warmup_steps).
Value linear_warmup(const Operand& learning_rate, const Operand& step, int64_t warmup_steps,
                    std::string_view name = {});

}  // namespace engine::train
