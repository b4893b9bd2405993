// How operands get their types and become Values.
#pragma once

#include <string_view>
#include <vector>

#include "engine/core/types.h"
#include "engine/graph/build.h"

namespace engine::internal {

// Finds the type that several operands share: that of a Value or Tensor among them, or else that of the literals.
class OperandTypes {
 public:
  void include(const Operand& operand);
  DType choose(TypeSet allowed = kAnyType) const;

 private:
  DType firm_ = DType::invalid;
  DType literal_ = DType::invalid;
};

// The operand as a Value in the current graph. Only its literals are converted to `dtype`.
Value materialize(const Operand& operand, DType dtype, std::string_view name = {});

// The first Value in the operands that belongs to a graph, or null.
const Value* first_value(const Operand& operand);
const Value* first_value(const std::vector<Operand>& operands);

// In a catch block: rethrows an Error that has no site with the line of the user's last call.
[[noreturn]] void rethrow_at_call_site();

// Runs a builder's own checks, so that what they throw cites the user's line.
template <class Work>
auto at_call_site(const Work& work) {
  try {
    return work();
  } catch (const Error&) {
    rethrow_at_call_site();
  }
}

}  // namespace engine::internal
