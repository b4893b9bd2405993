// Telling safetensors and .npz files from other kinds of weights.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "engine/weights.h"

namespace engine::internal {

// Whether the bytes begin with a header's length and its opening brace.
bool begins_like_safetensors(std::string_view bytes);

// The .safetensors file or index that `path` is, by name or content, or that the folder `path` holds.
std::optional<std::string> find_safetensors(const std::string& path);

// Whether it is one of those or an .npz archive. Such a file has weights, but no state of training.
bool is_weights_file(const std::string& path);
NamedTensors read_weights_file(const std::string& path);

// The tensors of any file that CheckpointReader takes, without copies of those that are mapped.
NamedTensors read_weights(const std::string& path);

}  // namespace engine::internal
