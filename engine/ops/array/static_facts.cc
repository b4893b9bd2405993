// Checks and conversions for users' own builders.
#include "engine/static_facts.h"

#include <algorithm>

#include "engine/math.h"
#include "engine/ops/array/dimensions.h"

namespace engine {

using namespace internal;

namespace {

// An int32 vector of axes in [0, rank). Those that are known are checked at once.
Value listed_axes(const Operand& axes, const Value& rank) {
  const Value list = reshape(axes, {-1});
  check_call(is_integer(list.dtype()), "axes must be integers, not {}", list.dtype());
  if (const std::optional<Tensor> known = list.static_value(), count = rank.static_value(); known && count) {
    for (const int64_t axis : known->to_vector<int64_t>())
      at_call_site([&] { return wrap_axis(axis, count->item<int>()); });
  }
  return wrap_axes(list, rank);
}

}  // namespace

bool shapes_fully_specified_and_equal(const Operand& x, const Operand& y) {
  const auto shape_of = [](const Operand& operand) {
    const Tensor data = at_call_site([&] { return literal_tensor(operand); });
    return data.has_value() ? data.shape() : convert_to_tensor(operand).shape();
  };
  const Shape first = shape_of(x);
  return first.is_fully_defined() && first == shape_of(y);
}

Value reduced_shape(const Operand& input_shape, const Operand& axes) {
  const Value dims = convert_to_tensor(input_shape);
  const Scope scope = scope_of(dims, "reduced_shape");
  const Value count = size(dims);
  const Value reduced = axes.has_value() ? listed_axes(axes, count) : range(count);
  return dynamic_stitch({range(count), reduced}, {dims, ones(shape(reduced), dims.dtype())});
}

Value cast_axis(const Operand& input, const Operand& axis) {
  const Value count = rank(input);
  const Scope scope = scope_of(count);
  return axis.has_value() ? listed_axes(axis, count) : range(count);
}

void check_allowed_types(const Operand& input, const std::vector<DType>& types) {
  const DType type = check_data_types({input});
  std::string names;
  for (const DType allowed : types) names.append(names.empty() ? "" : ", ").append(to_string(allowed));
  check_call(std::ranges::count(types, type) > 0, "the type {} is not one of those allowed: {}", type, names);
}

DType check_data_types(const Operands& inputs) {
  return at_call_site([&] {
    require(!inputs.empty(), "there are no inputs to take a type from");
    OperandTypes types;
    for (const Operand& input : inputs) types.include(input);
    const DType common = types.choose();
    for (const Operand& input : inputs) {
      const Tensor data = literal_tensor(input, common);
      const DType type = data.has_value() ? data.dtype() : convert_to_tensor(input).dtype();
      require(type == common, "the inputs mix {} with {}; cast() converts", common, type);
    }
    return common;
  });
}

std::vector<Value> apply_data_type_coercion(const Operands& inputs) {
  check_data_types(inputs);
  return convert_together(inputs);
}

}  // namespace engine
