// Convolutions with one input and one output channel in each group, for float32 and float64 with the channels last.
#pragma once

#include "engine/device/kernel.h"
#include "engine/ops/nn/window.h"
#include "kernels/cpu/simd/product/products.h"

namespace engine::ENGINE_ISA {

// The inputs are those of Conv2D, Conv2DBackpropInput and Conv2DBackpropFilter.
internal::Kernel prepare_depthwise(internal::KernelSetup& setup, const internal::Window& window,
                                   const PostOps& post_ops);
internal::Kernel prepare_depthwise_to_input(internal::KernelSetup& setup, const internal::Window& window,
                                            const PostOps& post_ops);
internal::Kernel prepare_depthwise_to_filter(internal::KernelSetup& setup, const internal::Window& window,
                                             const PostOps& post_ops);

}  // namespace engine::ENGINE_ISA
