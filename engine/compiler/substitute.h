// Deciding how a node runs: by a kernel, or as other nodes.
#pragma once

#include "engine/device/kernel.h"

namespace engine::internal {

// Whether every input shape and `const` input of the node is known.
bool is_ready(const Node& node);

// The kernel for the node's op and type, or null.
const KernelDef* kernel_for(const Node& node, const KernelTable& kernels);

// Whether the node rearranges strings, which it does through its op's int64 kernel.
bool moves_strings(const Node& node);

// For a node without a kernel: builds its outputs from `inputs` in the current graph, by the op's lowering or by
// computing in a wider type. Fails if there is no way.
Values substitute(const Node& node, Values inputs, const KernelTable& kernels);

// The type that the caller asked for, if the node is its widened form. The limits of that type can show in the result.
DType narrow_type_of(const Node& node);

// All that there is to know of a tensor.
TensorInfo describe(Tensor tensor);

}  // namespace engine::internal
