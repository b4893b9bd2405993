// What an importer can ask of Reshape.
#pragma once

#include <string_view>

namespace engine::internal {

// An attribute: a 0 in the new shape stands for the input's length on the same axis, as in ONNX. Spelling that out for
// a shape that a run computes would take five nodes, and lose what is known of it.
inline constexpr std::string_view kZeroCopiesMark = "_zero_copies";

}  // namespace engine::internal
