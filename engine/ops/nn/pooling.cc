// Max and average pooling, with the ops of their gradients.
#include <limits>

#include "engine/array.h"
#include "engine/math.h"
#include "engine/nn.h"
#include "engine/ops/composite.h"
#include "engine/ops/nn/attributes.h"
#include "engine/ops/nn/window.h"
#include "engine/ops/support.h"

namespace engine {
namespace internal {
namespace {

using Integers = std::vector<int64_t>;

// With the argmax indices of the windows fixed, `scatter` and `gather` are linear, and each is the other's gradient.
struct MaxPoolFamily {
  const char* forward;
  const char* scatter;
  const char* gather;
  int rank;
  // The sizes and strides are the last two inputs, not attributes.
  bool has_size_inputs = false;
};

constexpr MaxPoolFamily kMaxPool = {"MaxPool", "MaxPoolGrad", "MaxPoolGradGrad", 4};
constexpr MaxPoolFamily kMaxPoolV2 = {"MaxPoolV2", "MaxPoolGradV2", "MaxPoolGradGradV2", 4, true};
constexpr MaxPoolFamily kMaxPool3D = {"MaxPool3D", "MaxPool3DGrad", "MaxPool3DGradGrad", 5};

Shape pooled_shape(const NodeView& node, const Shape& input, int rank, bool has_size_inputs = false) {
  const Shape images = with_rank(input, rank, "the input");
  if (!has_size_inputs) return pooling_window(node, images).output_shape();
  const auto ksize = node.integers(node.input_count() - 2), strides = node.integers(node.input_count() - 1);
  return ksize && strides ? pooling_window(node, images, *ksize, *strides).output_shape() : Shape::unknown(rank);
}

ShapeRule max_pool_backward_shape(const MaxPoolFamily& family, bool scatters) {
  return [&family, scatters](ShapeContext& context) {
    const Shape input = with_rank(context.input_shape(0), family.rank, "the input");
    const Shape pooled =
        merge_shapes(pooled_shape(context, input, family.rank, family.has_size_inputs), context.input_shape(1));
    merge_shapes(scatters ? pooled : input, context.input_shape(2));
    require(context.input_type(0) == context.input_type(2), "the input is {}, but the gradient is {}",
            context.input_type(0), context.input_type(2));
    context.set_output(scatters ? input : pooled);
  };
}

Value max_pool_backward(const GradientContext& context, const MaxPoolFamily& family, const char* type,
                        const Value& pooled) {
  Operands inputs = {context.input(0), pooled, context.grad()};
  if (family.has_size_inputs) {
    inputs.emplace_back(context.input(context.input_count() - 2));
    inputs.emplace_back(context.input(context.input_count() - 1));
  }
  Attrs attrs = attrs_for(type, context);
  if (type == family.gather && context.attr<std::string>("padding") == "EXPLICIT") {
    // That op takes no explicit padding, so its inputs get it beforehand.
    const Tensor paddings(context.attr<Integers>("explicit_paddings"), {4, 2});
    inputs[0] = pad(inputs[0], paddings, {.constant_values = -std::numeric_limits<double>::infinity()});
    inputs[2] = pad(inputs[2], paddings);
    set_attr(attrs, "padding", "VALID");
  }
  return make_op(type, inputs, attrs);
}

GradientRule max_pool_backward_gradient(const MaxPoolFamily& family, const char* transposed) {
  return [&family, transposed](const GradientContext& context) -> Values {
    // A small change of the input moves no argmax.
    const auto flat = [&](int index) { return context.needs(index) ? zeros_like(context.input(index)) : Value(); };
    return {flat(0), flat(1), max_pool_backward(context, family, transposed, context.input(1))};
  };
}

Lowering sizes_to_attrs(const char* type) {
  return [type](const LowerContext& context) -> Values {
    const int count = context.input_count() - 2;
    Attrs attrs = attrs_for(type, context);
    set_attr(attrs, "ksize", *context.integers(count));
    set_attr(attrs, "strides", *context.integers(count + 1));
    return {make_op(type, Values(context.inputs().begin(), context.inputs().begin() + count), attrs)};
  };
}

// MaxPool3DGrad has a second type variable, which the compiler would leave narrow.
Values widen_max_pool_3d_grad(const LowerContext& context) {
  Operands inputs;
  for (const Value& input : context.inputs()) inputs.emplace_back(cast(input, float32));
  return {cast(make_op(kMaxPool3D.scatter, inputs, attrs_for(kMaxPool3D.scatter, context)), context.output_type())};
}

Attrs pool_attrs(int rank, bool has_size_inputs = false) {
  Attrs attrs = {{"padding", Attr()}, {"data_format", format_name(nn::DataFormat::channels_last, rank)}};
  if (!has_size_inputs) attrs.insert(attrs.end(), {{"ksize", Attr()}, {"strides", Attr()}});
  return attrs;
}

void register_max_pool(OpRegistry& registry, const MaxPoolFamily& family) {
  const Attrs attrs = pool_attrs(family.rank, family.has_size_inputs);
  Attrs padded_attrs = attrs;
  if (&family == &kMaxPool) padded_attrs.emplace_back("explicit_paddings", Integers());
  const char* sizes = family.has_size_inputs ? ", const ksize: int32, const strides: int32" : "";
  const auto lowering = [&](const char* type) { return family.has_size_inputs ? sizes_to_attrs(type) : Lowering(); };
  const auto backward_signature = [&](const char* type, bool has_input_type) {
    return text("{0}<T: float{1}>(orig_input: {2}, orig_output: {2}, grad: T{3}) -> (output: T)", type,
                has_input_type ? ", TInput: float" : "", has_input_type ? "TInput" : "T", sizes);
  };

  registry.add({.signature = text("{}<T: number>(input: T{}) -> (output: T)", family.forward, sizes),
                .attrs = padded_attrs,
                .shape =
                    [&family](ShapeContext& context) {
                      context.set_output(
                          pooled_shape(context, context.input_shape(0), family.rank, family.has_size_inputs));
                    },
                .gradient = [&family](const GradientContext& context) -> Values {
                  return {max_pool_backward(context, family, family.scatter, context.output())};
                },
                .lower = lowering(kMaxPool.forward)});
  registry.add({.signature = backward_signature(family.scatter, &family == &kMaxPool3D),
                .attrs = padded_attrs,
                .shape = max_pool_backward_shape(family, true),
                .gradient = max_pool_backward_gradient(family, family.gather),
                .lower = &family == &kMaxPool3D ? widen_max_pool_3d_grad : lowering(kMaxPool.scatter)});
  registry.add({.signature = backward_signature(family.gather, false),
                .attrs = attrs,
                .shape = max_pool_backward_shape(family, false),
                .gradient = max_pool_backward_gradient(family, family.scatter),
                .lower = lowering(kMaxPool.gather)});
}

void register_avg_pool(OpRegistry& registry, const char* forward, const char* input_name, const char* backward,
                       int rank) {
  registry.add(
      {.signature = text("{}<T: float>({}: T) -> (output: T)", forward, input_name),
       .attrs = pool_attrs(rank),
       .shape =
           [rank](ShapeContext& context) { context.set_output(pooled_shape(context, context.input_shape(0), rank)); },
       .gradient = [backward](const GradientContext& context) -> Values {
         return {make_op(backward, {shape(context.input()), context.grad()}, attrs_for(backward, context))};
       }});
  registry.add({.signature = text("{}<T: float>(const orig_input_shape: int32, grad: T) -> (output: T)", backward),
                .attrs = pool_attrs(rank),
                .shape =
                    [rank](ShapeContext& context) {
                      const Shape input = with_rank(context.listed_shape(0), rank, "the input");
                      merge_shapes(pooled_shape(context, input, rank), context.input_shape(1));
                      context.set_output(input);
                    },
                .gradient = [forward](const GradientContext& context) -> Values {
                  return {Value(), make_op(forward, {context.grad()}, attrs_for(forward, context))};
                }});
}

Value pool(const char* type_2d, const char* type_3d, const Operand& input, const nn::PoolOptions& options) {
  const Value images = convert_to_tensor(input);
  // Where the input's rank is unknown, the window tells it; a single size means images.
  int spatial_rank = options.ksize.size() == 3 ? 3 : 2;
  if (images.shape().has_rank()) spatial_rank = images.shape().rank() - 2;
  require(spatial_rank >= 1 && spatial_rank <= 3, "pooling needs an input of rank 3, 4 or 5, not one of shape {}",
          images.shape());
  const Integers& strides = options.strides.empty() ? options.ksize : options.strides;
  const Attrs attrs = {{"ksize", sizes_by_axis(options.ksize, spatial_rank, options.data_format, "ksize")},
                       {"strides", sizes_by_axis(strides, spatial_rank, options.data_format, "strides")},
                       {"padding", padding_name(options.padding)},
                       {"data_format", format_name(options.data_format, spatial_rank + 2)}};
  if (spatial_rank > 1) return make_op(spatial_rank == 2 ? type_2d : type_3d, {images}, attrs, options.name);
  const Composite composite(images, options.name, text("{}1D", type_2d));
  const int height = height_axis(options.data_format);
  return squeeze(make_op(type_2d, {expand_dims(images, height)}, attrs), {height}, composite.result_name());
}

}  // namespace

void register_pooling_ops(OpRegistry& registry) {
  register_max_pool(registry, kMaxPool);
  register_max_pool(registry, kMaxPoolV2);
  register_max_pool(registry, kMaxPool3D);
  register_avg_pool(registry, "AvgPool", "value", "AvgPoolGrad", 4);
  register_avg_pool(registry, "AvgPool3D", "input", "AvgPool3DGrad", 5);
}

}  // namespace internal

Value nn::max_pool(const Operand& input, const PoolOptions& options) {
  return internal::pool("MaxPool", "MaxPool3D", input, options);
}

Value nn::avg_pool(const Operand& input, const PoolOptions& options) {
  return internal::pool("AvgPool", "AvgPool3D", input, options);
}

}  // namespace engine
