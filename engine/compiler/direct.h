// Running one node's kernel on known inputs, without a plan: for constant folding, eager mode and strings.
#pragma once

#include <vector>

#include "engine/device/kernel.h"

namespace engine::internal {

// A kernel that was prepared for a node, which must outlive it, and that gives new tensors.
class DirectKernel {
 public:
  DirectKernel(const Node& node, const KernelDef& kernel, Runtime& runtime);
  DirectKernel(TensorKernel kernel, Runtime& runtime) : pool_(runtime.pool()), tensor_kernel_(std::move(kernel)) {}

  // The outputs of that node or of one like it, from the values in its inputs' TensorInfo.
  std::vector<Tensor> run(const Node& node) const;

 private:
  ThreadPool& pool_;
  Kernel kernel_;  // At most one of the two is set.
  TensorKernel tensor_kernel_;
  size_t scratch_bytes_ = 0;
  std::vector<int> slots_;
};

// Prepares and runs once.
std::vector<Tensor> run_directly(const Node& node, const KernelDef& kernel, Runtime& runtime);

// The outputs of a node that rearranges strings: `kernel` moves their numbers, and the strings follow.
std::vector<Tensor> move_strings(const Node& node, std::span<const Tensor> inputs, const KernelDef& kernel,
                                 Runtime& runtime);

// Whether the node is pure and its outputs have no elements, so that there is nothing to compute.
bool computes_nothing(const Node& node);

// Fails unless a TensorKernel's output is what the shape rule promised.
void check_output(const Tensor& output, const TensorInfo& promised);

}  // namespace engine::internal
