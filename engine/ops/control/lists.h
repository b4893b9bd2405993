// Builders of the ops on tensor lists and optional values.
#pragma once

#include <utility>

#include "engine/operand.h"

namespace engine::internal {

// A constant for an `element_shape` input.
Value shape_description(const Shape& shape);

Value empty_list(DType dtype, const Shape& element_shape);
Value reserve_list(DType dtype, const Shape& element_shape, const Operand& size);
Value list_from_tensor(const Value& tensor);
Value list_length(const Value& list);

// An `element_shape` gives the shape of the zeros that stand for items that were never set.
Value list_get(const Value& list, const Operand& index, DType dtype, const Value& element_shape);
Value list_set(const Value& list, const Operand& index, const Value& item, bool may_grow = false);
Value list_push(const Value& list, const Value& item);
// The shorter list, and the item.
std::pair<Value, Value> list_pop(const Value& list, DType dtype, const Value& element_shape);
Value list_stack(const Value& list, DType dtype, const Value& element_shape);
Value list_gather(const Value& list, const Value& indices, DType dtype, const Value& element_shape);
Value list_scatter(const Value& list, const Value& tensor, const Value& indices);
Value list_split(const Value& tensor, const Value& lengths);
// Gives the items joined along their first axis, and the length of each.
Operation list_concat(const Value& list, DType dtype, const Value& element_shape, const Operand& leading_dims);

Value optional_of(const Value& value);
Value no_optional();
Value optional_value(const Value& optional, DType dtype, const Shape& shape);

}  // namespace engine::internal
