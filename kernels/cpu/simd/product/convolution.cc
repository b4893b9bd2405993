// Convolution in its three directions, each as matrix products that read the patches where they lie.
#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "engine/core/shape_math.h"
#include "kernels/cpu/simd/channels_last.h"
#include "kernels/cpu/simd/product/convolution_bands.h"
#include "kernels/cpu/simd/product/convolution_loops.h"
#include "kernels/cpu/simd/product/depthwise.h"
#include "kernels/cpu/simd/product/weights.h"
#include "kernels/cpu/simd/product/winograd.h"

namespace engine::ENGINE_ISA {

using namespace internal;

namespace {

constexpr int kAxes = Window::kAxes;

std::byte* scratch_of(const KernelCall& call, int64_t bytes) { return bytes > 0 ? call.scratch() : nullptr; }

// A product with the filter, and the elements at which its other arrays begin.
struct PlacedProduct {
  PlacedProduct(const KernelSetup& setup, Contraction contraction, const ProductAxis& origin)
      : weights(setup, contraction, origin.b), product(contraction, setup.runtime().pool()), origin(origin) {}

  Weights weights;
  Product product;
  ProductAxis origin;
};

// Pads input `a`, and multiplies it by the filter.
Kernel filtering_kernel(KernelSetup& setup, const PaddedImages& images, int a, std::vector<PlacedProduct> parts,
                        const PostOps& post_ops) {
  int64_t product_bytes = 0;
  for (const PlacedProduct& part : parts) product_bytes = std::max(product_bytes, part.product.scratch_bytes());
  const int64_t bytes = add_dims(product_bytes, images.scratch_bytes());
  setup.reserve_scratch(bytes);
  const auto element = static_cast<int64_t>(size_of(setup.output_type()));
  return [=, parts = std::move(parts)](const KernelCall& call) {
    std::byte* scratch = scratch_of(call, bytes);
    const std::byte* padded = images.pad(call.input<std::byte>(a), scratch + product_bytes, call.pool());
    for (const PlacedProduct& part : parts) {
      part.weights.use(call, nullptr, [&](const void* filter) {
        part.product.run(padded + part.origin.a * element, filter, call.output<std::byte>() + part.origin.c * element,
                         scratch, call.pool(), {post_ops.epilogue.of(call).moved(part.origin.c)});
      });
    }
  };
}

Kernel prepare_forward(KernelSetup& setup, const Window& window, const PostOps& post_ops) {
  // A single line is the same in memory as a single column, which can be cut into bands.
  const auto is_single = [](const WindowAxis& axis) { return axis.input == 1 && axis.output == 1 && axis.taps == 1; };
  if (is_single(window.axes[1]) && !is_single(window.axes[2]) && !post_ops.pooling) {
    Window upright = window;
    PostOps turned = post_ops;
    std::swap(upright.axes[1], upright.axes[2]);
    if (turned.filter_steps) std::swap((*turned.filter_steps)[0], (*turned.filter_steps)[1]);
    return prepare_forward(setup, upright, turned);
  }
  if (Kernel by_bands = try_bands(setup, window, post_ops)) return by_bands;
  const ConvolutionLoops loops(window, setup.output_type(), post_ops.filter_steps);
  const PlacedProduct product(setup, loops.forward(), {});
  return then_pool(setup, filtering_kernel(setup, loops.input, 0, {product}, post_ops), post_ops);
}

Kernel prepare_to_filter(KernelSetup& setup, const Window& window, const PostOps& post_ops) {
  if (Kernel by_bands = try_bands_to_filter(setup, window, post_ops)) return by_bands;
  const ConvolutionLoops loops(window, setup.output_type());
  const Product product(loops.to_filter(), setup.runtime().pool());
  const int64_t bytes = add_dims(product.scratch_bytes(), loops.input.scratch_bytes());
  setup.reserve_scratch(bytes);
  const auto kernel = [product, bytes, input = loops.input](const KernelCall& call) {
    std::byte* scratch = scratch_of(call, bytes);
    const std::byte* padded = input.pad(call.input<std::byte>(0), scratch + product.scratch_bytes(), call.pool());
    product.run(padded, call.input(2), call.output(), scratch, call.pool());
  };
  return after_unpooling(setup, kernel, post_ops);
}

// The input positions of an axis that are equal modulo the stride. The same taps reach them all, from consecutive
// outputs, so they make a convolution of stride one, and no product is spent on the gaps of a strided one.
struct Phase {
  Phase(const WindowAxis& axis, int64_t first) : inputs(ceil_divide(axis.input - first, axis.stride)) {
    const int64_t common = std::gcd(axis.stride, axis.dilation);
    tap_step = axis.stride / common;
    output_step = -axis.dilation / common;
    for (int64_t tap = 0; tap < std::min(axis.taps, tap_step); ++tap) {
      const int64_t position = first + axis.padding - tap * axis.dilation;
      if (position % axis.stride != 0) continue;
      first_tap = tap;
      first_output = position / axis.stride;
      taps = ceil_divide(axis.taps - tap, tap_step);
    }
  }

