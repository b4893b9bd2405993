// Sets of element types, and going from a run-time type to a C++ one.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "engine/core/fail.h"
#include "engine/dtype.h"

namespace engine::internal {

class TypeSet {
 public:
  constexpr TypeSet() = default;
  constexpr TypeSet(std::initializer_list<DType> types) {
    for (const DType type : types) bits_ |= 1U << static_cast<int>(type);
  }

  constexpr bool contains(DType type) const {
    return static_cast<uint32_t>(type) < 32 && (bits_ >> static_cast<int>(type) & 1) != 0;
  }
  constexpr TypeSet operator|(TypeSet other) const {
    other.bits_ |= bits_;
    return other;
  }
  constexpr bool operator==(const TypeSet&) const = default;

 private:
  uint32_t bits_ = 0;
};

inline constexpr TypeSet kFloats = {float16, bfloat16, float32, float64};
inline constexpr TypeSet kIndices = {int32, int64};
inline constexpr TypeSet kIntegers = {int8, int16, int32, int64, uint8, uint16, uint32, uint64};
inline constexpr TypeSet kNumbers = kFloats | kIntegers;
inline constexpr TypeSet kComplex = {complex64, complex128};
inline constexpr TypeSet kReal = kNumbers | TypeSet{boolean};
// Types that can be copied as bytes.
inline constexpr TypeSet kPlain = kReal | kComplex;
inline constexpr TypeSet kAnyType = kPlain | TypeSet{DType::string, DType::resource, DType::variant};

// The types that arithmetic kernels are compiled for. The compiler widens the others to these.
inline constexpr TypeSet kWideFloats = {float32, float64};
inline constexpr TypeSet kWideNumbers = {float32, float64, int32, int64, uint64};

// Such as "float32, float64".
std::string to_text(TypeSet types);
std::optional<DType> parse_dtype(std::string_view name);

// Calls `visitor(T{})` for the one of `Ts` that holds `type`:
//   dispatch<float, double>(type, [&]<class T>(T) { ... });
template <class T, class... Ts, class Visitor>
auto dispatch(DType type, const Visitor& visitor) {
  if (type == dtype_of<T>) return visitor(T{});
  if constexpr (sizeof...(Ts) > 0) {
    return dispatch<Ts...>(type, visitor);
  } else {
    fail(ErrorCode::unimplemented, "the type {} is not supported here", type);
  }
}

// For the types of kReal.
template <class Visitor>
auto dispatch_plain(DType type, const Visitor& visitor) {
  return dispatch<float, double, int32_t, int64_t, bool, Float16, BFloat16, int8_t, int16_t, uint8_t, uint16_t,
                  uint32_t, uint64_t>(type, visitor);
}

template <class Visitor>
auto dispatch_wide(DType type, const Visitor& visitor) {
  return dispatch<float, double, int32_t, int64_t, uint64_t>(type, visitor);
}

}  // namespace engine::internal
