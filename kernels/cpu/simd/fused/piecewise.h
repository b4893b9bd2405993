// A Fused node whose one large input arrives in pieces, from a product that is still running.
#pragma once

#include <functional>
#include <vector>

#include "engine/device/kernel.h"
#include "engine/device/variable_state.h"

namespace engine::ENGINE_ISA {

// For a program that sums nothing, and broadcasts only scalars and whole rows.
struct PiecewiseProgram {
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

// The pieces stand for the node's input `arriving`. Its inputs are those of the call from `first_input` on.
PiecewiseProgram piecewise_program(const internal::Node& fused, internal::Runtime& runtime, int arriving,
                                   int first_input);

// The kernel of a Fused node that has taken in a product; see UpdatingProduct.
internal::Kernel prepare_updating_product(internal::KernelSetup& setup);

}  // namespace engine::ENGINE_ISA
