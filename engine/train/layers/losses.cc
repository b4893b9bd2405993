// Losses: each computes one number per element or example, and takes their weighted mean.
#include "engine/losses.h"

#include "engine/array.h"
#include "engine/graph/operand_types.h"
#include "engine/math.h"
#include "engine/nn.h"
#include "engine/ops/composite.h"
#include "engine/ops/precision.h"
#include "engine/train/layers/support.h"

namespace engine::losses {

using namespace internal;

namespace {

Value weighted_mean(const Value& losses, const Operand& weights) {
  if (!weights.has_value()) return reduce_mean(losses);
  Value factors = cast(weights, losses.dtype());
  const int rank = factors.shape().rank();
  require(rank >= 0 && rank <= losses.shape().rank(), "the weights have shape {}, but the losses have shape {}",
          factors.shape(), losses.shape());
  for (int axis = rank; axis < losses.shape().rank(); ++axis) factors = expand_dims(factors, -1);
  factors = broadcast_to(factors, shape(losses));
  return divide_no_nan(reduce_sum(multiply_no_nan(losses, factors)), reduce_sum(factors));
}

// `each` gives the losses from the predictions, in float32 at least.
Value mean_loss(std::string_view default_name, const Operand& predictions, const LossOptions& options,
                const std::function<Value(const Value&)>& each) {
  const Value predicted = convert_to_tensor(predictions);
  const Composite composite(predicted, options.name, default_name);
  return at_call_site([&] {
    require(is_floating(predicted.dtype()), "{} needs floating-point predictions, not {}", default_name,
            predicted.dtype());
    return composite.result(weighted_mean(each(widened(predicted)), options.weights), predicted.dtype());
  });
}

Value targets(const Operand& labels, const Value& predicted) {
  return labels_like(labels, predicted, predicted.dtype());
}

}  // namespace

Value mean_squared_error(const Operand& labels, const Operand& predictions, const LossOptions& options) {
  return mean_loss("mean_squared_error", predictions, options,
                   [&](const Value& predicted) { return squared_difference(predicted, targets(labels, predicted)); });
}

Value mean_absolute_error(const Operand& labels, const Operand& predictions, const LossOptions& options) {
  return mean_loss("mean_absolute_error", predictions, options,
                   [&](const Value& predicted) { return abs(predicted - targets(labels, predicted)); });
}

Value huber(const Operand& labels, const Operand& predictions, double delta, const LossOptions& options) {
  return mean_loss("huber", predictions, options, [&](const Value& predicted) {
    require(delta > 0, "delta must be positive, not {}", delta);
    const Value error = abs(predicted - targets(labels, predicted));
    const Value quadratic = minimum(error, delta);
    return quadratic * (error - 0.5 * quadratic);
  });
}

Value softmax_cross_entropy(const Operand& labels, const Operand& logits, const LossOptions& options) {
  return mean_loss("softmax_cross_entropy", logits, options, [&](const Value& predicted) {
    return nn::softmax_cross_entropy_with_logits(targets(labels, predicted), predicted);
  });
}

Value sparse_softmax_cross_entropy(const Operand& labels, const Operand& logits, const LossOptions& options) {
  return mean_loss("sparse_softmax_cross_entropy", logits, options, [&](const Value& predicted) {
    const Value classes = convert_to_tensor(labels);
    require(is_integer(classes.dtype()),
            "the labels must be class numbers, not {}; softmax_cross_entropy takes probabilities", classes.dtype());
    return nn::sparse_softmax_cross_entropy_with_logits(classes.dtype() == int32 ? classes : cast(classes, int64),
                                                        predicted);
  });
}

Value sigmoid_cross_entropy(const Operand& labels, const Operand& logits, const LossOptions& options) {
  return mean_loss("sigmoid_cross_entropy", logits, options, [&](const Value& predicted) {
    return nn::sigmoid_cross_entropy_with_logits(targets(labels, predicted), predicted);
  });
}

}  // namespace engine::losses
