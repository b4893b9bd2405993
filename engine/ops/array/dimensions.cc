// Lists of dimensions and axes.
#include "engine/ops/array/dimensions.h"

#include <algorithm>

#include "engine/math.h"

namespace engine::internal {

std::optional<Integers> listed_integers(const NodeView& view, int index, std::string_view what) {
  const Shape& shape = view.input_shape(index);
  require(shape.rank() <= 1, "{} must be a vector, but has shape {}", what, shape);
  std::optional<Integers> known = view.integers(index);
  if (!known) return view.partial_integers(index);
  // The lowest integer is as far out of every range as its neighbour, which is not mistaken for an unknown one.
  std::ranges::replace(*known, kUnknownInt, kUnknownInt + 1);
  return known;
}

std::optional<int> listed_axis(const NodeView& view, int index, int rank) {
  const std::optional<int64_t> axis = view.integer(index);
  if (!axis || rank < 0) return std::nullopt;
  return wrap_axis(*axis, rank);
}

Integers listed_pairs(const NodeView& view, int index, int& rows, std::string_view what) {
  const Shape& shape = view.input_shape(index);
  require(shape.is_compatible_with({rows, 2}), "{} must have shape {}, but have shape {}", what, Shape{rows, 2}, shape);
  if (rows < 0) rows = Shape::unknown(shape[0]).rank();
  const std::optional<Integers> pairs = view.integers(index);
  if (!pairs) return Integers(2 * static_cast<size_t>(std::max(rows, 0)), -1);
  for (const int64_t amount : *pairs) {
    if (amount < 0) fail("{} cannot be negative, but are {}", what, list_text(*pairs));
  }
  return *pairs;
}

void set_integers(TensorInfo& output, const Shape& shape, const Integers& elements) {
  output.shape = shape;
  for (const int64_t element : elements) {
    require(output.dtype == int64 || element <= INT32_MAX, "{} is too large for int32; ask for int64", element);
  }
  const Tensor tensor(elements, shape);
  if (std::ranges::count(elements, kUnknownInt) == 0) {
    output.value = tensor.cast(output.dtype);
  } else {
    output.partial_value = tensor;
  }
}

Shape insert_dim(const Shape& shape, int axis, int64_t dim) {
  Shape front = sub_shape(shape, 0, axis);
  front.push_back(dim);
  return concat_shapes(front, sub_shape(shape, axis));
}

Shape remove_dim(const Shape& shape, int axis) {
  return concat_shapes(sub_shape(shape, 0, axis), sub_shape(shape, axis + 1));
}

Value dimension(const Value& x, int64_t axis) {
  if (x.shape()[axis] < 0) return index(shape(x), {axis});
  const Scope scope = scope_of(x);
  return constant(x.shape()[axis], {.dtype = int32});
}

Value wrap_axes(const Value& axes, const Value& rank) {
  const std::optional<Tensor> known = axes.static_value();
  const bool wrapped =
      known && std::ranges::all_of(known->to_vector<int64_t>(), [](int64_t axis) { return axis >= 0; });
  return wrapped ? cast(axes, int32) : floormod(cast(axes, int32), rank);
}

Value keep_slices(const Value& mask, const Value& values) {
  const Value trailing = ones({rank(values) - rank(mask)}, int32);
  return where(reshape(mask, concat({shape(mask), trailing}, 0)), values, zeros_like(values));
}

Values reshape_gradient(const GradientContext& context) { return {reshape(context.grad(), shape(context.input()))}; }

GradientRule adjoint_gradient(std::string adjoint) {
  return [adjoint = std::move(adjoint)](const GradientContext& context) -> Values {
    Operands inputs = {context.grad()};
    for (int i = 1; i < context.input_count(); ++i) inputs.emplace_back(context.input(i));
    Attrs attrs = context.node().def->attrs;
    for (auto& [name, value] : attrs) value = *context.node().find_attr(name);
    return {make_op(adjoint, inputs, std::move(attrs))};
  };
}

}  // namespace engine::internal
