// The kernel that writes a block of a variable in place.
#include <array>
#include <cstring>

#include "engine/core/names.h"
#include "engine/device/kernel.h"
#include "engine/device/variable_state.h"

namespace engine::internal {
namespace {

using Place = std::array<int64_t, Shape::kMaxRank>;

// Copies the part of `block` from `axis` on, and gives the end of what it read. `run_axis` is the first axis after
// which the block is as large as the whole, so that its elements are adjacent there.
const std::byte* copy_block(const std::byte* from, std::byte* to, const Shape& block, const Place& strides, int axis,
                            int run_axis) {
  if (axis == run_axis) {
    std::memcpy(to, from, block[axis] * strides[axis]);
    return from + block[axis] * strides[axis];
  }
  for (int64_t i = 0; i < block[axis]; ++i) {
    from = copy_block(from, to + i * strides[axis], block, strides, axis + 1, run_axis);
  }
  return from;
}

void write_block(const Tensor& begin, const Tensor& block, const std::string& misfit, Tensor& whole) {
  require(whole.dtype() == block.dtype(), "the variable holds {}, not {}", whole.dtype(), block.dtype());
  const int rank = whole.rank();
  require(block.rank() == rank && begin.shape() == Shape{rank},
          "the variable has rank {}, but the slice has shape {} and its place {}", rank, block.shape(), begin.shape());
  Place place = {}, strides = {};
  auto stride = static_cast<int64_t>(size_of(whole.dtype()));
  int64_t offset = 0;
  int run_axis = 0;
  bool fits = true;
  for (int axis = rank - 1; axis >= 0; stride *= whole.shape()[axis--]) {
    place[axis] = begin.dtype() == int32 ? begin.values<int32_t>()[axis] : begin.values<int64_t>()[axis];
    fits &= place[axis] >= 0 && place[axis] <= whole.shape()[axis] - block.shape()[axis];
    if (run_axis == 0 && block.shape()[axis] != whole.shape()[axis]) run_axis = axis;
    strides[axis] = stride;
    offset += place[axis] * stride;
  }
  if (!fits) {
    fail("{}: {} at {} in {}", misfit, block.shape(), list_text(std::span(place).first(rank)), whole.shape());
  }
  if (block.size() == 0) return;
  auto* const to = static_cast<std::byte*>(whole.data()) + offset;
  if (rank == 0) {
    std::memcpy(to, block.data(), block.byte_size());
  } else {
    copy_block(static_cast<const std::byte*>(block.data()), to, block.shape(), strides, 0, run_axis);
  }
}

TensorKernel prepare_assign_slice(KernelSetup& setup) {
  return [misfit = printable(setup.attr<std::string>("misfit"))](std::span<const Tensor> inputs, std::span<Tensor>) {
    object_as<VariableState>(inputs[0]).update(
        [&](Tensor& whole) { write_block(inputs[1], inputs[2], misfit, whole); });
  };
}

}  // namespace

void register_variable_slice_kernels(KernelTable& table) {
  table.add({.op = "ResourceAssignSlice", .prepare_tensors = prepare_assign_slice, .any_shape = true});
}

}  // namespace engine::internal
