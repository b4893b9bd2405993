// Element types of tensors, and the C++ types that hold them.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <type_traits>

namespace engine {

/// An element type. The numbers are those of TensorFlow's files, so a type that the engine lacks survives a re-export.
enum class DType : int32_t {
  invalid = 0,
  float32 = 1,
  float64 = 2,
  int32 = 3,
  uint8 = 4,
  int16 = 5,
  int8 = 6,
  string = 7,
  complex64 = 8,
  int64 = 9,
  boolean = 10,
  bfloat16 = 14,
  uint16 = 17,
  complex128 = 18,
  float16 = 19,
  resource = 20,  ///< A handle to a variable or other state.
  variant = 21,   ///< An opaque value, such as a list of tensors.
  uint32 = 22,
  uint64 = 23,
};

/// Short names for the types.
inline constexpr DType float16 = DType::float16, bfloat16 = DType::bfloat16;
inline constexpr DType float32 = DType::float32, float64 = DType::float64;
inline constexpr DType int8 = DType::int8, int16 = DType::int16, int32 = DType::int32, int64 = DType::int64;
inline constexpr DType uint8 = DType::uint8, uint16 = DType::uint16, uint32 = DType::uint32, uint64 = DType::uint64;
inline constexpr DType complex64 = DType::complex64, complex128 = DType::complex128;
inline constexpr DType boolean = DType::boolean;
// There is no `engine::string`: it would clash with std::string in programs that use both namespaces.

/// An IEEE 754 half-precision number. It only stores; arithmetic is done in float.
struct Float16 {
  Float16() = default;
  explicit Float16(float value);
  explicit operator float() const;
  uint16_t bits;
};

/// The upper half of a float. It only stores; arithmetic is done in float.
struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(float value);
  explicit operator float() const;
  uint16_t bits;
};

/// std::complex of float or double, told by its form, since <complex> would slow the compiling of every program.
template <class T>
concept ComplexElement = requires(const T number) {
  { number.real() + number.imag() } -> std::same_as<typename T::value_type>;
  requires std::same_as<typename T::value_type, float> || std::same_as<typename T::value_type, double>;
  requires sizeof(T) == 2 * sizeof(typename T::value_type);
};

/// A C++ type that a tensor can hold.
template <class T>
concept Element =
    (std::integral<T> && !std::same_as<T, char>) || std::same_as<T, float> || std::same_as<T, double> ||
    std::same_as<T, Float16> || std::same_as<T, BFloat16> || std::same_as<T, std::string> || ComplexElement<T>;

/// The element type that the C++ type `T` holds.
template <Element T>
inline constexpr DType dtype_of = [] {
  if (std::same_as<T, bool>) return boolean;
  if (std::same_as<T, std::string>) return DType::string;
  if (std::same_as<T, Float16>) return float16;
  if (std::same_as<T, BFloat16>) return bfloat16;
  if (ComplexElement<T>) return sizeof(T) == 8 ? complex64 : complex128;
  if (std::floating_point<T>) return sizeof(T) == 4 ? float32 : float64;
  if (std::is_signed_v<T>) return sizeof(T) == 1 ? int8 : sizeof(T) == 2 ? int16 : sizeof(T) == 4 ? int32 : int64;
  return sizeof(T) == 1 ? uint8 : sizeof(T) == 2 ? uint16 : sizeof(T) == 4 ? uint32 : uint64;
}();

/// Whether `type` is one of the four floating-point types.
constexpr bool is_floating(DType type) {
  return type == float32 || type == float64 || type == float16 || type == bfloat16;
}

/// Whether `type` is complex64 or complex128.
constexpr bool is_complex(DType type) { return type == complex64 || type == complex128; }

/// The type of a complex type's two parts. Any other type is its own.
constexpr DType real_type(DType type) { return type == complex64 ? float32 : type == complex128 ? float64 : type; }

/// Whether `type` is a signed or unsigned integer type.
constexpr bool is_integer(DType type) {
  return type == int32 || type == int64 || type == int8 || type == int16 || type == uint8 || type == uint16 ||
         type == uint32 || type == uint64;
}

/// The bytes that one element takes in memory. Fails for a type that the engine lacks.
size_t size_of(DType type);

/// The type's name, such as "float32".
std::string to_string(DType type);
std::ostream& operator<<(std::ostream& out, DType type);

}  // namespace engine
