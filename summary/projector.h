// The files of TensorBoard's embedding projector, which lie beside a run's events.
#pragma once

#include <string>
#include <string_view>

#include "engine/summary.h"

namespace engine::internal {

struct Embedding {
  std::string name;
  std::string vectors, labels;  // Tab-separated.
};

Embedding make_embedding(std::string_view name, const Tensor& vectors, const summary::EmbeddingOptions& options);
// Adds it to the folder's list, or replaces its namesake.
void save_embedding(const Embedding& embedding, const std::string& folder);

}  // namespace engine::internal
