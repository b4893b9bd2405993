// The sizes past which input is refused, each of which an environment variable can change. docs/models.md lists them.
#pragma once

#include <cstdint>
#include <string>

#include "engine/dtype.h"
#include "engine/shape.h"

namespace engine::internal {

enum class Limit { tensor_bytes, graph_nodes, record_bytes, decompressed_bytes };

// The environment is read once. Fails if a variable is not a size.
uint64_t limit_of(Limit limit);

// `subject` ends with its verb and size, as in "the record has 5000 bytes".
[[noreturn]] void fail_past(Limit limit, const std::string& subject);

// Fails if such a tensor would be past Limit::tensor_bytes. The shape is fully known.
void check_tensor_bytes(DType dtype, const Shape& shape);

}  // namespace engine::internal
