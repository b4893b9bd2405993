// From one element type to another.
#include "engine/io/onnx/families.h"
#include "engine/io/onnx/small_floats.h"

namespace engine::internal::onnx {
namespace {

// Keeps the low bits, as a cast between our own integers does.
Value to_narrow_integer(const Value& x, ElementType type) {
  const DType storage = storage_type(type);
  const int count = 1 << bit_width(type), offset = storage == int8 ? count / 2 : 0;
  return cast(bitwise_and(cast(x, int64) + offset, count - 1) - offset, storage);
}

Outputs cast_to(NodeContext& node, ElementType type) {
  const bool saturate = node.flag("saturate", true);
  node.choice("round_mode", {"up", "down", "nearest"});  // For float8e8m0, which is refused.
  const DType storage = storage_type(type);
  if (storage == DType::invalid) node.refuse("the type {}", to_string(type));
  node.set_output_type(0, type);
  Value x = node.input(0);
  if (node.input_type(0) == type) return x;
  if (x.dtype() == DType::string)
    x = make_op("StringToNumber", {x}, {{"out_type", is_integer(storage) ? int64 : float64}});
  if (storage == DType::string) {
    if (!is_integer(x.dtype()) || x.dtype() == uint64) node.refuse("text from {}", x.dtype());
    return make_op("AsString", {cast(x, int64)});
  }
  if (!is_narrow(type)) return cast(x, storage, forms::own_name());
  const Value narrow = is_integer(storage) ? to_narrow_integer(x, type) : round_to_small_float(x, type, saturate);
  if (!narrow.has_value()) node.refuse("the type {}", to_string(type));
  return narrow;
}

Outputs same_bits(NodeContext& node) {
  const DType type = node.dtype("to");
  if (is_narrow(node.input_type(0))) node.refuse("the type {}", to_string(node.input_type(0)));
  const Value x = node.input(0);
  require(size_of(x.dtype()) == size_of(type), "{} and {} differ in width", x.dtype(), type);
  const auto numeric = [](DType dtype) { return dtype == boolean ? uint8 : dtype; };
  return cast(bitcast(cast(x, numeric(x.dtype())), numeric(type)), type);
}

}  // namespace

void register_cast_converters(ConverterTable& table) {
  table.add("Cast", [](NodeContext& node) { return cast_to(node, static_cast<ElementType>(node.integer("to"))); });
  table.add("CastLike", [](NodeContext& node) { return cast_to(node, node.input_type(1)); });
  table.add("BitCast", same_bits);
}

}  // namespace engine::internal::onnx
