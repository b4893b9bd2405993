// One copy of each large constant that the compiler computes, for all the plans of a session.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "engine/device/kernel.h"

namespace engine::internal {

// An extension of a specialized graph: its share of the session's folded constants. An entry is found by op,
// attributes and input buffers, and lives while a graph uses it. So a chain of folds ends in the same buffer in every
// plan, and the plans share its packed form and its copy on a GPU as well.
class FoldedConstants {
 public:
  void share_with(Runtime& runtime);

  // Gives `node`, whose inputs are known, the values that `compute` gives it or gave its like. It may give none.
  void fold(Node& node, const std::function<void()>& compute);

  // Of the values that were computed for this graph, and not found.
  size_t computed_bytes() const { return computed_bytes_; }

 private:
  struct Entry;
  struct Index;

  std::shared_ptr<Index> index_;
  std::vector<std::shared_ptr<const Entry>> used_;
  size_t computed_bytes_ = 0;
};

}  // namespace engine::internal
