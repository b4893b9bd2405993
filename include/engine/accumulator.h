// Adding up the gradients of several batches, to train with a batch that does not fit in memory.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/optimizers.h"

namespace engine::train {

/// The options of `GradientAccumulator::add`.
struct AccumulateOptions {
  /// How much the batch counts, as a scalar: the number of examples or tokens that its loss is the mean of.
  Operand weight = 1;
  /// For a loss, the variables to train.
  VariableList variables = {};
};

/// Keeps the weighted mean of gradients until an optimizer takes one step with it. Its sums are variables, so
/// checkpoints hold them, and copies share them. With `DataParallel`, the mean is over the batches of all ranks.
class GradientAccumulator {
 public:
  explicit GradientAccumulator(const Optimizer& optimizer, std::string_view name = "accumulator",
                               std::source_location where = ENGINE_CALLER);

  /// An operation that adds the gradients of a loss, or gradients that you have computed.
  Operation add(const Operand& loss, const AccumulateOptions& options = {}) const;
  Operation add_gradients(const std::vector<GradientAndVariable>& gradients, const AccumulateOptions& options = {},
                          std::source_location where = ENGINE_CALLER) const;

  /// The sum of the weights since the last step, as a float64 scalar. By default that is the number of batches.
  Value total_weight() const;
  /// The means, to inspect or clip. That of an embedding is sparse, in the rows that any batch gathered. Computing
  /// them fails if nothing has been added.
  std::vector<GradientAndVariable> gradients(std::source_location where = ENGINE_CALLER) const;

  /// An operation that has the optimizer take a step with the means, and then starts afresh. Build it after `add`.
  Operation apply(const ApplyOptions& options = {}, std::source_location where = ENGINE_CALLER) const;
  /// The same with what you have made of `gradients()`.
  Operation apply_gradients(const std::vector<GradientAndVariable>& gradients, const ApplyOptions& options = {},
                            std::source_location where = ENGINE_CALLER) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace engine::train
