// Accuracies, and the running mean.
#include "engine/metrics.h"

#include <limits>

#include "engine/array.h"
#include "engine/graph/operand_types.h"
#include "engine/math.h"
#include "engine/ops/composite.h"
#include "engine/train/layers/support.h"

namespace engine::metrics {

using namespace internal;

namespace {

Value share_right(std::string_view default_name, std::string_view name, const Operand& logits,
                  const std::function<Value(const Value&)>& is_right) {
  const Value scores = convert_to_tensor(logits);
  const Composite composite(scores, name, default_name);
  return at_call_site([&] { return composite.result(reduce_mean(cast(is_right(scores), float32))); });
}

// For each example, whether it has no NaN along the last axis.
Value is_free_of_nan(const Value& rows) { return !reduce_any(is_nan(cast(rows, float32)), -1); }

// The labels as int64 numbers of the shape of `predicted`; -1 for one that names no class.
Value class_numbers(const Operand& labels, const Value& scores, const Value& predicted) {
  // With one class every prediction would be right.
  require(scores.shape().rank() != 0 && scores.shape()[-1] != 1,
          "the logits have shape {}, with one class; binary_accuracy takes a single logit", scores.shape());
  const Value given = convert_to_tensor(labels);
  if (given.shape().has_rank() && given.shape().rank() == scores.shape().rank()) {
    const Value rows = labels_like(given, scores, float32);
    return labels_like(where(is_free_of_nan(rows) && reduce_any(rows > 0, -1), argmax(rows, -1), -1), predicted, int64);
  }
  return labels_like(is_floating(given.dtype()) ? where(is_nan(given), -1, given) : given, predicted, int64);
}

}  // namespace

Value accuracy(const Operand& labels, const Operand& logits, std::string_view name) {
  return share_right("accuracy", name, logits, [&](const Value& scores) {
    const Value predicted = argmax(scores, -1);
    const Value is_label = equal(predicted, class_numbers(labels, scores, predicted));
    return is_label && is_free_of_nan(scores);
  });
}

// Not nn::in_top_k, for which equal logits are all in the top, and a class masked with minus infinity spoils its row.
Value top_k_accuracy(const Operand& labels, const Operand& logits, int64_t k, std::string_view name) {
  return share_right("top_k_accuracy", name, logits, [&](const Value& scores) {
    const Value label = expand_dims(class_numbers(labels, scores, argmax(scores, -1)), -1);
    const Value classes = cast(range(dimension(scores, -1), {}, {}, {.dtype = int32}), int64);
    const Value is_label = equal(classes, label);
    const Value own = reduce_sum(where(is_label, scores, 0), -1, {.keepdims = true});
    const Value is_ahead = where(classes<label, scores >= own, scores> own);
    const Value is_in_top = reduce_sum(cast(is_ahead, int64), -1) < positive(k, "k");
    return is_in_top && reduce_any(is_label, -1) && is_free_of_nan(scores);
  });
}

Value binary_accuracy(const Operand& labels, const Operand& logits, std::string_view name) {
  return share_right("binary_accuracy", name, logits, [&](const Value& scores) {
    const Value truth = labels_like(labels, scores, float32);
    // A NaN fails both.
    return (truth > 0.5 && scores > 0) || (truth <= 0.5 && scores <= 0);
  });
}

void Mean::add(double value, double weight) {
  require(weight >= 0, "a weight cannot be {}", weight);
  // The mean of an empty batch is NaN, and counts for nothing.
  if (weight > 0) sum_ += value * weight;
  weight_ += weight;
}

double Mean::result() const { return weight_ > 0 ? sum_ / weight_ : std::numeric_limits<double>::quiet_NaN(); }

void Mean::reset() { sum_ = weight_ = 0; }

Tensor Mean::save_state() const { return Tensor{sum_, weight_}; }

void Mean::restore_state(const Tensor& state) {
  require(state.dtype() == float64 && state.shape() == Shape{2}, "the state of a Mean is float64 [2], not {} {}",
          state.dtype(), state.shape());
  sum_ = state.values<double>()[0];
  weight_ = state.values<double>()[1];
}

}  // namespace engine::metrics
