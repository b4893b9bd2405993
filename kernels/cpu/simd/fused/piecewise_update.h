// A Fused node whose one large input arrives in pieces, from a product that is still running.
#pragma once

#include <functional>
#include <vector>

#include "engine/device/kernel.h"
#include "engine/device/variable_state.h"

namespace engine::ENGINE_ISA {

// For a program that only updates variables, and broadcasts nothing but scalars.
struct PiecewiseUpdate {
  // Rows of `count` elements. Row i is at `values + i * stride`, and stands for those from `position + i * pitch` on.
  struct Piece {
    const float* values;
    int64_t stride, position, pitch, rows, count;
  };

  // They must be open during `run`, which takes their addresses.
  std::vector<internal::VariableState::Write> writes;
  int64_t thread_scratch_bytes;
  std::function<void(const internal::KernelCall&, void* const* variables, std::byte* scratch, const Piece&)> run;
};

// The kernel of a Fused node that has taken in a product; see UpdatingProduct.
internal::Kernel prepare_updating_product(internal::KernelSetup& setup, PiecewiseUpdate update);

}  // namespace engine::ENGINE_ISA
