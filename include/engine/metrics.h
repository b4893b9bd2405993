// Measures of a model's predictions, and their mean over many batches.
#pragma once

#include <cstdint>
#include <string_view>

#include "engine/checkpointable.h"
#include "engine/operand.h"

namespace engine::metrics {

// Each is a float32 scalar: the share of a batch that is right. An example with a NaN in its logits or its label is
// wrong.

/// Whether the first largest of `logits` along the last axis is the label. Labels are class numbers or, with the rank
/// of `logits`, one-hot rows.
Value accuracy(const Operand& labels, const Operand& logits, std::string_view name = {});
/// Whether the label is among the `k` largest. Of equal logits the first counts as the larger, as in `accuracy`.
Value top_k_accuracy(const Operand& labels, const Operand& logits, int64_t k, std::string_view name = {});
/// Whether `logits` is positive exactly where `labels`, of the same shape, is over one half.
Value binary_accuracy(const Operand& labels, const Operand& logits, std::string_view name = {});

/// A weighted mean, kept on the host. With each batch's size as its weight, a short last batch counts for what it is.
class Mean : public Checkpointable {
 public:
  /// Counts one more value.
  void add(double value, double weight = 1);
  /// NaN until something has been added.
  double result() const;
  /// Forgets all values.
  void reset();

  Tensor save_state() const override;
  void restore_state(const Tensor& state) override;

 private:
  double sum_ = 0;
  double weight_ = 0;
};

}  // namespace engine::metrics
