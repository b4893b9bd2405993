// Names and sizes of element types, and the two 16-bit floats.
#include "engine/dtype.h"

#include <bit>
#include <cmath>
#include <memory>
#include <ostream>

#include "engine/core/object.h"
#include "engine/core/types.h"

namespace engine {
namespace {

struct TypeFacts {
  DType type;
  std::string_view name;
  size_t size;
};

constexpr TypeFacts kTypes[] = {
    {float32, "float32", 4},
    {float64, "float64", 8},
    {float16, "float16", 2},
    {bfloat16, "bfloat16", 2},
    {complex64, "complex64", 8},
    {complex128, "complex128", 16},
    {int32, "int32", 4},
    {int64, "int64", 8},
    {int8, "int8", 1},
    {int16, "int16", 2},
    {uint8, "uint8", 1},
    {uint16, "uint16", 2},
    {uint32, "uint32", 4},
    {uint64, "uint64", 8},
    {boolean, "bool", 1},
    {DType::string, "string", sizeof(std::string)},
    {DType::resource, "resource", sizeof(internal::ObjectPointer)},
    {DType::variant, "variant", sizeof(internal::ObjectPointer)},
};

}  // namespace

size_t size_of(DType type) {
  for (const TypeFacts& facts : kTypes) {
    if (facts.type == type) return facts.size;
  }
  internal::fail(ErrorCode::unimplemented, "the engine has no tensors of {}", type);
}

std::string to_string(DType type) {
  for (const TypeFacts& facts : kTypes) {
    if (facts.type == type) return std::string(facts.name);
  }
  return type == DType::invalid ? "an unknown type" : internal::text("TensorFlow's type {}", static_cast<int>(type));
}

std::ostream& operator<<(std::ostream& out, DType type) { return out << to_string(type); }

Float16::Float16(float value) {
  const float magnitude = std::fabs(value);
  uint32_t half = 0;
  if (std::isnan(value)) {
    half = 0x7e00;
  } else if (magnitude >= 65520.0F) {  // Halfway between the largest half and the next power of two.
    half = 0x7c00;
  } else if (magnitude < 0x1p-14F) {  // Subnormals count units of 2^-24.
    half = static_cast<uint32_t>(std::nearbyint(magnitude * 0x1p24F));
  } else {
    const uint32_t rebiased = std::bit_cast<uint32_t>(magnitude) - ((127 - 15) << 23);
    half = (rebiased + 0xfff + (rebiased >> 13 & 1)) >> 13;  // Ties round to even.
  }
  bits = static_cast<uint16_t>(half | (std::signbit(value) ? 0x8000 : 0));
}

Float16::operator float() const {
  const uint32_t half = bits & 0x7fff;
  const float magnitude = half >= 0x7c00 ? std::bit_cast<float>(half << 13 | 0x7f800000)
                          : half < 0x400 ? static_cast<float>(half) * 0x1p-24F
                                         : std::bit_cast<float>((half << 13) + ((127 - 15) << 23));
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

BFloat16::BFloat16(float value) {
  const auto whole = std::bit_cast<uint32_t>(value);
  bits = static_cast<uint16_t>(std::isnan(value) ? whole >> 16 | 0x40 : (whole + 0x7fff + (whole >> 16 & 1)) >> 16);
}

BFloat16::operator float() const { return std::bit_cast<float>(static_cast<uint32_t>(bits) << 16); }

namespace internal {

std::string to_text(TypeSet types) {
  std::string list;
  for (const TypeFacts& facts : kTypes) {
    if (types.contains(facts.type)) list.append(list.empty() ? "" : ", ").append(facts.name);
  }
  return list;
}

std::optional<DType> parse_dtype(std::string_view name) {
  for (const TypeFacts& facts : kTypes) {
    if (facts.name == name) return facts.type;
  }
  return std::nullopt;
}

}  // namespace internal
}  // namespace engine
