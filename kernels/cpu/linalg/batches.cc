// Shares a batch among threads, and names a place in it.
#include "kernels/cpu/linalg/batches.h"

#include <algorithm>

#include "engine/core/shape_math.h"

namespace engine::internal {

Batch::Batch(const NodeView& node)
    : shape(sub_shape(node.input_shape(0), 0, -2)),
      count(shape.num_elements()),
      rows(node.input_shape(0)[-2]),
      columns(node.input_shape(0)[-1]) {}

Kernel Batch::for_each(std::function<void(const KernelCall&, int64_t)> work) const {
  const double nanoseconds = 200 + static_cast<double>(size()) * static_cast<double>(std::min(rows, columns)) / 10;
  return [total = count, nanoseconds, work = std::move(work)](const KernelCall& call) {
    call.pool().parallel_for(total, nanoseconds, [&](int64_t begin, int64_t end, int) {
      for (int64_t index = begin; index < end; ++index) work(call, index);
    });
  };
}

void Batch::fail_at(int64_t index, std::string_view fault) const {
  std::vector<int64_t> place(shape.rank());
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    place[axis] = index % shape[axis];
    index /= shape[axis];
  }
  fail("the matrix {}{}", place.empty() ? "" : text("at {} of the batch ", list_text(place)), fault);
}

}  // namespace engine::internal
