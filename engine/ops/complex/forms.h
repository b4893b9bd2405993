// How the ops of real numbers work on complex ones: as arithmetic on the two parts, which needs no kernel of its own.
#pragma once

#include <span>
#include <string_view>

#include "engine/graph/registry.h"

namespace engine::internal {

// How an op's gradient rule, which was written for real numbers, gives the complex gradient. As in TensorFlow, that
// is dL/dx + i dL/dy for z = x + iy, so a step against it descends.
enum class ComplexGradient {
  unchanged,    // The op is linear with real coefficients, or its rule differentiates other ops.
  holomorphic,  // The rule multiplies by f', and conj(f') g = conj(f' conj(g)).
  by_lowering,  // The op has no complex derivative. Its lowering must work on unknown shapes.
};

struct ComplexForm {
  std::string_view op;
  ComplexGradient gradient = ComplexGradient::unchanged;
  // Null if the op's own kernel or lowering serves.
  Values (*lower)(const LowerContext&) = nullptr;
};

std::span<const ComplexForm> complex_function_forms();

// The lowering that must replace a node with complex inputs or outputs, or null.
decltype(ComplexForm::lower) complex_lowering(const Node& node);

// The complex type whose parts have the type `part`: complex128 for float64, and complex64 for any other.
constexpr DType complex_type(DType part) { return real_type(part) == float64 ? complex128 : complex64; }

// The length of the vector (x, y), whose squares may overflow or underflow.
Value hypotenuse(const Value& x, const Value& y);

void register_complex_part_ops(OpRegistry& registry);
// Lets the ops that have a form take complex types. They must all be registered.
void extend_ops_to_complex(OpRegistry& registry);

}  // namespace engine::internal
