// Parsing a model without its weights, which protobuf would copy.
#pragma once

#include <string>
#include <string_view>

namespace engine::internal::onnx {

// The location of external data that lies in the model's own file. No path holds this byte.
inline constexpr std::string_view kOwnFile("\0", 1);

// The bytes of a ModelProto, in which the data of each large tensor has become a reference to kOwnFile.
std::string outline_of(std::string_view model);

[[noreturn]] void fail_on_damage();

}  // namespace engine::internal::onnx
