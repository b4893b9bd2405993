// The checks and small steps that layers, losses and metrics share.
#pragma once

#include <string_view>

#include "engine/initializers.h"
#include "engine/operand.h"

namespace engine::internal {

// Each gives its argument, if it is in range.
int64_t positive(int64_t size, std::string_view name);
double fraction(double rate, std::string_view name);

// The last dimension of a floating-point input, which must be known. `layout` is as in "[batch, time, features]", and
// `rank` 0 allows any rank from 1 up.
int64_t feature_count(const Value& input, int rank, std::string_view layout);

// A literal if it is known, so that shapes built from it stay static.
Operand dimension(const Value& value, int axis);

Initializer or_glorot(const Initializer& initializer);
Initializer or_zeros(const Initializer& initializer);

// input · kernel + bias over the last axis, as one matrix product. The bias may be empty.
Value affine(const Value& input, const Value& kernel, const Value& bias);

// `labels` as a Value of type `dtype`, after checking that it has the shape of `predictions`.
Value labels_like(const Operand& labels, const Value& predictions, DType dtype);

}  // namespace engine::internal
