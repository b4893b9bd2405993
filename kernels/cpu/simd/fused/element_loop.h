// The flat loops of element-wise ops, by op and type. Kernels, fused or not, are drivers over these.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "engine/dtype.h"

namespace engine::ENGINE_ISA {

inline constexpr int kMostLoopInputs = 3;

struct ElementLoop {
  // Computes `count` elements, at least one. If bit i of `repeated` is set, input i is one element that stands for
  // all. The output may be the buffer of an input of its own type. A result does not depend on its position, so any
  // split of the work gives the same bits. It throws on an operand that the op rejects.
  void (*run)(const void* const* inputs, unsigned repeated, void* output, int64_t count);
  DType type;  // Of the last input.
  DType result;
  float nanoseconds;  // For one element, roughly.
};

struct ElementOp {
  std::string_view name;
  std::span<const ElementLoop> loops;
  // A float attribute that the loops take as one more input, in the type of the others.
  std::string_view attribute;
};

// Null if the op is not element-wise, and if it has no loop for those types.
const ElementOp* find_element_op(std::string_view name);
const ElementLoop* find_element_loop(std::string_view name, DType type, DType result);

// The tables that those two search. An op stands in one of them.
std::span<const ElementOp> arithmetic_ops();
std::span<const ElementOp> cast_ops();
std::span<const ElementOp> function_ops();

}  // namespace engine::ENGINE_ISA
