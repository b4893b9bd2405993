// Two-dimensional convolutions a band of lines at a time. One thread pads, multiplies and pools or unpools a band while
// it is in the cache, so neither the padded nor the unpooled images are ever whole.
#pragma once

#include "engine/ops/nn/window.h"
#include "kernels/cpu/simd/product/products.h"

namespace engine::ENGINE_ISA {

// These give no kernel if there is nothing to gain, or if the bands would be too small or too few for the threads.
internal::Kernel try_bands(internal::KernelSetup& setup, const internal::Window& window, const PostOps& post_ops);
internal::Kernel try_bands_to_filter(internal::KernelSetup& setup, const internal::Window& window,
                                     const PostOps& post_ops);

}  // namespace engine::ENGINE_ISA
