// Running one node's kernel on known inputs, without a plan: for constant folding, eager mode and strings.
#pragma once

#include <vector>

#include "engine/device/kernel.h"

namespace engine::internal {

// The node's outputs, from the values in its inputs' TensorInfo.
std::vector<Tensor> run_directly(const Node& node, const KernelDef& kernel, Runtime& runtime);

// The outputs of a node that rearranges strings: `kernel` moves their numbers, and the strings follow.
std::vector<Tensor> move_strings(const Node& node, std::span<const Tensor> inputs, const KernelDef& kernel,
                                 Runtime& runtime);

// Whether the node is pure and its outputs have no elements, so that there is nothing to compute.
bool computes_nothing(const Node& node);

// Fails unless a TensorKernel's output is what the shape rule promised.
void check_output(const Tensor& output, const TensorInfo& promised);

}  // namespace engine::internal
