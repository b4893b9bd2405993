// A chain of element-wise ops, with the sums and variable updates at its end, that a back end runs in one pass.
#pragma once

#include <string_view>
#include <vector>

#include "engine/core/object.h"
#include "engine/graph/node.h"

namespace engine::internal {

// The type of the compiler's nodes that hold a FusedProgram. No graph of a user's can have one.
inline constexpr std::string_view kFused = "_Fused";

// Every value has `count` elements, and element i of a result depends only on element i of its operands. Values are
// numbered with the loads first and the instructions after them. No instruction can fail.
struct FusedProgram : Object {
  static constexpr std::string_view kKind = "a fused program";
  static constexpr size_t kMostInstructions = 48, kMostOperands = 3;
  // The longest row that is summed, unless the row is the whole value.
  static constexpr int64_t kLongestRow = 1024;

  // An input of the node, taken as having the shape `from`, and broadcast to `to`.
  struct Load {
    int input;
    Shape from, to;
    // The variable that the input is a read of, if any. It may be that variable's own memory.
    const Object* variable;
  };

  // The node gives the op, its attributes and its types.
  struct Instruction {
    const Node* node;
    std::vector<int> operands;
  };

  struct Store {
    enum class Kind { output, sum, mean, assign, add, subtract };

    Kind kind;
    int value;  // That of an instruction.
    // For the first three kinds an output of the node, and for the others the input that is the variable's handle.
    int target;
    // Sums and means are over rows of this many consecutive elements: `count`, or one length for the whole program.
    int64_t row_length = 0;

    bool reduces() const { return kind == Kind::sum || kind == Kind::mean; }
    bool updates() const { return kind >= Kind::assign; }
  };

  int64_t count = 0;
  std::vector<Load> loads;
  std::vector<Instruction> instructions;
  std::vector<Store> stores;

  static const FusedProgram& of(const Node& node) { return object_as<FusedProgram>(node.attr<Tensor>("program")); }
};

}  // namespace engine::internal
