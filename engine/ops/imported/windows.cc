// Relatives of convolution and pooling: those that optimize_for_inference fuses, and pooling that names its argmax
// indices.
#include "engine/array.h"
#include "engine/math.h"
#include "engine/ops/imported/register.h"
#include "engine/ops/nn/window.h"
#include "engine/ops/support.h"

namespace engine::internal {
namespace {

using Integers = std::vector<int64_t>;

// The node with the attributes that the geometry of a plain window takes for granted.
Node in_plain_layout(const NodeView& view) {
  Node node = view.node();
  node.type = "Conv2D";
  node.def = &op_registry().get(node.type);
  return node;
}

void fused_convolution_shape(ShapeContext& context) {
  const int count = context.input_count();
  Shape padded = with_rank(context.input_shape(0), 4, "the input");
  const Shape size = count == 4 ? with_rank(context.listed_shape(1), 2, "a resized image") : sub_shape(padded, 1, 3);
  merge_shapes(context.input_shape(count - 2), {4, 2});
  const std::optional<Integers> paddings = context.integers(count - 2);
  for (int axis = 0; axis < 4; ++axis) {
    const int64_t length = axis == 1 || axis == 2 ? size[axis - 1] : padded[axis];
    padded.set(axis, paddings ? add_dims(length, add_dims((*paddings)[2 * axis], (*paddings)[2 * axis + 1])) : -1);
  }
  const Node plain = in_plain_layout(context);
  const Shape filter = with_rank(context.input_shape(count - 1), 4, "the filter");
  context.set_output(convolution_window(NodeView(plain), padded, filter).output_shape());
}

Values lower_fused_convolution(const LowerContext& context) {
  const int count = context.input_count();
  Value images = context.input(0);
  if (count == 4) {
    const Attrs corners = {{"align_corners", context.attr<bool>("resize_align_corners")}};
    images = cast(make_op("ResizeBilinear", {images, context.input(1)}, corners), images.dtype());
  }
  images = make_op("MirrorPad", {images, context.input(count - 2)}, {{"mode", context.attr<std::string>("mode")}});
  return {make_op("Conv2D", {images, context.input(count - 1)},
                  {{"strides", context.attr<Integers>("strides")}, {"padding", context.attr<std::string>("padding")}})};
}

void argmax_pool_shape(ShapeContext& context) {
  const Node plain = in_plain_layout(context);
  const Shape pooled =
      pooling_window(NodeView(plain), with_rank(context.input_shape(0), 4, "the input")).output_shape();
  context.set_output(0, pooled);
  context.set_output(1, pooled);
}

Values lower_argmax_pool(const LowerContext& context) {
  const Attrs window = {{"ksize", context.attr<Integers>("ksize")},
                        {"strides", context.attr<Integers>("strides")},
                        {"padding", context.attr<std::string>("padding")}};
  const Value& images = context.input();
  const Value dims = shape(images, int64), pooled = make_op("MaxPool", {images}, window);
  Value positions = reshape(range(size(images, int64)), dims);
  if (!context.attr<bool>("include_batch_in_index")) positions = positions % reduce_prod(index(dims, {Slice{1}}));
  // That op takes, from its last input, the elements where the argmax indices stand. A float64 holds any position.
  const Operands inputs = {cast(images, float64), cast(pooled, float64), cast(positions, float64)};
  return {pooled, cast(make_op("MaxPoolGradGrad", inputs, window), context.output_type(1))};
}

void unpool_shape(ShapeContext& context) {
  merge_shapes(with_rank(context.input_shape(1), 4, "the gradient"), context.input_shape(2));
  context.set_output(with_rank(context.input_shape(0), 4, "the input"));
}

Values lower_unpool(const LowerContext& context) {
  const Value dims = shape(context.input(0), int64), total = reduce_prod(dims);
  Value places = cast(context.input(2), int64);
  if (!context.attr<bool>("include_batch_in_index")) {
    places = places + reshape(range(index(dims, {0})) * reduce_prod(index(dims, {Slice{1}})), {-1, 1, 1, 1});
  }
  return {reshape(scatter_nd(expand_dims(places, 4), context.input(1), expand_dims(total, 0)), dims)};
}

}  // namespace

void register_window_ops(OpRegistry& registry) {
  for (const bool resizes : {false, true}) {
    Attrs attrs = {{"mode", Attr()}, {"strides", Attr()}, {"padding", Attr()}};
    if (resizes) attrs.emplace_back("resize_align_corners", false);
    registry.add(differentiate_by_lowering(
        {.signature = text("Fused{}PadConv2D<T: float>(input: T, {}const paddings: int32, filter: T) -> (output: T)",
                           resizes ? "ResizeAnd" : "", resizes ? "const size: int32, " : ""),
         .attrs = std::move(attrs),
         .shape = fused_convolution_shape,
         .lower = lower_fused_convolution}));
  }
  const Attrs pool = {{"ksize", Attr()}, {"strides", Attr()}, {"padding", Attr()}, {"include_batch_in_index", false}};
  registry.add(differentiate_by_lowering(
      {.signature = "MaxPoolWithArgmax<T: number, Targmax: index = int64>(input: T) -> (output: T, argmax: Targmax)",
       .attrs = pool,
       .shape = argmax_pool_shape,
       .lower = lower_argmax_pool}));
  registry.add(differentiate_by_lowering(
      {.signature =
           "MaxPoolGradWithArgmax<T: number, Targmax: index>(input: T, grad: T, argmax: Targmax) -> (output: T)",
       .attrs = pool,
       .shape = unpool_shape,
       .lower = lower_unpool}));
}

}  // namespace engine::internal
