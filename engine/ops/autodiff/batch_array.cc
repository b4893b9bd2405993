// The batching rules of the ops that measure, reshape, slice, join, gather and scatter.
#include "engine/math.h"
#include "engine/ops/array/dimensions.h"
#include "engine/ops/array/gather.h"
#include "engine/ops/autodiff/batching.h"

namespace engine::internal {
namespace {

using Changes = std::vector<std::pair<int, Value>>;

Values shapes(const BatchContext& context) {
  Values results;
  for (int i = 0; i < context.input_count(); ++i) {
    const DType dtype = context.output_type(i);
    results.push_back(context.is_batched(i) ? example_shape(context.input(i), dtype) : shape(context.input(i), dtype));
  }
  return results;
}

Values reshaped(const BatchContext& context) {
  // A length of -1 could not be worked out for no examples.
  const Shape& known = context.output_shape();
  const Value dims = known.is_fully_defined() && known.rank() > 0 ? convert_to_tensor(known) : context.input(1);
  return {reshape(context.input(), prepend(context.count(), dims))};
}

Values squeezed(const BatchContext& context) {
  Integers axes = context.attr<Integers>("squeeze_dims");
  if (axes.empty()) {
    const Shape& dims = context.input_shape(0);
    if (!dims.is_fully_defined()) return {};
    for (int axis = 0; axis < dims.rank(); ++axis) {
      if (dims[axis] == 1) axes.push_back(axis);
    }
    if (axes.empty()) return {context.input()};
  }
  for (int64_t& axis : axes) axis = shifted(axis);
  return {squeeze(context.input(), axes)};
}

Values broadcast(const BatchContext& context, int data, int dims) {
  if (!context.output_shape().has_rank()) return {};
  return {broadcast_to(with_example_rank(context.input(data), context.output_shape().rank()),
                       prepend(context.count(), context.input(dims)))};
}

// An op whose input `axis` (from the end if negative) is an axis of all its inputs that are not `const`.
BatchRule with_axis_input(int axis) {
  const auto apply = [axis](const BatchContext& context) {
    const auto args = input_args(*context.node().def, context.node().attrs, context.inputs().size());
    Changes changed;
    for (int i = 0; i < context.input_count(); ++i) {
      if (!args[i]->is_const) changed.emplace_back(i, context.stacked(i));
    }
    const int place = axis < 0 ? context.input_count() + axis : axis;
    changed.emplace_back(place, shifted(context.input(place)));
    return context.rebuild(changed);
  };
  return {.apply = apply, .any_rank = true};
}

Values stacked_along_axis(const BatchContext& context) {
  Changes changed;
  for (int i = 0; i < context.input_count(); ++i) changed.emplace_back(i, context.stacked(i));
  return context.rebuild(changed, {{"axis", shifted(context.attr<int64_t>("axis"))}});
}

// An op whose inputs from 1 on list something for each axis; `firsts` have the entries for the new one.
BatchRule with_lists(std::vector<int> firsts) {
  const auto apply = [firsts = std::move(firsts)](const BatchContext& context) {
    Changes changed;
    for (int i = 1; i <= std::ssize(firsts); ++i) changed.emplace_back(i, prepend(firsts[i - 1], context.input(i)));
    return context.rebuild(changed);
  };
  return {.apply = apply, .any_rank = true};
}

Values padded(const BatchContext& context) {
  if (!context.only({0})) return {};
  return context.rebuild({{1, concat({zeros({1, 2}, context.input_type(1)), context.input(1)}, 0)}});
}

// Inputs 1 to 3 are the bounds and strides, and gain an entry that takes the whole of the new axis.
Values strided(const BatchContext& context, Changes changed) {
  for (int i = 1; i <= 3; ++i) changed.emplace_back(i, prepend(i == 3 ? 1 : 0, context.input(i)));
  Attrs masks;
  for (const std::string name : {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"}) {
    const bool is_bound = name == "begin_mask" || name == "end_mask";
    masks.emplace_back(name, static_cast<int64_t>(static_cast<uint64_t>(context.attr<int64_t>(name)) << 1 | is_bound));
  }
  return context.rebuild(changed, masks);
}

Values gathered(const BatchContext& context) {
  const std::optional<GatherAxes> axes = gather_axes(context);
  if (!axes) return {};
  const int axis = axes->axis, batch_dims = axes->batch_dims;
  if (batch_dims == 0 && context.only({0})) return {gather(context.input(0), context.input(1), {.axis = axis + 1})};
  if (context.only({1})) {
    const Value indices = move_axis(context.input(1), 0, batch_dims);
    return {move_axis(gather(context.input(0), indices, {.axis = axis, .batch_dims = batch_dims}), axis, 0)};
  }
  return {gather(context.input(0), context.stacked(1), {.axis = axis + 1, .batch_dims = batch_dims + 1})};
}

// Each example's number, in a shape that broadcasts with batched values whose examples have this rank.
Value example_numbers(const BatchContext& context, int rank, DType dtype) {
  return with_example_rank(cast(range(context.count()), dtype), rank);
}

// The coordinates in an input, each after the number of its example.
Value coordinates(const BatchContext& context, int input) {
  const Value given = context.stacked(input);
  const Value dims = concat({index(shape(given), {Slice{0, -1}}), ones({1}, int32)}, 0);
  return concat({broadcast_to(example_numbers(context, context.rank(input), given.dtype()), dims), given}, -1);
}

// Each example has segments of its own. An id that is out of range stays so.
Values segments(const BatchContext& context) {
  const Value ids = cast(context.stacked(1), int64), each = cast(reshape(context.input(2), {}), int64);
  const Value all = each * cast(context.count(), int64);
  const Value own = ids + example_numbers(context, context.rank(1), int64) * each;
  const Value placed = where(ids < 0, ids, where(ids < each, own, ids + all));
  const Value merged = make_op(context.node().type, {context.stacked(0), placed, all});
  return {reshape(merged, prepend(context.count(), prepend(each, example_shape(merged))))};
}

// An op that treats the trailing axes of its inputs [first, last) as payload: the examples go there.
Values trailing_axes(const BatchContext& context, int first, int last) {
  Changes changed;
  for (int i = 0; i < context.input_count(); ++i) {
    const bool is_data = i >= first && i < last;
    if (!is_data && context.is_batched(i)) return {};
    if (is_data) changed.emplace_back(i, move_axis(context.stacked(i), 0, context.rank(i)));
  }
  Values results = context.rebuild(changed);
  for (Value& result : results) {
    if (!result.shape().has_rank()) return {};
    result = move_axis(result, result.shape().rank() - 1, 0);
  }
  return results;
}

}  // namespace

void add_array_batch_rules(BatchRules& rules) {
  using Context = const BatchContext&;
  const auto any_rank = [](auto apply) { return BatchRule{.apply = apply, .any_rank = true}; };
  const auto measure = [](auto apply) { return BatchRule{.apply = apply, .any_rank = true, .gives_shared = true}; };
  rules.add({"Shape", "ShapeN"}, measure(shapes));
  rules.add({"Rank"}, measure([](Context c) { return Values{rank(c.input()) - 1}; }));
  rules.add({"Size"}, measure([](Context c) {
              return Values{cast(reduce_prod(example_shape(c.input(), int64)), c.output_type())};
            }));

  // Every result is given the shape that its example has, which is all that these two do.
  rules.add({"EnsureShape", "PlaceholderWithDefault"}, any_rank([](Context c) { return Values{identity(c.input())}; }));
  rules.add({"Reshape"}, any_rank(reshaped));
  rules.add({"Squeeze"}, any_rank(squeezed));
  rules.add({"BroadcastTo"}, {[](Context c) { return broadcast(c, 0, 1); }});
  rules.add({"Fill"}, {[](Context c) { return broadcast(c, 1, 0); }});
  rules.add({"Transpose", "ConjugateTranspose"},
            any_rank([](Context c) { return c.rebuild({{1, prepend(0, shifted(c.input(1)))}}); }));

  rules.add({"Concat", "Split"}, with_axis_input(0));
  rules.add({"ConcatV2", "SplitV", "Roll"}, with_axis_input(-1));
  rules.add({"Pack", "Unpack"}, any_rank(stacked_along_axis));
  rules.add({"OneHot"}, any_rank([](Context c) {
              return c.only({0}) ? c.rebuild({}, {{"axis", shifted(c.attr<int64_t>("axis"))}}) : Values();
            }));
  rules.add({"Tile"}, with_lists({1}));
  rules.add({"Slice"}, with_lists({0, -1}));
  rules.add({"Pad", "PadV2", "MirrorPad", "MirrorPadGrad"}, any_rank(padded));
  rules.add({"StridedSlice"}, any_rank([](Context c) { return strided(c, {}); }));
  rules.add({"StridedSliceGrad"},
            any_rank([](Context c) { return strided(c, {{0, prepend(c.count(), c.input(0))}}); }));
  rules.add({"ReverseSequence"}, {[](Context c) -> Values {
              const int batch = wrap_axis(c.attr<int64_t>("batch_dim"), c.rank(0));
              const Value merged =
                  c.rebuild({{0, merge_examples(c.stacked(0), batch)}, {1, merge_examples(c.stacked(1), 0)}})[0];
              return {split_examples(merged, batch, c.count())};
            }});
  rules.add({"MatrixBandPart", "MatrixDiag", "MatrixDiagV2", "MatrixDiagV3", "MatrixDiagPart", "MatrixDiagPartV2",
             "MatrixDiagPartV3"},
            leading_axes(1));
  rules.add({"MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3"}, leading_axes(2));

  rules.add({"Gather", "GatherV2"}, {gathered});
  rules.add({"GatherNd"}, {[](Context c) { return c.only({1}) ? c.rebuild() : c.rebuild({{1, coordinates(c, 1)}}); }});
  // To a scatter, a vector of indices is a list of places and not one place.
  rules.add({"ScatterNd"}, {[](Context c) -> Values {
              if (c.rank(0) < 2) return {};
              return c.rebuild({{0, coordinates(c, 0)}, {1, c.stacked(1)}, {2, prepend(c.count(), c.input(2))}});
            }});
  rules.add({"TensorScatterUpdate", "TensorScatterAdd", "TensorScatterSub", "TensorScatterMax", "TensorScatterMin"},
            {[](Context c) -> Values {
              if (c.rank(1) < 2) return {};
              return c.rebuild({{0, c.stacked(0)}, {1, coordinates(c, 1)}, {2, c.stacked(2)}});
            }});
  rules.add({"UnsortedSegmentSum", "UnsortedSegmentProd", "UnsortedSegmentMax", "UnsortedSegmentMin"}, {segments});
  rules.add({"SegmentSum", "SegmentMean", "SegmentProd", "SegmentMax", "SegmentMin", "SparseSegmentSum",
             "SparseSegmentMean", "SparseSegmentSqrtN", "DynamicPartition", "SpaceToBatchND", "BatchToSpaceND"},
            {[](Context c) { return trailing_axes(c, 0, 1); }});
  rules.add({"DynamicStitch", "ParallelDynamicStitch"},
            {[](Context c) { return trailing_axes(c, c.input_count() / 2, c.input_count()); }});
}

}  // namespace engine::internal
