// What the library's top layer supplies to those below it: the ops, the back ends and the evaluator.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

namespace engine::internal {

class KernelTable;
class OpRegistry;
struct Node;
namespace gpu {
class GpuKernelTable;
}

struct InstructionSet {
  std::string_view name;
  KernelTable& (*kernels)();
};

struct Builtins {
  void (*register_ops)(OpRegistry& registry);

  // Those that this build has and this processor runs, best last.
  std::vector<InstructionSet> (*instruction_sets)();
  void (*register_gpu_kernels)(gpu::GpuKernelTable& table);

  // Computes the outputs of a pure node whose inputs are all known, and stores them. It does nothing if the op has no
  // kernel for them, or if the kernel fails: that failure belongs to the run that needs the node.
  void (*fold)(Node& node);
  // Infers and computes any node with known inputs, effects and errors included. Its `def` must be set.
  void (*execute_eagerly)(Node& node);
  // Calls `work`, which sees the eager variables as they were at one moment, and its own writes.
  void (*at_one_moment)(const std::function<void()>& work);
  // Takes the random streams of eager mode back to their start.
  void (*restart_eager_streams)();
};

// The one name that a layer uses and a higher one, engine/builtins.cc, defines.
extern const Builtins kBuiltins;

}  // namespace engine::internal
