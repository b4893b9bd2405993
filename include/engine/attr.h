// The named settings of an operation.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/tensor.h"

namespace engine {

namespace internal {
struct FunctionRef;
struct OpaqueAttr;
}  // namespace internal

/// One attribute's value: an int64_t, float, bool, std::string, DType, Shape or Tensor, or a std::vector of one of
/// them.
class Attr {
 public:
  /// No value. As an op's default, it marks the attribute as required.
  Attr() = default;
  Attr(int value) : Attr(int64_t{value}) {}
  Attr(int64_t value);
  Attr(float value);
  Attr(double value) : Attr(static_cast<float>(value)) {}
  Attr(bool value);
  Attr(const char* value) : Attr(std::string(value)) {}
  Attr(std::string value);
  Attr(DType value);
  Attr(const Shape& value);
  Attr(Tensor value);
  Attr(internal::FunctionRef value);
  Attr(internal::OpaqueAttr value);
  template <class T>
  Attr(std::vector<T> values);

  /// Whether it has a value.
  bool has_value() const { return data_ != nullptr; }

  /// Whether the value is a `T`. An empty list is a list of any type.
  template <class T>
  bool is() const;
  /// The value, which must be a `T`.
  template <class T>
  const T& as() const;

  /// Whether the types and the values are equal.
  bool operator==(const Attr& other) const;
  friend std::string to_string(const Attr& attr);

 private:
  struct Data;
  std::shared_ptr<const Data> data_;
};

/// The value as it would be written in a program.
std::string to_string(const Attr& attr);

/// Attributes by name.
using Attrs = std::vector<std::pair<std::string, Attr>>;

}  // namespace engine
