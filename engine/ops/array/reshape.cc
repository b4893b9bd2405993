// Ops that give the same bytes another shape or type.
#include "engine/ops/array/reshape.h"

#include <algorithm>

#include "engine/ops/array/dimensions.h"
#include "engine/ops/array/families.h"

namespace engine::internal {
namespace {

// The axis of `tensor` whose length `length` is, if it was built as `index(shape(tensor), {axis})`.
std::optional<int> axis_measured(Output length, Output tensor) {
  const Node& pick = *length.node;
  if (pick.type != "StridedSlice" || length.info().shape.rank() != 0) return std::nullopt;
  const Node& measure = *pick.inputs[0].node;
  if (measure.type != "Shape" || measure.inputs != std::vector{tensor}) return std::nullopt;
  if (pick.input(1).shape != Shape{1}) return std::nullopt;
  return listed_axis(NodeView(pick), 1, tensor.info().shape.rank());
}

// Unknown dimensions that the new shape copies from the input do not affect the rest: [?,4,5] reshaped to
// {shape(x)[0], -1} is [?,20]. This sets them to 1 on both sides.
void cancel_copied_dims(const Node& node, Shape& from, Shape& to) {
  const Node& list = *node.inputs[1].node;
  if (list.type != "Pack" || std::ssize(list.inputs) != to.rank()) return;
  for (int i = 0; i < to.rank(); ++i) {
    const std::optional<int> axis = to[i] < 0 ? axis_measured(list.inputs[i], node.inputs[0]) : std::nullopt;
    if (!axis || from[*axis] >= 0) continue;
    from.set(*axis, 1);
    to.set(i, 1);
  }
}

// The length of the one unknown axis of `to`, or -1 if there is no telling.
int64_t remaining_dim(const Shape& from, const Shape& to, bool is_wildcard) {
  if (!from.is_fully_defined() || std::ranges::count(to, -1) != 1) return -1;
  // Any length fits when another one is 0. A -1 then takes what is left once the zeros of both sides are set aside.
  const bool empty = std::ranges::count(to, 0) > 0;
  if (empty && !is_wildcard) return -1;
  int64_t have = 1;
  int64_t used = 1;
  for (const int64_t dim : from) have = empty && dim == 0 ? have : multiply_dims(have, dim);
  for (const int64_t dim : to) used = dim <= 0 ? used : multiply_dims(used, dim);
  require(empty || have % used == 0, "cannot reshape {} to {}: {} is not a multiple of {}", from, to, have, used);
  return have / used;
}

void copy_dims_for_zeros(const Shape& input, Integers& dims) {
  for (int64_t i = 0; i < std::ssize(dims); ++i) {
    if (dims[i] == 0) dims[i] = input[i] < 0 ? kUnknownInt : input[i];
  }
}

void reshape_rule(ShapeContext& context) {
  std::optional<Integers> dims = listed_integers(context, 1, "the new shape");
  if (!dims) return;
  if (context.node().find_attr(kZeroCopiesMark) != nullptr) copy_dims_for_zeros(context.input_shape(0), *dims);
  const auto wildcards = std::ranges::count(*dims, -1);
  require(wildcards <= 1, "only one dimension of the new shape can be -1, but {} are", wildcards);
  Shape result;
  for (const int64_t dim : *dims) result.push_back(dim == kUnknownInt ? -1 : dim);

  const Shape& input = context.input_shape(0);
  Shape from = input;
  Shape to = result;
  if (context.constant(1) == nullptr) cancel_copied_dims(context.node(), from, to);
  if (const int64_t rest = remaining_dim(from, to, wildcards == 1); rest >= 0) {
    result.set(std::ranges::find(to, -1) - to.begin(), rest);
  }
  require(dims_agree(input.num_elements(), result.num_elements()), "cannot reshape {} ({} elements) to {} ({})", input,
          input.num_elements(), result, result.num_elements());
  context.set_output(result);
}

void expand_dims_rule(ShapeContext& context) {
  const Shape& input = context.input_shape(0);
  if (!input.has_rank()) return;
  const std::optional<int> axis = listed_axis(context, 1, input.rank() + 1);
  context.set_output(axis ? insert_dim(input, *axis, 1) : Shape::unknown(input.rank() + 1));
}

void squeeze_rule(ShapeContext& context) {
  const Shape& input = context.input_shape(0);
  const auto& axes = context.attr<Integers>("squeeze_dims");
  if (!input.has_rank() || (axes.empty() && !input.is_fully_defined())) return;
  bool listed[Shape::kMaxRank] = {};
  for (const int64_t axis : axes) {
    listed[wrap_axis(axis, input.rank())] = true;
    require(dims_agree(input[axis], 1), "cannot squeeze axis {} of {}, whose length is not 1", axis, input);
  }
  Shape result;
  for (int i = 0; i < input.rank(); ++i) {
    if (axes.empty() ? input[i] != 1 : !listed[i]) result.push_back(input[i]);
  }
  context.set_output(result);
}

void ensure_shape_rule(ShapeContext& context) {
  const Shape& input = context.input_shape(0);
  const auto& wanted = context.attr<Shape>("shape");
  require(input.is_compatible_with(wanted), "the shape {} does not fit the expected {}", input, wanted);
  context.set_output(merge_shapes(input, wanted));
}

void bitcast_rule(ShapeContext& context) {
  Shape result = context.input_shape(0);
  const auto from = static_cast<int64_t>(size_of(context.input_type(0)));
  const auto to = static_cast<int64_t>(size_of(context.output_type()));
  if (from > to) result.push_back(from / to);
  if (from < to) {
    require(result.rank() != 0 && dims_agree(result[-1], to / from), "to make {} of {}, the shape {} must end in {}",
            context.output_type(), context.input_type(0), result, to / from);
    result = sub_shape(result, 0, -1);
  }
  context.set_output(result);
}

}  // namespace

void register_reshape_ops(OpRegistry& registry) {
  const auto add_view = [&](const char* signature, Attrs attrs, ShapeRule rule, GradientRule gradient) {
    registry.add({.signature = signature,
                  .attrs = std::move(attrs),
                  .shape = std::move(rule),
                  .gradient = std::move(gradient),
                  .is_view = true,
                  .moves_elements = true});
  };
  add_view("Reshape<T: any, Tshape: index>(tensor: T, const shape: Tshape) -> (output: T)", {}, reshape_rule,
           reshape_gradient);
  add_view("ExpandDims<T: any, Tdim: index>(input: T, const dim: Tdim) -> (output: T)", {}, expand_dims_rule,
           reshape_gradient);
  add_view("Squeeze<T: any>(input: T) -> (output: T)", {{"squeeze_dims", Integers()}}, squeeze_rule, reshape_gradient);
  add_view("EnsureShape<T: any>(input: T) -> (output: T)", {{"shape", Attr()}}, ensure_shape_rule, identity_gradient);
  registry.add({.signature = "Bitcast<T: number, type: number>(input: T) -> (output: type)",
                .shape = bitcast_rule,
                .gradient = no_gradient});
}

}  // namespace engine::internal

namespace engine {

using internal::make_op;

Value reshape(const Operand& tensor, const Operand& shape, std::string_view name) {
  return make_op("Reshape", {tensor, shape}, {}, name);
}

Value expand_dims(const Operand& input, const Operand& axis, std::string_view name) {
  return make_op("ExpandDims", {input, axis}, {}, name);
}

Value squeeze(const Operand& input, const std::vector<int64_t>& axes, std::string_view name) {
  return make_op("Squeeze", {input}, {{"squeeze_dims", axes}}, name);
}

Value ensure_shape(const Operand& input, const Shape& shape, std::string_view name) {
  return make_op("EnsureShape", {input}, {{"shape", shape}}, name);
}

Value bitcast(const Operand& input, DType type, std::string_view name) {
  return make_op("Bitcast", {input}, {{"type", type}}, name);
}

}  // namespace engine
