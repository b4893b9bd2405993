// Convolution by Winograd's minimal filtering F(2x2, 3x3): 16 products for a tile of four outputs instead of 36.
#pragma once

#include "engine/device/kernel.h"
#include "engine/ops/nn/window.h"
#include "kernels/cpu/simd/product/products.h"

namespace engine::ENGINE_ISA {

// Whether the convolution is a dense 3x3 one in float32, with enough channels and pixels to repay the transforms.
bool suits_winograd(const internal::KernelSetup& setup, const internal::Window& window);
// Whether, besides, a transformed filter for each thread to sum into takes little memory beside the images.
bool suits_winograd_to_filter(const internal::KernelSetup& setup, const internal::Window& window);

// The inputs are those of Conv2D, Conv2DBackpropInput and Conv2DBackpropFilter, with the channels last.
internal::Kernel prepare_winograd(internal::KernelSetup& setup, const internal::Window& window,
                                  const PostOps& post_ops);
internal::Kernel prepare_winograd_to_input(internal::KernelSetup& setup, const internal::Window& window,
                                           const PostOps& post_ops);
internal::Kernel prepare_winograd_to_filter(internal::KernelSetup& setup, const internal::Window& window,
                                            const PostOps& post_ops);

}  // namespace engine::ENGINE_ISA
