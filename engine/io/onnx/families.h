// The families of general converters, and the forms that they share.
#pragma once

#include <vector>

#include "engine/array.h"
#include "engine/graph/build.h"
#include "engine/inputs.h"
#include "engine/io/onnx/converter.h"
#include "engine/math.h"

namespace engine::internal::onnx {

void register_cast_converters(ConverterTable& table);
void register_control_converters(ConverterTable& table);
void register_elementwise_converters(ConverterTable& table);
void register_generator_converters(ConverterTable& table);
void register_index_converters(ConverterTable& table);
void register_product_converters(ConverterTable& table);
void register_reduction_converters(ConverterTable& table);
void register_sequence_converters(ConverterTable& table);
void register_shape_converters(ConverterTable& table);
void register_slice_converters(ConverterTable& table);

namespace forms {

using Integers = std::vector<int64_t>;
using Values = std::vector<Value>;

// For a converter's last node: the name of the ONNX node itself, so that TensorBoard draws one op and not a box.
inline std::string own_name() { return build_context().name_prefix; }

// The data of an integer input, for a form that still takes the input and so is right if it is fed.
std::optional<Integers> peek_integers(const Value& value);
// Exporters write a vector of one element where the specification has a scalar.
Value as_scalar(const Value& value);
// As int64 scalars, which are constants if they are known.
Value length_of(const Value& x, int64_t axis);
Value rank_of(const Value& x);
// Counts negative positions back from `length`. Those out of range stay so, for the op that uses them to refuse.
Value from_end(const Value& positions, const Operand& length);
// NumPy's moveaxis. The rank need not be known.
Value move_axis(const Value& x, int64_t from, int64_t to);
// A map of the numbers or booleans onto numbers of the opposite order, which is its own inverse for numbers.
Value in_reverse_order(const Value& x);

}  // namespace forms
}  // namespace engine::internal::onnx
