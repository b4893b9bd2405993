// Joining tensors along an axis, and cutting them apart.
#include <algorithm>

#include "engine/ops/array/dimensions.h"
#include "engine/ops/array/families.h"

namespace engine::internal {
namespace {

// The axis is the first input of Concat and the last of ConcatV2; the values are the others.
void concat_rule(ShapeContext& context, int axis_input) {
  require(context.input_count() > 1, "there is nothing to concatenate");
  int rank = -1;
  for (int i = 0; i < context.input_count(); ++i) {
    if (i == axis_input) continue;
    if (rank < 0) rank = context.input_shape(i).rank();
    if (rank >= 0) with_rank(context.input_shape(i), rank, "each value");
  }
  require(rank != 0, "scalars cannot be concatenated; stack them");
  Shape result = Shape::unknown(rank);
  if (const std::optional<int> axis = listed_axis(context, axis_input, rank)) {
    int64_t length = 0;
    for (int i = 0; i < context.input_count(); ++i) {
      if (i == axis_input) continue;
      Shape part = context.input_shape(i);
      length = add_dims(length, part[*axis]);
      part.set(*axis, -1);
      require(part.is_compatible_with(result), "the values may differ only along axis {}, but {} does not fit {}",
              *axis, context.input_shape(i), result);
      result = merge_shapes(result, part);
    }
    result.set(*axis, length);
  }
  context.set_output(result);
}

Values concat_gradient(const GradientContext& context, int axis_input) {
  const std::optional<int64_t> known_axis = context.integer(axis_input);
  const Value axis = known_axis ? constant(*known_axis, {.dtype = int32})
                                : wrap_axes(reshape(context.input(axis_input), {}), rank(context.grad()));
  std::vector<Operand> sizes;
  for (int i = 0; i < context.input_count(); ++i) {
    if (i == axis_input) continue;
    const Value part = context.input(i);
    if (known_axis && part.shape()[*known_axis] >= 0) {
      sizes.emplace_back(part.shape()[*known_axis]);
    } else {
      sizes.emplace_back(index(shape(part), {axis}));
    }
  }
  Values grads = split(context.grad(), sizes, axis);
  grads.emplace(grads.begin() + axis_input);
  return grads;
}

void pack_rule(ShapeContext& context) {
  require(context.input_count() > 0, "there is nothing to stack");
  Shape item = Shape::unknown();
  for (int i = 0; i < context.input_count(); ++i) item = merge_shapes(item, context.input_shape(i));
  if (!item.has_rank()) return;
  context.set_output(
      insert_dim(item, wrap_axis(context.attr<int64_t>("axis"), item.rank() + 1), context.input_count()));
}

void unpack_rule(ShapeContext& context) {
  const Shape& input = context.input_shape(0);
  if (!input.has_rank()) return;
  const int axis = wrap_axis(context.attr<int64_t>("axis"), input.rank());
  require(dims_agree(input[axis], context.output_count()), "axis {} of {} does not have {} slices", axis, input,
          context.output_count());
  for (int i = 0; i < context.output_count(); ++i) context.set_output(i, remove_dim(input, axis));
}

void set_parts(ShapeContext& context, const Shape& whole, std::optional<int> axis, const Integers& lengths) {
  Shape part = axis ? whole : Shape::unknown(whole.rank());
  for (int i = 0; i < context.output_count(); ++i) {
    if (axis) part.set(*axis, lengths[i]);
    context.set_output(i, part);
  }
}

void split_rule(ShapeContext& context) {
  const int count = context.output_count();
  require(count > 0, "the number of parts must be positive");
  const Shape& whole = context.input_shape(1);
  const std::optional<int> axis = listed_axis(context, 0, whole.rank());
  const int64_t length = axis ? whole[*axis] : -1;
  require(length < 0 || length % count == 0, "axis {} of {} cannot be split into {} equal parts", axis.value_or(0),
          whole, count);
  set_parts(context, whole, axis, Integers(count, length < 0 ? -1 : length / count));
}

void split_v_rule(ShapeContext& context) {
  const int count = context.output_count();
  require(count > 0, "the number of parts must be positive");
  Integers lengths = listed_integers(context, 1, "the sizes").value_or(Integers(count, kUnknownInt));
  require(std::ssize(lengths) == count, "there are {} sizes for {} parts", lengths.size(), count);
  const auto wildcards = std::ranges::count(lengths, -1);
  require(wildcards <= 1, "only one size can be -1, but {} are", wildcards);
  std::ranges::replace(lengths, kUnknownInt, int64_t{-1});
  int64_t total = 0;
  for (const int64_t length : lengths) {
    require(length >= -1, "a size cannot be {}", length);
    total = add_dims(total, std::max<int64_t>(length, 0));
  }
  const Shape& whole = context.input_shape(0);
  const std::optional<int> axis = listed_axis(context, 2, whole.rank());
  if (axis && whole[*axis] >= 0) {
    const auto open = std::ranges::count(lengths, -1);
    if (open == 0 ? total != whole[*axis] : total > whole[*axis]) {
      fail("the sizes {} do not add up to the length of axis {} of {}", list_text(lengths), *axis, whole);
    }
    if (open == 1) std::ranges::replace(lengths, int64_t{-1}, whole[*axis] - total);
  }
  set_parts(context, whole, axis, lengths);
}

Values all_grads(const GradientContext& context) {
  Values grads;
  for (int i = 0; i < context.output_count(); ++i) grads.push_back(context.grad(i));
  return grads;
}

Values pack_gradient(const GradientContext& context) {
  return unstack(context.grad(), context.attr<int64_t>("axis"), {.num = context.input_count()});
}

Values unpack_gradient(const GradientContext& context) {
  return {stack(all_grads(context), context.attr<int64_t>("axis"))};
}

Values split_gradient(const GradientContext& context) { return {{}, concat(all_grads(context), context.input(0))}; }

Values split_v_gradient(const GradientContext& context) { return {concat(all_grads(context), context.input(2))}; }

}  // namespace

void register_join_ops(OpRegistry& registry) {
  registry.add(
      {.signature = "ConcatV2<T: any, Tidx: index>(values: N*T, const axis: Tidx) -> (output: T)",
       .shape = [](ShapeContext& context) { concat_rule(context, context.input_count() - 1); },
       .gradient = [](const GradientContext& context) { return concat_gradient(context, context.input_count() - 1); },
       .moves_elements = true});
  registry.add({.signature = "Concat<T: any>(const concat_dim: int32, values: N*T) -> (output: T)",
                .shape = [](ShapeContext& context) { concat_rule(context, 0); },
                .gradient = [](const GradientContext& context) { return concat_gradient(context, 0); },
                .moves_elements = true});
  registry.add({.signature = "Pack<T: any>(values: N*T) -> (output: T)",
                .attrs = {{"axis", 0}},
                .shape = pack_rule,
                .gradient = pack_gradient,
                .moves_elements = true});
  registry.add({.signature = "Unpack<T: any>(value: T) -> (output: num*T)",
                .attrs = {{"num", Attr()}, {"axis", 0}},
                .shape = unpack_rule,
                .gradient = unpack_gradient,
                .moves_elements = true});
  registry.add({.signature = "Split<T: any>(const split_dim: int32, value: T) -> (output: num_split*T)",
                .attrs = {{"num_split", Attr()}},
                .shape = split_rule,
                .gradient = split_gradient,
                .moves_elements = true});
  registry.add({.signature = "SplitV<T: any, Tlen: index|int8>"
                             "(value: T, const size_splits: Tlen, const split_dim: int32) -> (output: num_split*T)",
                .attrs = {{"num_split", Attr()}},
                .shape = split_v_rule,
                .gradient = split_v_gradient,
                .moves_elements = true});
}

}  // namespace engine::internal

