// A flat list of prepared calls, and where each value lives. A plan never changes, so concurrent runs share it.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "engine/compiler/specialize.h"
#include "engine/device/kernel.h"
#include "engine/device/variable_state.h"

namespace engine::internal {

// One buffer. A view shares the slot of what it views.
struct Slot {
  enum class Home {
    constant,
    feed,
    arena,
    result,    // Written straight into the tensor that the caller gets.
    executor,  // Strings and objects, which need constructing: a tensor that lasts from run to run.
    heap,      // Made by its step, and dropped after its last use.
    variable,  // A variable's own memory; see borrow.h.
  };

  Home home = Home::arena;
  const TensorInfo* info = nullptr;  // Null for scratch memory.
  size_t bytes = 0;                  // In the arena.
  size_t position = 0;               // The offset in the arena, or the number of the feed or the result.
  int last_use = -1;                 // A step; the number of steps if the value is fetched.
};

struct Step {
  Kernel kernel;  // One of these three is set.
  TensorKernel tensor_kernel;
  VariableState* borrowed = nullptr;
  std::vector<int> inputs;
  std::vector<int> scratch_and_outputs;
  std::vector<int> releases;  // The heap slots that this step is the last to use.
  const Node* node = nullptr;
  bool in_place = false;
  bool allocates = false;  // The outputs of `kernel` are on the heap.

  std::span<const int> outputs() const { return std::span(scratch_and_outputs).subspan(1); }
};

struct Plan {
  Specialized program;
  std::vector<Slot> slots;  // The feeds come first.
  std::vector<Step> steps;
  std::vector<int> fetches;
  size_t arena_bytes = 0;
};

struct PlanOptions {
  // Off, a step's inputs are still whole after it has run.
  bool in_place = true;
  // The plan runs only in its turn among the writers.
  bool excludes_other_writers = false;
  // Each value gets memory of its own on the host, which a variable can take over. An arena would be kept for nothing.
  bool runs_once = false;
  // Regions that compute the same have one cache of plans, so an error in one may name the nodes of another.
  bool shares_regions = false;
};

Plan make_plan(Specialized program, const KernelTable& kernels, Runtime& runtime, const PlanOptions& options);

}  // namespace engine::internal
