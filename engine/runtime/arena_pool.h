// The working memory of a session's runs. Plans that are not running hold none.
#pragma once

#include <cstddef>
#include <mutex>
#include <vector>

#include "engine/tensor.h"

namespace engine::internal {

// It holds no more arenas than there have been plans running at once. Thread-safe.
class ArenaPool {
 public:
  // The smallest idle arena of at least `bytes`, or else a new one.
  Tensor take(size_t bytes);
  void give_back(Tensor arena);

 private:
  std::mutex mutex_;
  std::vector<Tensor> idle_;  // From the smallest to the largest.
};

}  // namespace engine::internal
