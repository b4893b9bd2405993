// An array of optional tensors, whose copies share all the storage that they have not changed.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "engine/tensor.h"

namespace engine::internal {

// A radix tree. A loop cannot tell whether an older version of a list is still in use, so a change copies the path to
// one slot and no more; and gradients are mostly empty lists, so a sum visits only the slots that both sides fill.
// Indices are in [0, 2^31].
class SparseVector {
 public:
  bool empty() const { return root_ == nullptr; }
  // Null if the slot is empty.
  const Tensor* find(int64_t index) const;
  // An unset tensor empties the slot. Copies made earlier do not change.
  void set(int64_t index, Tensor tensor);
  // Empties the slots from `size` on.
  void truncate(int64_t size);

  using Combine = std::function<Tensor(const Tensor&, const Tensor&)>;
  // The filled slots of both, with `combine` for those that they have in common.
  static SparseVector unite(SparseVector a, SparseVector b, const Combine& combine);

 private:
  void grow();

  std::shared_ptr<void> root_;  // A Tensor at height 0, and a branch above that.
  int height_ = 0;
};

}  // namespace engine::internal
