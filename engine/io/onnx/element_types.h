// ONNX's element types, and the types of ours that hold them.
#pragma once

#include <cstdint>
#include <string>

#include "engine/dtype.h"

namespace engine::internal::onnx {

// The numbers are those of the files.
enum class ElementType : int32_t {
  undefined = 0,
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  string = 8,
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
  complex64 = 14,
  complex128 = 15,
  bfloat16 = 16,
  float8e4m3fn = 17,
  float8e4m3fnuz = 18,
  float8e5m2 = 19,
  float8e5m2fnuz = 20,
  uint4 = 21,
  int4 = 22,
  float4e2m1 = 23,
  float8e8m0 = 24,
  uint2 = 25,
  int2 = 26,
};

// Our type that holds every value of `type` exactly: itself, or int8 or uint8 for integers of 2 and 4 bits, float16
// for floats of 4 and 8 bits, and bfloat16 for float8e8m0. DType::invalid if there is none.
DType storage_type(ElementType type);
// The type that is `dtype` itself; undefined for a resource or a variant.
ElementType element_type(DType dtype);
// Whether `type` is held in a wider type of ours.
inline bool is_narrow(ElementType type) {
  return storage_type(type) != DType::invalid && element_type(storage_type(type)) != type;
}
// The bits of one element in a file; 0 for a string or an unknown type.
int bit_width(ElementType type);
// Such as "int4", or "number 99".
std::string to_string(ElementType type);

}  // namespace engine::internal::onnx
