// Lists of dimensions and axes, as shape rules read them and as gradient rules compute them.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "engine/array.h"
#include "engine/graph/operand_types.h"
#include "engine/ops/support.h"

namespace engine::internal {

using Integers = std::vector<int64_t>;

// `require` for a builder's own checks, whose errors cite the user's line.
template <class... Args>
void check_call(bool condition, fmt::format_string<const Args&...> pattern, const Args&... args) {
  if (!condition) at_call_site([&] { fail(pattern, args...); });
}

// NodeView::partial_integers for an input that must be a scalar or a vector; `what` names it, as in "the sizes".
std::optional<Integers> listed_integers(const NodeView& view, int index, std::string_view what);
// The axis, of a tensor of that rank, that an input holds; empty if either is unknown.
std::optional<int> listed_axis(const NodeView& view, int index, int rank);
// The `rows` pairs of an input such as paddings, side by side, with -1 where unknown. `rows` may be unknown, and is
// then set if the input tells.
Integers listed_pairs(const NodeView& view, int index, int& rows, std::string_view what);

// Gives an integer output its shape and its elements, of which any may be kUnknownInt.
void set_integers(TensorInfo& output, const Shape& shape, const Integers& elements);

Shape insert_dim(const Shape& shape, int axis, int64_t dim);
Shape remove_dim(const Shape& shape, int axis);

// The length of one axis of `x`, as an int32 scalar: a constant if it is known.
Value dimension(const Value& x, int64_t axis);
// An integer scalar or vector of axes as int32, with the negative ones counted back from `rank`.
Value wrap_axes(const Value& axes, const Value& rank);
// `values`, with zeros in the slices where `mask`, which has the shape of their leading dimensions, is false.
Value keep_slices(const Value& mask, const Value& values);

// The gradient of an op that only gives its first input another shape.
Values reshape_gradient(const GradientContext& context);
// The gradient of an op that is linear in its first input: the op `adjoint`, with the same other inputs and attributes.
GradientRule adjoint_gradient(std::string adjoint);

}  // namespace engine::internal
