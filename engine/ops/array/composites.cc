// Ops that imported graphs use, and that are a few other array ops put together.
#include "engine/math.h"
#include "engine/ops/array/dimensions.h"
#include "engine/ops/array/families.h"
#include "engine/ops/array/slices.h"

namespace engine::internal {
namespace {

void slice_update_rule(ShapeContext& context) {
  const Shape part = select_strided_slice(context, context.input_shape(0)).shape;
  require(broadcast_shapes(part, context.input_shape(4)).is_compatible_with(part),
          "a value of shape {} does not fit a slice of shape {}", context.input_shape(4), part);
  same_shape(context);
}

Values lower_slice_update(const LowerContext& context) {
  const Values& in = context.inputs();
  const Attrs masks = slice_masks(context);
  const Value part = shape(make_op("StridedSlice", {in[0], in[1], in[2], in[3]}, masks));
  const auto spread = [&](const Value& values) {
    return make_op("StridedSliceGrad", {shape(in[0], in[1].dtype()), in[1], in[2], in[3], values}, masks);
  };
  return {where(spread(ones(part, boolean)), spread(broadcast_to(in[4], part)), in[0])};
}

void sparse_to_dense_rule(ShapeContext& context) {
  const Shape& indices = context.input_shape(0);
  const Shape dense = context.listed_shape(1);
  require(indices.rank() <= 2, "the indices must have rank 2 or less, but have shape {}", indices);
  if (indices.has_rank())
    merge_dims(indices.rank() == 2 ? indices[1] : 1, dense.rank(), "the numbers of coordinates and axes");
  with_rank(context.input_shape(3), 0, "the default value");
  context.set_output(dense);
}

Values lower_sparse_to_dense(const LowerContext& context) {
  const Value places = reshape(context.input(0), {-1, size(context.input(1))});
  const Value values = broadcast_to(context.input(2), {dimension(places, 0)});
  return {tensor_scatter_nd_update(fill(context.input(1), context.input(3)), places, values)};
}

// How the patches lie along the rows or the columns of an image.
struct PatchAxis {
  int64_t size, stride, rate;

  PatchAxis(const NodeView& view, int axis)
      : size(entry(view, "ksizes", axis)), stride(entry(view, "strides", axis)), rate(entry(view, "rates", axis)) {}

  int64_t span() const { return (size - 1) * rate + 1; }

  static int64_t entry(const NodeView& view, const char* name, int axis) {
    const auto& list = view.attr<Integers>(name);
    require(list.size() == 4 && list[0] == 1 && list[3] == 1 && list[axis] > 0 && list[axis] <= INT32_MAX,
            "the attribute '{}' must be [1, rows, columns, 1], with positive numbers", name);
    return list[axis];
  }
};

bool pads_patches(const NodeView& view) {
  const auto& padding = view.attr<std::string>("padding");
  require(padding == "SAME" || padding == "VALID", "the attribute 'padding' must be SAME or VALID");
  return padding == "SAME";
}

void patches_rule(ShapeContext& context) {
  Shape result = with_rank(context.input_shape(0), 4, "the images");
  for (const int axis : {1, 2}) {
    const PatchAxis patch(context, axis);
    const int64_t overhang = pads_patches(context) ? 0 : patch.span() - 1;
    result.set(3, multiply_dims(result[3], patch.size));
    if (result[axis] < 0) continue;
    // As in TensorFlow, a patch that is a little too long gives an empty result.
    const int64_t count = (add_dims(result[axis], patch.stride - 1) - overhang) / patch.stride;
    require(count >= 0, "a patch of length {} does not fit in {}", patch.span(), context.input_shape(0));
    result.set(axis, count);
  }
  context.set_output(result);
}

// Gathers the columns of each patch and then its rows, which gives [batch, patch row, row, patch column, column,
// depth].
Values lower_patches(const LowerContext& context) {
  Value patches = context.input();
  Operand depth = dimension(patches, 3);
  for (const int axis : {2, 1}) {
    const PatchAxis patch(context, axis);
    const Value length = dimension(patches, axis);
    const Value starts =
        range(0, pads_patches(context) ? length : maximum(length - (patch.span() - 1), 0), patch.stride);
    if (pads_patches(context)) {
      const Value margin = maximum((size(starts) - 1) * patch.stride + patch.span() - length, 0);
      const Value before = floordiv(margin, 2);
      patches =
          pad(patches, one_hot({axis}, rank(patches), {.axis = 0, .dtype = int32}) * stack({before, margin - before}));
    }
    patches = gather(patches, expand_dims(starts, 1) + range(0, patch.span(), patch.rate), {.axis = axis});
    depth = depth * patch.size;
  }
  return {reshape(transpose(patches, {0, 1, 3, 2, 4, 5}),
                  {dimension(patches, 0), dimension(patches, 1), dimension(patches, 3), depth})};
}

}  // namespace

void register_composite_array_ops(OpRegistry& registry) {
  registry.add(differentiate_by_lowering(
      {.signature = "TensorStridedSliceUpdate<T: plain, Index: index>"
                    "(input: T, const begin: Index, const end: Index, const strides: Index, value: T) -> (output: T)",
       .attrs = default_slice_masks(),
       .shape = slice_update_rule,
       .lower = lower_slice_update}));
  // `validate_indices` asks for sorted indices, which make no difference to the result. Their range is always checked.
  registry.add(differentiate_by_lowering(
      {.signature = "SparseToDense<T: any, Tindices: index>(sparse_indices: Tindices, const output_shape: Tindices, "
                    "sparse_values: T, default_value: T) -> (dense: T)",
       .attrs = {{"validate_indices", true}},
       .shape = sparse_to_dense_rule,
       .lower = lower_sparse_to_dense}));
  registry.add(differentiate_by_lowering(
      {.signature = "ExtractImagePatches<T: plain>(images: T) -> (patches: T)",
       .attrs = {{"ksizes", Attr()}, {"strides", Attr()}, {"rates", Attr()}, {"padding", Attr()}},
       .shape = patches_rule,
       .lower = lower_patches}));
  registry.add(
      {.signature = "Empty<dtype: plain|string>(const shape: int32) -> (output: dtype)",
       .attrs = {{"init", false}},
       .shape = [](ShapeContext& context) { context.set_output(context.listed_shape(0)); },
       .gradient = no_gradient,
       .lower = [](const LowerContext& context) { return Values{zeros(context.input(), context.output_type())}; }});
  registry.add({.signature = "DeepCopy<T: any>(x: T) -> (y: T)",
                .shape = same_shape,
                .gradient = identity_gradient,
                .is_view = true});
}

}  // namespace engine::internal
