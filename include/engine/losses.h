// Losses for training: each is a scalar, the mean over a batch, in a name scope of its own.
#pragma once

#include <string>

#include "engine/operand.h"

namespace engine::losses {

/// The options of every loss.
struct LossOptions {
  /// Numbers or booleans for a weighted mean, which is 0 if they all are. Their axes are the first of the losses, so a
  /// vector has one for each example.
  Operand weights = {};
  std::string name = {};
};

// Labels are converted to the type of the predictions. They must have the same shape: nothing is broadcast.

/// The mean of (predictions - labels)².
Value mean_squared_error(const Operand& labels, const Operand& predictions, const LossOptions& options = {});
/// The mean of |predictions - labels|.
Value mean_absolute_error(const Operand& labels, const Operand& predictions, const LossOptions& options = {});
/// Half the squared error up to `delta`, and linear beyond.
Value huber(const Operand& labels, const Operand& predictions, double delta = 1, const LossOptions& options = {});

/// For labels that are probabilities of the classes along the last axis.
Value softmax_cross_entropy(const Operand& labels, const Operand& logits, const LossOptions& options = {});
/// For labels that are class numbers, and lack the last axis of `logits`.
Value sparse_softmax_cross_entropy(const Operand& labels, const Operand& logits, const LossOptions& options = {});
/// For labels between 0 and 1, each a yes or no of its own.
Value sigmoid_cross_entropy(const Operand& labels, const Operand& logits, const LossOptions& options = {});

}  // namespace engine::losses