namespace engine {

using namespace internal;

Value concat(const Operands& values, const Operand& axis, std::string_view name) {
  check_call(!values.empty(), "there is nothing to concatenate");
  // TensorFlow's op takes two values or more.
  if (values.size() == 1) return identity(values[0], name.empty() ? "concat" : name);
  Operands inputs = values;
  inputs.push_back(axis);
  return make_op("ConcatV2", inputs, {}, name.empty() ? "concat" : name);
}

Value stack(const Operands& values, int64_t axis, std::string_view name) {
  check_call(!values.empty(), "there is nothing to stack");
  return make_op("Pack", values, {{"axis", axis}}, name.empty() ? "stack" : name);
}

std::vector<Value> split(const Operand& value, const Operand& num_or_size_splits, const Operand& axis,
                         std::string_view name) {
  const Value whole = convert_to_tensor(value);
  const Scope scope = scope_of(whole);
  if (const Tensor count = literal_tensor(num_or_size_splits); count.has_value() && count.rank() == 0) {
    check_call(is_integer(count.dtype()), "the number of parts must be an integer, not {}", count.dtype());
    return make_operation("Split", {axis, whole}, {{"num_split", count.item<int64_t>()}}, name).outputs();
  }
  const Value sizes = convert_to_tensor(num_or_size_splits);
  check_call(sizes.shape().rank() == 1 && sizes.shape()[0] >= 0,
             "split needs a number of parts or a list of sizes of known length, but got a value of shape {}",
             sizes.shape());
  return make_operation("SplitV", {whole, sizes, axis}, {{"num_split", sizes.shape()[0]}}, name).outputs();
}

std::vector<Value> unstack(const Operand& value, int64_t axis, const UnstackOptions& options) {
  const Value whole = convert_to_tensor(value);
  const int64_t count = options.num >= 0 ? options.num : at_call_site([&] { return whole.shape()[axis]; });
  check_call(count >= 0, "unstack needs `num`, since the length of axis {} of {} is not known", axis, whole.shape());
  return make_operation("Unpack", {whole}, {{"num", count}, {"axis", axis}}, options.name).outputs();
}

}  // namespace engine
