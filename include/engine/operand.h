// What builders accept, and the builder of any op by name.
#pragma once

#include <initializer_list>
#include <source_location>
#include <string>
#include <vector>

#include "engine/graph.h"

// A default argument that names the calling line. Inside the library it names none, so that the nodes of a composite
// builder cite the line of the user's call.
#ifdef ENGINE_IMPLEMENTATION
#define ENGINE_CALLER std::source_location()
#else
#define ENGINE_CALLER std::source_location::current()
#endif

// Marks a builder that is called for its effect, which in a graph happens only when a run needs its result.
#define ENGINE_MUST_RUN [[nodiscard("in a graph this does nothing until it is run; in eager mode, cast it to void")]]

namespace engine {

/// An argument of a builder: a Value, a Tensor, a literal, or a list in braces that may nest and mix them.
/// A literal takes the type of the other operands; alone it is int32, float32, bool or string. Tensors and std::vectors
/// keep their own type. The conversion also records the caller's line for error messages.
class Operand {
 public:
  /// Left out: no axis means all of them. Where a list is needed, it is the empty one.
  Operand() = default;
  Operand(const Value& value, std::source_location where = ENGINE_CALLER);
  Operand(Tensor tensor, std::source_location where = ENGINE_CALLER);
  template <Element T>
  Operand(T literal, std::source_location where = ENGINE_CALLER) : Operand(Tensor(std::move(literal)), where) {
    literal_ = true;
  }
  Operand(const char* text, std::source_location where = ENGINE_CALLER) : Operand(Tensor(text), where) {}
  template <Element T>
  Operand(const std::vector<T>& elements, std::source_location where = ENGINE_CALLER)
      : Operand(Tensor(elements), where) {}
  /// The dimensions as a list of integers, with -1 for the unknown ones.
  Operand(const Shape& shape, std::source_location where = ENGINE_CALLER);
  Operand(std::initializer_list<Operand> items, std::source_location where = ENGINE_CALLER);
  Operand(std::vector<Operand> items, std::source_location where = ENGINE_CALLER);
  Operand(const std::vector<Value>& items, std::source_location where = ENGINE_CALLER);

  /// False if it was left out.
  bool has_value() const { return is_list_ || tensor_.has_value() || value_.has_value(); }

 private:
  friend struct internal::Access;
  Value value_;
  Tensor tensor_;
  std::vector<Operand> items_;
  bool literal_ = false;
  bool is_list_ = false;
};

/// Several arguments, as in `concat({a, b}, 0)`.
class Operands : public std::vector<Operand> {
 public:
  Operands() = default;
  Operands(std::initializer_list<Operand> items) : vector(items) {}
  Operands(std::vector<Operand> items) : vector(std::move(items)) {}
  Operands(const std::vector<Value>& values, std::source_location where = ENGINE_CALLER);
};

/// `operand` as a Value. A literal is converted to `dtype` if one is given; anything else must have that type already.
Value convert_to_tensor(const Operand& operand, DType dtype = DType::invalid);

/// An operation to add, by the name of its op.
struct OpSpec {
  std::string type = {};
  /// In the order of the op's signature, with the items of a list input side by side.
  Operands inputs = {};
  /// Those that the inputs imply, such as T and N, and those with a default may be left out.
  Attrs attrs = {};
  /// The type by default. The name scope is prefixed, and a clash adds "_1".
  std::string name = {};
  std::vector<Operation> control_inputs = {};
};

/// Adds any registered op, after checking its types and shapes.
Operation add_operation(const OpSpec& spec, std::source_location where = ENGINE_CALLER);

}  // namespace engine
