// Softmax, the cross-entropies, and other measures of predictions.
#include <limits>
#include <numeric>

#include "engine/array.h"
#include "engine/math.h"
#include "engine/nn.h"
#include "engine/ops/composite.h"
#include "engine/ops/math/broadcast.h"
#include "engine/ops/precision.h"
#include "engine/ops/support.h"

namespace engine {
namespace internal {
namespace {

Value sum_over_classes(const Value& x) { return reduce_sum(x, -1, {.keepdims = true}); }

// The gradient of the logits, from that of their softmax.
Value through_softmax(const Value& grad, const Value& probabilities) {
  return (grad - sum_over_classes(grad * probabilities)) * probabilities;
}

void softmax_shape(ShapeContext& context) {
  require_min_rank(context.input_shape(0), 1, "the logits");
  same_shape(context);
}

Values log_softmax_gradient(const GradientContext& context) {
  return {context.grad() - sum_over_classes(context.grad()) * exp(context.output())};
}

// Both cross-entropies give the losses, and softmax(logits) - labels as their derivative.
Value logits_gradient(const GradientContext& context, const Value& logits) {
  const Value of_loss = expand_dims(context.grad(0), -1) * context.output(1);
  return context.has_grad(1) ? of_loss + through_softmax(context.grad(1), nn::softmax(logits)) : of_loss;
}

void cross_entropy_shape(ShapeContext& context) {
  const Shape both =
      with_rank(broadcast_shapes(context.input_shape(0), context.input_shape(1)), 2, "the logits and the labels");
  context.set_output(0, {both[0]});
  context.set_output(1, both);
}

Values cross_entropy_gradient(const GradientContext& context) {
  const Value logits = broadcast_to(context.input(0), shape(context.output(1)));
  Values grads = {unbroadcast(logits_gradient(context, logits), context.input(0))};
  if (context.needs(1)) {
    const Value negated = expand_dims(context.grad(0), -1) * nn::log_softmax(logits) + context.grad(1);
    grads.push_back(unbroadcast(-negated, context.input(1)));
  }
  return grads;
}

Values lower_cross_entropy(const LowerContext& context) {
  const Value& labels = context.input(1);
  const Value logarithms = nn::log_softmax(broadcast_to(context.input(0), context.output_shape(1)));
  return {reduce_sum(labels * -logarithms, 1), exp(logarithms) - labels};
}

// The shape of a matrix of scores, input 0, that has a row for each of the labels in input 1.
Shape scores_shape(const ShapeContext& context) {
  const Shape scores = with_rank(context.input_shape(0), 2, "the scores of the classes");
  const Shape labels = with_rank(context.input_shape(1), 1, "the labels");
  return {merge_dims(scores[0], labels[0], "the numbers of rows and of labels"), scores[1]};
}

void sparse_cross_entropy_shape(ShapeContext& context) {
  const Shape logits = scores_shape(context);
  context.set_output(0, {logits[0]});
  context.set_output(1, logits);
}

void in_top_k_shape(ShapeContext& context) {
  if (context.input_count() == 3) with_rank(context.input_shape(2), 0, "k");
  context.set_output({scores_shape(context)[0]});
}

Values lower_in_top_k(const LowerContext& context) {
  return {nn::in_top_k(cast(context.input(1), int64), context.input(0), context.attr<int64_t>("k"))};
}

Values lower_l2_loss(const LowerContext& context) { return {reduce_sum(square(context.input())) * 0.5}; }

Value along_axis(const char* type, const Operand& logits, const nn::SoftmaxOptions& options) {
  const Value input = convert_to_tensor(logits);
  const int rank = input.shape().rank();
  if (options.axis == -1 || options.axis == rank - 1) return make_op(type, {input}, {}, options.name);
  require(rank >= 0, "a softmax along axis {} needs logits of known rank", options.axis);
  const Composite composite(input, options.name, type);
  std::vector<int32_t> exchange(rank);
  std::iota(exchange.begin(), exchange.end(), 0);
  std::swap(exchange[wrap_axis(options.axis, rank)], exchange.back());
  return composite.result(transpose(make_op(type, {transpose(input, exchange)}), exchange));
}

// The sparse cross-entropy op takes matrices, so other ranks go through as rows.
Value rows_of(const Value& x) {
  if (x.shape().rank() == 2) return x;
  const Value sizes = shape(x);
  return reshape(x, {reduce_prod(index(sizes, {Slice{.stop = -1}})), index(sizes, {-1})});
}

Value losses_like(const Value& losses, const Value& logits) {
  return logits.shape().rank() == 2 ? losses : reshape(losses, index(shape(logits), {Slice{.stop = -1}}));
}

}  // namespace

void register_loss_ops(OpRegistry& registry) {
  registry.add(computed_in_float32({.signature = "Softmax<T: float>(logits: T) -> (softmax: T)",
                                    .shape = softmax_shape,
                                    .gradient = [](const GradientContext& context) -> Values {
                                      return {through_softmax(context.grad(), context.output())};
                                    }}));
  registry.add(computed_in_float32({.signature = "LogSoftmax<T: float>(logits: T) -> (logsoftmax: T)",
                                    .shape = softmax_shape,
                                    .gradient = log_softmax_gradient}));
  registry.add(computed_in_float32(
      {.signature = "SoftmaxCrossEntropyWithLogits<T: float>(features: T, labels: T) -> (loss: T, backprop: T)",
       .shape = cross_entropy_shape,
       .gradient = cross_entropy_gradient,
       .lower = lower_cross_entropy}));
  registry.add(computed_in_float32({.signature = "SparseSoftmaxCrossEntropyWithLogits<T: float, Tlabels: index>"
                                                 "(features: T, labels: Tlabels) -> (loss: T, backprop: T)",
                                    .shape = sparse_cross_entropy_shape,
                                    .gradient = [](const GradientContext& context) -> Values {
                                      return {logits_gradient(context, context.input(0))};
                                    }}));
  registry.add(computed_in_float32(
      {.signature = "L2Loss<T: float>(t: T) -> (output: T)",
       .shape = scalar_shape,
       .gradient = [](const GradientContext& context) -> Values { return {context.input() * context.grad()}; },
       .lower = lower_l2_loss}));
  registry.add({.signature = "InTopK<T: index>(predictions: float32, targets: T) -> (precision: bool)",
                .attrs = {{"k", Attr()}},
                .shape = in_top_k_shape,
                .gradient = no_gradient,
                .lower = lower_in_top_k});
  registry.add({.signature = "InTopKV2<T: index>(predictions: float32, targets: T, k: T) -> (precision: bool)",
                .shape = in_top_k_shape,
                .gradient = no_gradient});
}

}  // namespace internal

namespace nn {

using namespace internal;

Value softmax(const Operand& logits, const SoftmaxOptions& options) { return along_axis("Softmax", logits, options); }

Value log_softmax(const Operand& logits, const SoftmaxOptions& options) {
  return along_axis("LogSoftmax", logits, options);
}

Value softmax_cross_entropy_with_logits(const Operand& labels, const Operand& logits, std::string_view name) {
  const Values operands = convert_together({logits, labels});
  const Value &scores = operands[0], &targets = operands[1];
  require_min_rank(scores.shape(), 1, "the logits");
  // A broadcast would turn a column of class numbers into a wrong loss and no error.
  require(scores.shape().is_compatible_with(targets.shape()),
          "the labels must have the shape of the logits, {}, but have {}", scores.shape(), targets.shape());
  const Composite composite(scores, name, "softmax_cross_entropy");
  // Not TensorFlow's op, whose gradient is right only for labels that sum to one.
  const Value weights = widened(targets), logarithms = log_softmax(widened(scores));
  // A class that is masked with a logit of -inf costs nothing unless it has a label.
  const Value finite = where(equal(weights, 0), maximum(logarithms, std::numeric_limits<float>::lowest()), logarithms);
  return composite.result(reduce_sum(weights * -finite, -1), scores.dtype());
}

Value sparse_softmax_cross_entropy_with_logits(const Operand& labels, const Operand& logits, std::string_view name) {
  const Value scores = convert_to_tensor(logits);
  const Composite composite(scores, name, "sparse_softmax_cross_entropy");
  Value classes = convert_to_tensor(labels);
  require_min_rank(scores.shape(), 1, "the logits");
  require(sub_shape(scores.shape(), 0, -1).is_compatible_with(classes.shape()),
          "the labels must have the shape of the logits, {}, less its last axis, but have {}", scores.shape(),
          classes.shape());
  if (scores.shape().rank() != 2) classes = reshape(classes, {-1});
  const Value losses = make_op("SparseSoftmaxCrossEntropyWithLogits", {rows_of(scores), classes});
  return composite.result(losses_like(losses, scores));
}

Value sigmoid_cross_entropy_with_logits(const Operand& labels, const Operand& logits, std::string_view name) {
  const Values operands = convert_together({logits, labels});
  const Value &scores = operands[0], &targets = operands[1];
  require(scores.shape().is_compatible_with(targets.shape()),
          "the labels must have the shape of the logits, {}, but have {}", scores.shape(), targets.shape());
  const Composite composite(scores, name, "sigmoid_cross_entropy");
  const Value x = widened(scores), z = widened(targets);
  // Both signs are folded onto the one where softplus is small, so a confident, right answer keeps its tiny loss.
  const Value is_positive = x >= 0;
  return composite.result(softplus(where(is_positive, -x, x)) + x * where(is_positive, 1 - z, -z), scores.dtype());
}

Value l2_loss(const Operand& t, std::string_view name) { return make_op("L2Loss", {t}, {}, name); }

Value in_top_k(const Operand& targets, const Operand& predictions, const Operand& k, std::string_view name) {
  return make_op("InTopKV2", {predictions, targets, k}, {}, name);
}

}  // namespace nn
}  // namespace engine
