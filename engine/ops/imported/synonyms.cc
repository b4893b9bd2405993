// Ops that are a line of other ops.
#include "engine/array.h"
#include "engine/linalg.h"
#include "engine/math.h"
#include "engine/ops/imported/register.h"
#include "engine/ops/support.h"

namespace engine::internal {
namespace {

void alike_shape(ShapeContext& context) {
  require(context.input_count() > 0, "there must be an input");
  Shape shape = Shape::unknown();
  for (int i = 0; i < context.input_count(); ++i) shape = merge_shapes(shape, context.input_shape(i));
  context.set_output(shape);
}

void rows_shape(ShapeContext& context) {
  alike_shape(context);
  Shape shape = context.output_shape();
  merge_dims(shape[0], 1, "the first dimension of each input and 1");
  shape.set(0, context.input_count());
  context.set_output(shape);
}

void cross_shape(ShapeContext& context) {
  alike_shape(context);
  merge_dims(context.output_shape()[-1], 3, "the last dimension and 3");
}

Values lower_cross(const LowerContext& context) {
  const auto turned = [&](int input, int places) { return roll(context.input(input), -places, -1); };
  return {turned(0, 1) * turned(1, 2) - turned(0, 2) * turned(1, 1)};
}

void product_shape(ShapeContext& context) {
  const Shape a = with_rank(context.input_shape(0), 2, "a"), b = with_rank(context.input_shape(1), 2, "b");
  const int flips_a = context.attr<bool>("transpose_a"), flips_b = context.attr<bool>("transpose_b");
  merge_dims(a[1 - flips_a], b[flips_b], "the inner dimensions");
  context.set_output({a[flips_a], b[1 - flips_b]});
}

Values lower_product(const LowerContext& context) {
  return {matmul(cast(context.input(0), float32), cast(context.input(1), float32),
                 {.transpose_a = context.attr<bool>("transpose_a"), .transpose_b = context.attr<bool>("transpose_b")})};
}

void sparse_product_shape(ShapeContext& context) {
  merge_shapes(context.input_shape(0), {with_rank(context.input_shape(1), 1, "the values")[0], 2});
  const Shape a = with_rank(context.listed_shape(2), 2, "a"), b = with_rank(context.input_shape(3), 2, "b");
  const int flips_a = context.attr<bool>("adjoint_a"), flips_b = context.attr<bool>("adjoint_b");
  merge_dims(a[1 - flips_a], b[flips_b], "the inner dimensions");
  context.set_output({a[flips_a], b[1 - flips_b]});
}

Values lower_sparse_product(const LowerContext& context) {
  const int flips_a = context.attr<bool>("adjoint_a");
  const Value places = cast(context.input(0), int64);
  const Value b = context.attr<bool>("adjoint_b") ? matrix_transpose(context.input(3)) : context.input(3);
  const Value terms = gather(b, index(places, {Slice{}, 1 - flips_a})) * expand_dims(context.input(1), 1);
  return {scatter_nd(index(places, {Slice{}, Slice{flips_a, flips_a + 1}}), terms,
                     {index(context.input(2), {flips_a}), index(shape(b, int64), {1})})};
}

void unravel_shape(ShapeContext& context) {
  context.set_output(concat_shapes(with_rank(context.input_shape(1), 1, "the dimensions"), context.input_shape(0)));
}

Values lower_unravel(const LowerContext& context) {
  const Value& dims = context.input(1);
  const Value strides = cumprod(dims, 0, {.exclusive = true, .reverse = true});
  const Value rows = floordiv(reshape(context.input(0), {1, -1}), expand_dims(strides, 1));
  // The first coordinate is not wrapped, so that the gather refuses an index out of range.
  const Value first = gather(range(index(dims, {0})), index(rows, {Slice{0, 1}}));
  return {reshape(concat({first, index(rows % expand_dims(dims, 1), {Slice{1}})}, 0), context.output_shape())};
}

}  // namespace

void register_synonym_ops(OpRegistry& registry) {
  const auto add = [&](const char* signature, Attrs attrs, ShapeRule shape, Lowering lower) {
    registry.add(differentiate_by_lowering(
        {.signature = signature, .attrs = std::move(attrs), .shape = std::move(shape), .lower = std::move(lower)}));
  };
  add("AccumulateNV2<T: number>(inputs: N*T) -> (sum: T)", {{"shape", Attr()}}, alike_shape,
      [](const LowerContext& context) { return Values{add_n(context.inputs())}; });
  add("ParallelConcat<T: plain>(values: N*T) -> (output: T)", {{"shape", Attr()}}, rows_shape,
      [](const LowerContext& context) { return Values{concat(context.inputs(), 0)}; });
  add("Cross<T: number>(a: T, b: T) -> (product: T)", {}, cross_shape, lower_cross);
  // The last two attributes are hints for speed.
  add("SparseMatMul<Ta: float32|bfloat16, Tb: float32|bfloat16>(a: Ta, b: Tb) -> (product: float32)",
      {{"transpose_a", false}, {"transpose_b", false}, {"a_is_sparse", false}, {"b_is_sparse", false}}, product_shape,
      lower_product);
  add("SparseTensorDenseMatMul<T: number, Tindices: index>(a_indices: Tindices, a_values: T, const a_shape: int64, "
      "b: T) -> (product: T)",
      {{"adjoint_a", false}, {"adjoint_b", false}}, sparse_product_shape, lower_sparse_product);
  registry.add({.signature = "UnravelIndex<Tidx: index>(indices: Tidx, dims: Tidx) -> (output: Tidx)",
                .shape = unravel_shape,
                .gradient = no_gradient,
                .lower = lower_unravel});
  registry.add({.signature = "GuaranteeConst<T: any>(input: T) -> (output: T)",
                .shape = same_shape,
                .gradient = identity_gradient,
                .is_view = true});
}

}  // namespace engine::internal
