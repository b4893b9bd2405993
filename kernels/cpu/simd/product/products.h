// The kernels that a FusedProduct is made of.
#pragma once

#include "kernels/cpu/simd/product/epilogue.h"

namespace engine::ENGINE_ISA {

// What a product has taken in. Made by default, nothing.
struct PostOps {
  EpilogueInputs epilogue;
  internal::FusedProduct::Pooling pooling, unpooling;
  // Of the fused node: the input that unpooling takes the argmax indices from, and the number of all.
  int argmax_indices = 0, input_count = 0;
  // As the fused node has input 1.
  DType weights_type = DType::invalid;
  internal::FusedProduct::Tail tail;
  int64_t first_column = 0;
  std::optional<internal::FusedProduct::FilterSteps> filter_steps;
};

// `setup` is that of the product, whatever the node that the kernel is called for.
internal::Kernel prepare_matmul(internal::KernelSetup& setup, const PostOps& post_ops);
internal::Kernel prepare_convolution(internal::KernelSetup& setup, const PostOps& post_ops);
internal::Kernel prepare_convolution_to_input(internal::KernelSetup& setup, const PostOps& post_ops);
internal::Kernel prepare_convolution_to_filter(internal::KernelSetup& setup, const PostOps& post_ops);

// Max pooling of float32 images with the channels last, by windows that lie side by side.
struct TiledPooling {
  int64_t pooled_width() const { return width / window.width; }
  int64_t pooled_height() const { return height / window.height; }
  int64_t line() const { return width * channels; }
  int64_t pooled_line() const { return pooled_width() * channels; }

  // Pools the lines that begin at `lines` into `count` lines of the call's outputs, from line `first` of the batch on.
  void run(const float* lines, const internal::KernelCall& call, int64_t first, int64_t count) const;

  // The reverse: writes the lines of the images that `count` pooled lines came from.
  void undo(const float* argmax_indices, const float* grads, int64_t first, int64_t count, float* lines) const;

  internal::FusedProduct::Pooling window;
  // Of the images before pooling.
  int64_t batch, height, width, channels;
};

TiledPooling tiled_pooling(const internal::FusedProduct::Pooling& window, const Shape& images);

// Has `kernel`, whose scratch `setup` has reserved, write its whole output to scratch, and pools that. Without
// pooling in the post-ops, it gives `kernel` as it is.
internal::Kernel then_pool(internal::KernelSetup& setup, internal::Kernel kernel, const PostOps& post_ops);

// Likewise gives `kernel` its input 2 unpooled, in scratch.
internal::Kernel after_unpooling(internal::KernelSetup& setup, internal::Kernel kernel, const PostOps& post_ops);

}  // namespace engine::ENGINE_ISA
