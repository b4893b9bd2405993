// Batch normalization, as one op and from its parts.
#include "engine/array.h"
#include "engine/math.h"
#include "engine/nn.h"
#include "engine/ops/composite.h"
#include "engine/ops/nn/attributes.h"
#include "engine/ops/nn/window.h"
#include "engine/ops/precision.h"
#include "engine/ops/support.h"

namespace engine {
namespace internal {
namespace {

// Moves between the images and vectors with an element for each channel.
class ChannelLayout {
 public:
  explicit ChannelLayout(const NodeView& node)
      : rank_(node.attr<std::string>("data_format").size() == 5 ? 5 : 4),
        axis_(has_channels_first(node, rank_) ? 1 : rank_ - 1) {}

  int rank() const { return rank_; }
  int axis() const { return axis_; }

  std::vector<int32_t> other_axes() const {
    std::vector<int32_t> axes;
    for (int axis = 0; axis < rank_; ++axis) {
      if (axis != axis_) axes.push_back(axis);
    }
    return axes;
  }

  // `vector` in a shape that broadcasts along the channels.
  Value spread(Value vector) const {
    for (int axis = axis_ + 1; axis < rank_; ++axis) vector = expand_dims(vector, -1);
    return vector;
  }

  // How many elements of `x` each channel has.
  Value count(const Value& x) const { return cast(reduce_prod(gather(shape(x, int64), other_axes())), x.dtype()); }