  int64_t inputs;
  int64_t taps = 0;
  int64_t first_tap = 0;
  int64_t tap_step;
  // The output that reaches the first input through the first tap, and how that moves with each further tap.
  int64_t first_output = 0;
  int64_t output_step;
};

// input[pixel, channel] = sum of output[pixel, patch] * filter[channel, patch], for each phase
Kernel prepare_to_input(KernelSetup& setup, const Window& window, const PostOps& post_ops) {
  PaddedImages output(window.batch, sizes_of(window, &WindowAxis::output), window.output_channels, setup.output_type());
  WindowSizes phase_counts;
  for (int i = 0; i < kAxes; ++i) {
    const WindowAxis& axis = window.axes[i];
    output.cover(i, (axis.padding - (axis.taps - 1) * axis.dilation) / axis.stride,
                 (axis.input - 1 + axis.padding) / axis.stride);
    phase_counts[i] = std::min(axis.stride, axis.input);
  }
  const int64_t columns = window.input_channels / window.groups, channels = window.output_channels / window.groups;
  const ImageLayout x(sizes_of(window, &WindowAxis::input), window.input_channels), y = output.layout();
  const ImageLayout filter(sizes_of(window, &WindowAxis::taps), columns * window.output_channels);

  std::vector<PlacedProduct> parts;
  const ImageLayout phases(phase_counts, 1);
  for (int64_t index = 0; index < phases.image; ++index) {
    Contraction contraction = {
        .dtype = setup.output_type(), .columns = columns, .b_column_stride = window.output_channels};
    contraction.batch.add({window.groups, channels, channels, columns});
    contraction.rows.add({.size = window.batch, .a = y.image, .c = x.image});
    ProductAxis origin;
    for (int i = 0; i < kAxes; ++i) {
      const int64_t first = index / phases.steps[i] % phase_counts[i];
      const Phase phase(window.axes[i], first);
      contraction.rows.add({.size = phase.inputs, .a = y.steps[i], .c = x.steps[i] * window.axes[i].stride});
      contraction.depth.add({phase.taps, y.steps[i] * phase.output_step, filter.steps[i] * phase.tap_step});
      origin.a += y.steps[i] * (output.before(i) + phase.first_output);
      origin.b += filter.steps[i] * phase.first_tap;
      origin.c += x.steps[i] * first;
    }
    contraction.depth.add({channels, 1, 1});
    parts.emplace_back(setup, contraction, origin);
  }
  return after_unpooling(setup, filtering_kernel(setup, output, 2, std::move(parts), post_ops), post_ops);
}

// A way to convolve, in each direction.
struct Method {
  using Prepare = Kernel (*)(KernelSetup&, const Window&, const PostOps&);
  Prepare forward;
  Prepare to_input;
  Prepare to_filter;
};

Method method_for(const KernelSetup& setup, const Window& window) {
  if (window.groups > 1 && window.groups == window.input_channels && window.groups == window.output_channels &&
      is_floating(setup.output_type())) {
    return {prepare_depthwise, prepare_depthwise_to_input, prepare_depthwise_to_filter};
  }
  if (!suits_winograd(setup, window)) return {prepare_forward, prepare_to_input, prepare_to_filter};
  return {prepare_winograd, prepare_winograd_to_input,
          suits_winograd_to_filter(setup, window) ? prepare_winograd_to_filter : prepare_to_filter};
}

}  // namespace

Kernel prepare_convolution(KernelSetup& setup, const PostOps& post_ops) {
  const Window window = convolution_window(setup, setup.input_shape(0), setup.input_shape(1));
  const Kernel kernel = method_for(setup, window).forward(setup, window, post_ops);
  return window.channels_first ? through_channels_last(setup, kernel, {0}, true) : kernel;
}

Kernel prepare_convolution_to_input(KernelSetup& setup, const PostOps& post_ops) {
  const Window window = convolution_window(setup, setup.output_shape(), setup.input_shape(1));
  const Kernel kernel = method_for(setup, window).to_input(setup, window, post_ops);
  return window.channels_first ? through_channels_last(setup, kernel, {2}, true) : kernel;
}

Kernel prepare_convolution_to_filter(KernelSetup& setup, const PostOps& post_ops) {
  const Window window = convolution_window(setup, setup.input_shape(0), setup.output_shape());
  const Kernel kernel = method_for(setup, window).to_filter(setup, window, post_ops);
  return window.channels_first ? through_channels_last(setup, kernel, {0, 2}, false) : kernel;
}

void register_convolution_kernels(KernelTable& table) {
  const auto convolve_to_filter = [](KernelSetup& setup) { return prepare_convolution_to_filter(setup, {}); };
  const auto convolve = [](KernelSetup& setup) { return prepare_convolution(setup, {}); };
  const auto convolve_to_input = [](KernelSetup& setup) { return prepare_convolution_to_input(setup, {}); };
  table.add({.op = "Conv2D", .types = kWideNumbers, .prepare = convolve});
  table.add({.op = "Conv2DBackpropInput", .types = kWideNumbers, .prepare = convolve_to_input});
  table.add({.op = "Conv2DBackpropFilter", .types = kWideFloats, .prepare = convolve_to_filter});
  table.add({.op = "Conv3D", .types = kWideFloats, .prepare = convolve});
  table.add({.op = "Conv3DBackpropInputV2", .types = kWideFloats, .prepare = convolve_to_input});
  table.add({.op = "Conv3DBackpropFilterV2", .types = kWideFloats, .prepare = convolve_to_filter});
}

}  // namespace engine::ENGINE_ISA
