// The table of ONNX's element types.
#include "engine/io/onnx/element_types.h"

#include <algorithm>

#include "engine/core/fail.h"

namespace engine::internal::onnx {
namespace {

struct Row {
  std::string_view name;
  DType storage;
  int bits;
};

// By number. A type of ours comes before the narrow ones that it holds.
constexpr Row kTypes[] = {
    {"undefined", DType::invalid, 0},
    {"float32", float32, 32},
    {"uint8", uint8, 8},
    {"int8", int8, 8},
    {"uint16", uint16, 16},
    {"int16", int16, 16},
    {"int32", int32, 32},
    {"int64", int64, 64},
    {"string", DType::string, 0},
    {"bool", boolean, 8},
    {"float16", float16, 16},
    {"float64", float64, 64},
    {"uint32", uint32, 32},
    {"uint64", uint64, 64},
    {"complex64", DType::invalid, 0},
    {"complex128", DType::invalid, 0},
    {"bfloat16", bfloat16, 16},
    {"float8e4m3fn", float16, 8},
    {"float8e4m3fnuz", float16, 8},
    {"float8e5m2", float16, 8},
    {"float8e5m2fnuz", float16, 8},
    {"uint4", uint8, 4},
    {"int4", int8, 4},
    {"float4e2m1", float16, 4},
    {"float8e8m0", bfloat16, 8},
    {"uint2", uint8, 2},
    {"int2", int8, 2},
    {"float6e2m3", DType::invalid, 0},
    {"float6e3m2", DType::invalid, 0},
};

bool is_listed(ElementType type) { return static_cast<uint32_t>(type) < std::size(kTypes); }

const Row& row_of(ElementType type) { return kTypes[is_listed(type) ? static_cast<int>(type) : 0]; }

}  // namespace

DType storage_type(ElementType type) { return row_of(type).storage; }

ElementType element_type(DType dtype) {
  const Row* row = std::ranges::find(kTypes, dtype, &Row::storage);
  return row == std::end(kTypes) ? ElementType::undefined : static_cast<ElementType>(row - kTypes);
}

int bit_width(ElementType type) { return row_of(type).bits; }

std::string to_string(ElementType type) {
  return is_listed(type) ? std::string(row_of(type).name) : text("number {}", static_cast<int>(type));
}

}  // namespace engine::internal::onnx