 private:
  int rank_;
  int axis_;
};

// Checks the images in input `images`, and the vectors in the inputs after it up to `last`. Gives the images' shape.
Shape check_channels(const ShapeContext& context, int images, int last) {
  const ChannelLayout layout(context);
  Shape x = with_rank(context.input_shape(images), layout.rank(), "the input");
  for (int i = images + 1; i <= last; ++i) {
    const std::string& name = context.node().def->inputs[i].name;
    const int64_t length = with_rank(context.input_shape(i), 1, name)[0];
    x.set(layout.axis(), merge_dims(x[layout.axis()], length, text("the channels of the input and of {}", name)));
  }
  return x;
}

bool uses_running_statistics(const NodeView& node) {
  return !node.attr<bool>("is_training") || node.attr<float>("exponential_avg_factor") != 1;
}

void batch_norm_shape(ShapeContext& context) {
  const Shape x = check_channels(context, 0, uses_running_statistics(context) ? 4 : 2);
  context.set_output(x);
  for (int i = 1; i <= 4; ++i) context.set_output(i, {x[ChannelLayout(context).axis()]});
  if (context.output_count() == 6) context.set_output(5, Shape());
}

Values lower_batch_norm(const LowerContext& context) {
  const ChannelLayout layout(context);
  const DType type = context.input_type(1);
  const Value x = cast(context.input(0), type), &scale = context.input(1), &offset = context.input(2);
  const float epsilon = context.attr<float>("epsilon");
  Values outputs;
  if (context.attr<bool>("is_training")) {
    const Value mean = reduce_mean(x, layout.other_axes()), centered = x - layout.spread(mean);
    const Value variance = reduce_mean(square(centered), layout.other_axes()), count = layout.count(x);
    const auto running = [&](int input, const Value& of_batch) {
      const float weight = context.attr<float>("exponential_avg_factor");
      return weight == 1 ? of_batch : (1 - weight) * context.input(input) + weight * of_batch;
    };
    outputs = {centered * layout.spread(scale * rsqrt(variance + epsilon)) + layout.spread(offset), running(3, mean),
               running(4, variance * (count / maximum(count - 1, 1))), mean, variance};
  } else {
    const Value &mean = context.input(3), &variance = context.input(4);
    const Value factor = scale * rsqrt(variance + epsilon);
    outputs = {x * layout.spread(factor) + layout.spread(offset - mean * factor), mean, variance, mean, variance};
  }
  outputs[0] = cast(outputs[0], context.output_type());
  if (context.output_count() == 6) outputs.push_back(scalar_like(scale, 0));
  return outputs;
}

// The usual case, training with only y in the loss, has an op that takes fewer passes than the general rule.
GradientRule batch_norm_gradient(std::string grad_type, GradientRule general) {
  return [grad_type = std::move(grad_type), general = std::move(general)](const GradientContext& context) -> Values {
    bool is_usual = context.attr<bool>("is_training");
    for (int i = 1; i < context.output_count(); ++i) is_usual &= !context.has_grad(i);
    if (!is_usual) return general(context);
    Operands inputs = {context.grad(), context.input(0), context.input(1)};
    for (int i = 3; i < context.output_count(); ++i) inputs.emplace_back(context.output(i));
    const Operation grads = make_operation(grad_type, inputs, attrs_for(grad_type, context));
    return {grads.output(0), grads.output(1), grads.output(2)};
  };
}

void batch_norm_grad_shape(ShapeContext& context) {
  const Shape x = merge_shapes(check_channels(context, 1, 4), context.input_shape(0));
  context.set_output(x);
  for (int i = 1; i <= 4; ++i) context.set_output(i, {i <= 2 ? x[ChannelLayout(context).axis()] : 0});
}

// Inputs 3 and 4 are the mean and the variance that the forward op normalized with.
Values lower_batch_norm_grad(const LowerContext& context) {
  const ChannelLayout layout(context);
  const DType type = context.input_type(2);
  const Value grad = cast(context.input(0), type), x = cast(context.input(1), type);
  const Value centered = x - layout.spread(context.input(3));
  const Value inverse_deviation = rsqrt(context.input(4) + context.attr<float>("epsilon"));
  const Value of_offset = reduce_sum(grad, layout.other_axes());
  const Value of_scale = reduce_sum(grad * centered, layout.other_axes()) * inverse_deviation;
  Value of_normalized = grad;
  if (context.attr<bool>("is_training")) {
    const Value count = layout.count(x);
    of_normalized =
        grad - layout.spread(of_offset / count) - centered * layout.spread(of_scale * inverse_deviation / count);
  }
  const Value of_x = of_normalized * layout.spread(context.input(2) * inverse_deviation);
  const Value unused = convert_to_tensor(Tensor(type, {0}));
  return {cast(of_x, context.output_type()), of_scale, of_offset, unused, unused};
}

void register_version(OpRegistry& registry, int version) {
  const std::string suffix = version == 1 ? "" : text("V{}", version);
  const char* types = version == 1 ? "T: float" : "T: float, U: float";
  const char* vector = version == 1 ? "T" : "U";
  const std::string third_reserve = version == 3 ? ", reserve_space_3: U" : "";
  const int first_unused = version == 3 ? 4 : 3;
  Attrs attrs = {{"epsilon", 0.0001F}, {"data_format", "NHWC"}, {"is_training", true}};

  registry.add(computed_in_float32(differentiate_by_lowering(
      {.signature = text("FusedBatchNormGrad{0}<{1}>(y_backprop: T, x: T, scale: {2}, reserve_space_1: {2}, "
                         "reserve_space_2: {2}{3}) -> (x_backprop: T, scale_backprop: {2}, offset_backprop: {2}, "
                         "reserve_space_{4}: {2}, reserve_space_{5}: {2})",
                         suffix, types, vector, third_reserve, first_unused, first_unused + 1),
       .attrs = attrs,
       .shape = batch_norm_grad_shape,
       .lower = lower_batch_norm_grad})));

  attrs.emplace_back("exponential_avg_factor", 1.0F);
  OpDef forward = differentiate_by_lowering(
      {.signature = text("FusedBatchNorm{0}<{1}>(x: T, scale: {2}, offset: {2}, mean: {2}, variance: {2}) -> (y: T, "
                         "batch_mean: {2}, batch_variance: {2}, reserve_space_1: {2}, reserve_space_2: {2}{3})",
                         suffix, types, vector, third_reserve),
       .attrs = attrs,
       .shape = batch_norm_shape,
       .lower = lower_batch_norm});
  forward.gradient = batch_norm_gradient("FusedBatchNormGrad" + suffix, forward.gradient);
  registry.add(computed_in_float32(std::move(forward)));
}

void global_normalization_shape(ShapeContext& context) {
  const Shape x = with_rank(context.input_shape(0), 4, "the input");
  for (int i = 1; i <= 4; ++i) merge_shapes({x[3]}, context.input_shape(i));
  context.set_output(x);
}

Values lower_global_normalization(const LowerContext& context) {
  const Operand scale = context.attr<bool>("scale_after_normalization") ? context.input(4) : Operand();
  return {nn::batch_normalization(context.input(0), context.input(1), context.input(2), context.input(3), scale,
                                  context.attr<float>("variance_epsilon"))};
}

}  // namespace

void register_batch_norm_ops(OpRegistry& registry) {
  for (int version = 1; version <= 3; ++version) register_version(registry, version);
  registry.add(computed_in_float32(differentiate_by_lowering(
      {.signature = "BatchNormWithGlobalNormalization<T: float>(t: T, m: T, v: T, beta: T, gamma: T) -> (result: T)",
       .attrs = {{"variance_epsilon", Attr()}, {"scale_after_normalization", Attr()}},
       .shape = global_normalization_shape,
       .lower = lower_global_normalization})));
}

}  // namespace internal

namespace nn {

using namespace internal;

Value batch_normalization(const Operand& x, const Operand& mean, const Operand& variance, const Operand& offset,
                          const Operand& scale, double variance_epsilon, std::string_view name) {
  const Value input = convert_together({x, mean, variance})[0];
  const Composite composite(input, name, "batch_normalization");
  const auto wide = [&](const Operand& operand) { return widened_for(input.dtype(), operand); };
  Value factor = rsqrt(wide(variance) + variance_epsilon);
  if (scale.has_value()) factor = factor * wide(scale);
  const Value shift = wide(mean) * factor;
  return composite.result(widened(input) * factor + (offset.has_value() ? wide(offset) - shift : -shift),
                          input.dtype());
}

FusedBatchNorm fused_batch_norm(const Operand& x, const Operand& scale, const Operand& offset,
                                const FusedBatchNormOptions& options) {
  const Value images = convert_to_tensor(x);
  require((options.mean.has_value() && options.variance.has_value()) ||
              (options.is_training && options.exponential_avg_factor == 1),
          "inference, and an exponential_avg_factor other than 1, need the options mean and variance");
  const DType type = images.dtype() == float64 ? float64 : float32;
  const auto or_empty = [&](const Operand& statistic) { return statistic.has_value() ? statistic : Tensor(type, {0}); };
  const Operation operation =
      make_operation("FusedBatchNormV3", {images, scale, offset, or_empty(options.mean), or_empty(options.variance)},
                     {{"epsilon", options.epsilon},
                      {"data_format", format_name(options.data_format, images.shape().rank())},
                      {"is_training", options.is_training},
                      {"exponential_avg_factor", options.exponential_avg_factor}},
                     options.name);
  return {operation.output(0), operation.output(1), operation.output(2)};
}

}  // namespace nn
}  // namespace engine
