// ONNX's commonest ops as functions of terms. Arithmetic on known sizes is done here, and leaves no nodes.
#pragma once

#include "engine/io/onnx/export/graph_writer.h"

namespace engine::internal::onnx_export {

inline constexpr int64_t kToEnd = INT64_MAX;

// The result has the type of the first input unless `type` is given.
Term op(std::string_view name, const Terms& inputs, const Attrs& attrs = {}, DType type = DType::invalid);

Term cast(const Term& x, DType dtype);
inline Term wide_index(const Term& x) { return cast(x, int64); }
Term scalar(double number, DType dtype);

Term operator+(const Term& a, const Term& b);
Term operator-(const Term& a, const Term& b);
Term operator*(const Term& a, const Term& b);
// Integers round toward zero.
Term operator/(const Term& a, const Term& b);
Term operator<(const Term& a, const Term& b);
inline Term operator>(const Term& a, const Term& b) { return b < a; }
Term operator&&(const Term& a, const Term& b);
Term operator!(const Term& x);
Term equal(const Term& a, const Term& b);
Term maximum(const Term& a, const Term& b);
Term minimum(const Term& a, const Term& b);
Term where(const Term& condition, const Term& a, const Term& b);

// Sizes and axes are int64 vectors; that of one dimension has one element.
Term shape_of(const Term& x);
Term dim(const Term& x, int64_t axis);
// The dimensions from `begin` to before `end`, either of which may count from the back.
Term dims(const Term& x, int64_t begin, int64_t end = kToEnd);
// Any integers as such a vector.
Term listed(const Term& numbers);
Term as_scalar(const Term& number);
Term product(const Term& sizes);

Term reshape(const Term& x, const Term& sizes);
Term unsqueeze(const Term& x, const Term& axes);
Term squeeze(const Term& x, const Term& axes);
inline Term unsqueeze(const Term& x, int axis) { return unsqueeze(x, Term(Integers{axis})); }
inline Term squeeze(const Term& x, int axis) { return squeeze(x, Term(Integers{axis})); }
Term transpose(const Term& x, const Integers& perm);
Term concat(const Terms& parts, int64_t axis = 0);
// Of scalars and vectors of integers.
Term join(const Terms& sizes);
Term gather(const Term& x, const Term& indices, int64_t axis = 0);
// Bounds may be scalars.
Term slice(const Term& x, const Term& starts, const Term& ends, const Term& axes = {}, const Term& steps = {});
Term pad(const Term& x, const Term& before, const Term& after, const Term& axes = {}, const Term& value = {});
Term expand(const Term& x, const Term& sizes);
Term zeros(const Term& sizes, DType dtype);
// 0, 1... up to before `count`, as int64.
Term range(const Term& count);
// No axes mean no reduction.
Term reduce(std::string_view name, const Term& x, const Term& axes, bool keep_dims = false);
// `rows` put at `indices` of the first axis, or combined with what is there by "add", "mul", "max" or "min".
Term scatter_rows(const Term& x, const Term& indices, const Term& rows, const std::string& reduction = "none");

}  // namespace engine::internal::onnx_export
