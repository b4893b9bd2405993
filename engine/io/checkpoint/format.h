// The bytes of a checkpoint file, which docs/models.md specifies.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "engine/tensor.h"

namespace engine::internal {

inline constexpr std::string_view kCheckpointMagic = "\x89\x45NGCKP\n";
inline constexpr size_t kCheckpointHeaderBytes = 28;

// Tensors by name. The order of the members is that of the kinds in the file.
struct Checkpoint {
  std::map<std::string, Tensor> trainable_variables;
  std::map<std::string, Tensor> other_variables;
  std::map<std::string, Tensor> kernel_states;
  std::map<std::string, Tensor> objects;

  // Null if there is no variable of that name.
  const Tensor* find_variable(const std::string& name) const;
  // The same, but it fails, listing the nearest names.
  const Tensor& variable(const std::string& name) const;
  // Sorted.
  std::vector<std::string> variable_names() const;
};

// Hands the file to `write` piece by piece. Equal checkpoints give equal bytes.
void encode_checkpoint(const Checkpoint& checkpoint, const std::function<void(std::string_view)>& write);

// Checks all `size` bytes. No size in the file is trusted before it is known to fit in them.
Checkpoint decode_checkpoint(std::istream& file, uint64_t size);

}  // namespace engine::internal
