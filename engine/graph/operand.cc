// Turning literals, tensors and lists into Values.
#include "engine/operand.h"

#include <algorithm>

#include "engine/core/object.h"
#include "engine/core/types.h"
#include "engine/graph/build.h"
#include "engine/graph/operand_types.h"

namespace engine {

using internal::note_call_site;

Operand::Operand(const Value& value, std::source_location where) : value_(value) {
  note_call_site(where);
  internal::Access::output(value);  // An empty Value is a mistake, unlike an operand that was left out.
}

Operand::Operand(Tensor tensor, std::source_location where) : tensor_(std::move(tensor)) {
  note_call_site(where);
  internal::require(tensor_.has_value(), "an unset Tensor was given as an operand");
}

Operand::Operand(const Shape& shape, std::source_location where)
    : tensor_(std::vector<int64_t>(shape.begin(), shape.end())), literal_(true) {
  note_call_site(where);
  internal::require(shape.has_rank(), "a shape of unknown rank cannot be a list of integers");
}

Operand::Operand(std::initializer_list<Operand> items, std::source_location where)
    : Operand(std::vector<Operand>(items), where) {}

Operand::Operand(std::vector<Operand> items, std::source_location where) : items_(std::move(items)), is_list_(true) {
  note_call_site(where);
}

Operand::Operand(const std::vector<Value>& items, std::source_location where)
    : Operand(Operands(items, where), where) {}

Operands::Operands(const std::vector<Value>& values, std::source_location where) {
  note_call_site(where);
  for (const Value& value : values) emplace_back(value);
}

namespace internal {
namespace {

// Of two types that literals would have alone, the one that can hold both.
DType common_literal_type(DType a, DType b) {
  if (a == b || b == DType::invalid) return a;
  if (a == DType::invalid) return b;
  require(kNumbers.contains(real_type(a)) && kNumbers.contains(real_type(b)), "a list mixes {} with {}", a, b);
  if (is_complex(a) || is_complex(b)) return complex64;
  return is_floating(a) ? a : is_floating(b) ? b : size_of(a) > size_of(b) ? a : b;
}

bool converts_exactly(const Tensor& literal, DType dtype) {
  // The second test catches a change of sign, which survives the way back.
  const Tensor converted = literal.cast(dtype);
  return identical(converted.cast(literal.dtype()), literal) &&
         identical(converted.cast(float64), literal.cast(float64));
}

Tensor convert_literal(const Tensor& literal, DType dtype) {
  if (literal.dtype() == dtype) return literal;
  const bool fits = is_complex(dtype) ? kNumbers.contains(real_type(literal.dtype()))
                                      : kNumbers.contains(literal.dtype()) && kReal.contains(dtype) &&
                                            (is_floating(dtype) || converts_exactly(literal, dtype));
  if (!fits) fail("the literal {} cannot be converted to {}", to_string(literal, 3), dtype);
  return literal.cast(dtype);
}

bool holds_value(const Operand& operand) {
  const std::vector<Operand>& items = Access::items_in(operand);
  return Access::value_in(operand).has_value() || std::any_of(items.begin(), items.end(), holds_value);
}

Tensor to_tensor(const Operand& operand, DType dtype) {
  if (const Tensor& tensor = Access::tensor_in(operand); tensor.has_value()) {
    return Access::is_literal(operand) ? convert_literal(tensor, dtype) : tensor;
  }
  std::vector<Tensor> rows;
  for (const Operand& item : Access::items_in(operand)) rows.push_back(to_tensor(item, dtype));
  return rows.empty() ? Tensor(dtype, {0}) : Tensor::stack(rows);
}

}  // namespace

void OperandTypes::include(const Operand& operand) {
  const Tensor& tensor = Access::tensor_in(operand);
  if (const Value& value = Access::value_in(operand); value.has_value()) {
    if (firm_ == DType::invalid) firm_ = value.dtype();
  } else if (tensor.has_value() && !Access::is_literal(operand)) {
    if (firm_ == DType::invalid) firm_ = tensor.dtype();
  } else if (tensor.has_value()) {
    DType alone = tensor.dtype();
    if (alone == float64) alone = float32;
    if (alone == complex128) alone = complex64;
    if (alone == int64 && converts_exactly(tensor, int32)) alone = int32;
    if (firm_ == DType::invalid) literal_ = common_literal_type(literal_, alone);
  }
  for (const Operand& item : Access::items_in(operand)) include(item);
}

DType OperandTypes::choose(TypeSet allowed) const {
  if (firm_ != DType::invalid) return firm_;
  if (allowed.contains(literal_) || is_complex(literal_)) return literal_;
  // As in `sqrt(2)`, or an empty list.
  if (!is_floating(literal_) && allowed.contains(int32)) return int32;
  if (!is_floating(literal_) && allowed.contains(int64)) return int64;
  return allowed.contains(float32) || literal_ == DType::invalid ? float32 : literal_;
}

Tensor literal_tensor(const Operand& operand, DType dtype) {
  if (holds_value(operand)) return {};
  if (dtype == DType::invalid) {
    OperandTypes types;
    types.include(operand);
    dtype = types.choose();
  }
  return to_tensor(operand, dtype);
}

Value materialize(const Operand& operand, DType dtype, std::string_view name) {
  if (const Value& value = Access::value_in(operand); value.has_value()) return value;
  if (const Tensor tensor = literal_tensor(operand, dtype); tensor.has_value()) {
    // A copy, since the caller may go on writing to a tensor of their own.
    return make_op("Const", {}, {{"value", tensor.clone()}, {"dtype", tensor.dtype()}}, name);
  }
  Operands items;
  for (const Operand& item : Access::items_in(operand)) items.emplace_back(materialize(item, dtype));
  return make_op("Pack", items, {}, name);
}

const Value* first_value(const Operand& operand) {
  const Value& value = Access::value_in(operand);
  if (value.has_value() && Access::output(value).node->graph != nullptr) return &value;
  return first_value(Access::items_in(operand));
}

const Value* first_value(const std::vector<Operand>& operands) {
  for (const Operand& operand : operands) {
    if (const Value* value = first_value(operand)) return value;
  }
  return nullptr;
}

std::vector<Value> convert_together(const Operands& operands) {
  OperandTypes types;
  for (const Operand& operand : operands) types.include(operand);
  const Value* anchor = first_value(operands);
  const Scope scope = scope_of(anchor != nullptr ? *anchor : Value());
  std::vector<Value> values;
  for (const Operand& operand : operands)
    values.push_back(at_call_site([&] { return materialize(operand, types.choose()); }));
  return values;
}

}  // namespace internal

Value convert_to_tensor(const Operand& operand, DType dtype) {
  using namespace internal;
  if (const Value& value = Access::value_in(operand);
      value.has_value() && (dtype == DType::invalid || value.dtype() == dtype)) {
    return value;
  }
  if (dtype == DType::invalid) return convert_together({operand})[0];
  const Value* anchor = first_value(operand);
  const Scope scope = scope_of(anchor != nullptr ? *anchor : Value());
  return at_call_site([&] {
    Value value = materialize(operand, dtype);
    require(value.dtype() == dtype, "a value of type {} was given where {} is needed; cast() converts", value.dtype(),
            dtype);
    return value;
  });
}

}  // namespace engine
