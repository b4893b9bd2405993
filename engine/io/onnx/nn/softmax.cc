// Softmax and its relatives, and the losses of classifiers.
#include "engine/io/onnx/nn/families.h"
#include "engine/io/onnx/nn/sliding.h"
#include "engine/math.h"
#include "engine/nn.h"
#include "engine/ops/precision.h"

namespace engine::internal::onnx {
namespace {

using AlongAxis = Value (*)(const Value& x, int64_t axis);

Value hardmax(const Value& x, int64_t axis) {
  return one_hot(argmax(x, axis), dimension(x, axis), {.axis = axis, .dtype = x.dtype()});
}

Converter over_classes(AlongAxis apply) {
  return [apply](NodeContext& node) -> Outputs {
    const Value x = node.input(0);
    const int64_t stated = node.integer("axis", node.opset() < 13 ? 1 : -1);
    if (stated == -1) return apply(x, -1);
    if (node.opset() >= 13) return apply(x, wrap_axis(stated, node.rank(0)));
    // Before opset 13 the classes are all the axes from this one on.
    if (x.shape().has_rank() && wrap_axis(stated, x.shape().rank()) == x.shape().rank() - 1) return apply(x, -1);
    const Value dims = shape(x);
    const Value rows =
        reshape(x, {reduce_prod(index(dims, {Slice{.stop = stated}})), reduce_prod(index(dims, {Slice{stated}}))});
    return reshape(apply(rows, -1), dims);
  };
}

// `logarithms` has the classes last. Inputs 1 and 2 are the labels and the classes' weights.
Value likelihood_loss(const NodeContext& node, const Value& logarithms, int rank) {
  require(rank >= 2, "the scores need a batch and classes, but have the shape {}", node.input(0).shape());
  const std::string reduction = node.choice("reduction", {"mean", "sum", "none"});
  node.not_trainable(2);
  Value labels = cast(fitted(node.input(1), sub_shape(logarithms.shape(), 0, -1)), int64), is_ignored;
  if (node.has_attr("ignore_index")) {
    is_ignored = equal(labels, node.integer("ignore_index"));
    labels = where(is_ignored, 0, labels);
  }
  const auto unless_ignored = [&](const Value& x) { return is_ignored.has_value() ? where(is_ignored, 0, x) : x; };
  Value losses = -gather(logarithms, labels, {.axis = rank - 1, .batch_dims = rank - 1});
  const Value weights = node.has_input(2) ? gather(widened(node.input(2)), labels) : ones_like(losses);
  losses = unless_ignored(node.has_input(2) ? losses * weights : losses);
  if (reduction != "none") losses = reduce_sum(losses);
  if (reduction == "mean") losses = losses / reduce_sum(unless_ignored(weights));
  return cast(losses, node.input(0).dtype());
}

Outputs negative_log_likelihood(NodeContext& node) {
  return likelihood_loss(node, to_channels_last(widened(node.input(0)), node.rank(0)), node.rank(0));
}

Outputs softmax_cross_entropy(NodeContext& node) {
  const int rank = node.rank(0);
  const Value logarithms = nn::log_softmax(to_channels_last(widened(node.input(0)), rank));
  return {likelihood_loss(node, logarithms, rank),
          node.wants_output(1) ? cast(to_channels_first(logarithms, rank), node.input(0).dtype()) : Value()};
}

}  // namespace

void register_softmax_converters(ConverterTable& table) {
  table.add("Softmax", over_classes([](const Value& x, int64_t axis) { return nn::softmax(x, {.axis = axis}); }));
  table.add("LogSoftmax",
            over_classes([](const Value& x, int64_t axis) { return nn::log_softmax(x, {.axis = axis}); }));
  table.add("Hardmax", over_classes(hardmax));
  table.add("NegativeLogLikelihoodLoss", negative_log_likelihood);
  table.add("SoftmaxCrossEntropyLoss", softmax_cross_entropy);
}

}  // namespace engine::internal::onnx
