// The kinds of op that passes and tools treat specially. A name proves nothing, since an application may choose any.
#pragma once

#include <cstdint>

#include "engine/graph/op_def.h"

namespace engine::internal {

enum class Trait : uint64_t {
  application = 1 << 0,     // From register_op: its kernel may do anything, and take any time.
  placeholder = 1 << 1,     // It is there to be fed.
  assignment = 1 << 2,      // It writes each element of the variable in input 0, after reading that element of input 1.
  scatter = 1 << 3,         // It writes chosen parts of the variable in input 0.
  loop = 1 << 4,            // It may never end.
  tensor_array = 1 << 5,    // It makes or uses a TensorFlow 1 TensorArray.
  summary = 1 << 6,         // It makes a serialized Summary.
  writes_summary = 1 << 7,  // It writes an event to the log in input 0.
  fills_table = 1 << 8,     // It gives the lookup table in input 0 its contents.
  variable = 1 << 9,        // It stands for a variable: its output is the handle or the reference.
  variable_read = 1 << 10,  // It gives the whole value of the variable in input 0.
  call = 1 << 11,           // It runs the function `f` once.
  prints = 1 << 12,         // It writes to the terminal.
  coarse = 1 << 13,         // TensorFlow lacks it, and its lowering defines it: see engine/ops/coarse.h.
  straight_through = 1 << 24,  // Its integers stand for real numbers, and carry a float32 gradient.
};

// False for an op that the engine lacks.
inline bool has_trait(const OpDef* def, Trait trait) {
  return def != nullptr && (static_cast<uint64_t>(def->traits) & static_cast<uint64_t>(trait)) != 0;
}

inline bool has_trait(const Node& node, Trait trait) { return has_trait(node.def, trait); }

}  // namespace engine::internal
