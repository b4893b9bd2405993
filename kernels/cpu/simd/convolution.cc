// Convolution in its three directions, each as matrix products that read the patches where they lie.
#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <utility>
#include <vector>

#include "engine/core/shape_math.h"
#include "kernels/cpu/simd/channels_last.h"
#include "kernels/cpu/simd/contraction.h"
#include "kernels/cpu/simd/depthwise.h"
#include "kernels/cpu/simd/winograd.h"

namespace engine::ENGINE_ISA {

using namespace internal;

namespace {

constexpr int kAxes = Window::kAxes;
using Sizes = std::array<int64_t, kAxes>;

Sizes sizes_of(const Window& window, int64_t WindowAxis::* size) {
  return {window.axes[0].*size, window.axes[1].*size, window.axes[2].*size};
}

// The steps, in elements, through a batch of dense images or through a filter.
struct Layout {
  Layout(const Sizes& sizes, int64_t channels) : image(channels) {
    for (int axis = kAxes - 1; axis >= 0; --axis) {
      steps[axis] = image;
      image = multiply_dims(image, sizes[axis]);
    }
  }

  Sizes steps;
  int64_t image;
};

// A batch of images within a border of zeros, so that no window needs a bounds check.
class PaddedImages {
 public:
  PaddedImages(int64_t batch, const Sizes& sizes, int64_t channels, DType dtype)
      : batch_(batch),
        sizes_(sizes),
        padded_(sizes),
        channels_(channels),
        element_(static_cast<int64_t>(size_of(dtype))) {}

  // Makes the positions [first, last] of an axis readable.
  void cover(int axis, int64_t first, int64_t last) {
    before_[axis] = std::max<int64_t>(0, -first);
    padded_[axis] = add_dims(before_[axis], std::max(sizes_[axis], last + 1));
  }

  Layout layout() const { return {padded_, channels_}; }
  int64_t before(int axis) const { return before_[axis]; }

  int64_t scratch_bytes() const {
    if (padded_ == sizes_) return 0;
    return add_dims(multiply_dims(multiply_dims(batch_, layout().image), element_), kScratchAlignment);
  }

  // The images themselves if they need no border, and otherwise a copy in `scratch`.
  const std::byte* pad(const std::byte* images, std::byte* scratch, ThreadPool& pool) const {
    if (padded_ == sizes_) return images;
    const int64_t pixel = channels_ * element_, line = padded_[2] * pixel;
    const int64_t left = before_[2] * pixel, middle = sizes_[2] * pixel;
    const double nanoseconds = 10 + static_cast<double>(line) / 20;
    pool.parallel_for(batch_ * padded_[0] * padded_[1], nanoseconds, [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t plane = row / padded_[1], image = plane / padded_[0];
        const int64_t z = plane % padded_[0] - before_[0], y = row % padded_[1] - before_[1];
        std::byte* to = scratch + row * line;
        if (z < 0 || z >= sizes_[0] || y < 0 || y >= sizes_[1] || middle == 0) {
          std::memset(to, 0, line);
          continue;
        }
        std::memset(to, 0, left);
        std::memcpy(to + left, images + ((image * sizes_[0] + z) * sizes_[1] + y) * middle, middle);
        std::memset(to + left + middle, 0, line - left - middle);
      }
    });
    return scratch;
  }

 private:
  int64_t batch_;
  Sizes sizes_;
  Sizes padded_;
  Sizes before_ = {};
  int64_t channels_;
  int64_t element_;
};

// A product, and the elements at which its arrays begin.
struct PlacedProduct {
  Product product;
  int64_t a = 0;
  int64_t b = 0;
  int64_t c = 0;
};

// Pads input `a`, and multiplies it by input `b`.
Kernel product_kernel(KernelSetup& setup, const PaddedImages& images, int a, int b, std::vector<PlacedProduct> parts) {
  int64_t product_bytes = 0;
  for (const PlacedProduct& part : parts) product_bytes = std::max(product_bytes, part.product.scratch_bytes());
  setup.reserve_scratch(add_dims(product_bytes, images.scratch_bytes()));
  const auto element = static_cast<int64_t>(size_of(setup.output_type()));
  return [=, parts = std::move(parts)](const KernelCall& call) {
    const std::byte* padded = images.pad(call.input<std::byte>(a), call.scratch() + product_bytes, call.pool());
    for (const PlacedProduct& part : parts) {
      part.product.run(padded + part.a * element, call.input<std::byte>(b) + part.b * element,
                       call.output<std::byte>() + part.c * element, call.scratch(), call.pool());
    }
  };
}

// The loops of a convolution, with their steps in the input (a), the filter (b) and the output (c).
struct Loops {
  Loops(const Window& window, DType dtype)
      : input(window.batch, sizes_of(window, &WindowAxis::input), window.input_channels, dtype),
        columns(window.output_channels / window.groups) {
    for (int i = 0; i < kAxes; ++i) {
      const WindowAxis& axis = window.axes[i];
      const int64_t reach = (axis.output - 1) * axis.stride + (axis.taps - 1) * axis.dilation;
      input.cover(i, -axis.padding, reach - axis.padding);
    }
    const int64_t channels = window.input_channels / window.groups;
    const Layout x = input.layout(), y(sizes_of(window, &WindowAxis::output), window.output_channels);
    const Layout filter(sizes_of(window, &WindowAxis::taps), channels * window.output_channels);
    groups = {window.groups, channels, columns, columns};
    pixels.push_back({.size = window.batch, .a = x.image, .c = y.image});
    for (int i = 0; i < kAxes; ++i) {
      const WindowAxis& axis = window.axes[i];
      pixels.push_back({.size = axis.output, .a = x.steps[i] * axis.stride, .c = y.steps[i]});
      patch.push_back({.size = axis.taps, .a = x.steps[i] * axis.dilation, .b = filter.steps[i]});
    }
    patch.push_back({.size = channels, .a = 1, .b = window.output_channels});
  }

  PaddedImages input;
  int64_t columns;
  ProductAxis groups;
  std::vector<ProductAxis> pixels;
  std::vector<ProductAxis> patch;
};

// output[pixel, channel] = sum of input[pixel, patch] * filter[patch, channel]
Kernel prepare_forward(KernelSetup& setup, const Window& window) {
  const Loops loops(window, setup.output_type());
  Contraction contraction = {.dtype = setup.output_type(), .columns = loops.columns};
  contraction.batch.add(loops.groups);
  for (const ProductAxis& axis : loops.pixels) contraction.rows.add(axis);
  for (const ProductAxis& axis : loops.patch) contraction.depth.add(axis);
  return product_kernel(setup, loops.input, 0, 1, {{Product(contraction, setup.runtime().pool())}});
}

// filter[patch, channel] = sum of input[pixel, patch] * output[pixel, channel]
Kernel prepare_to_filter(KernelSetup& setup, const Window& window) {
  const Loops loops(window, setup.output_type());
  Contraction contraction = {.dtype = setup.output_type(), .columns = loops.columns};
  contraction.batch.add(loops.groups);
  for (const ProductAxis& axis : loops.patch) contraction.rows.add({.size = axis.size, .a = axis.a, .c = axis.b});
  for (const ProductAxis& axis : loops.pixels) contraction.depth.add({.size = axis.size, .a = axis.a, .b = axis.c});
  return product_kernel(setup, loops.input, 0, 2, {{Product(contraction, setup.runtime().pool())}});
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
Kernel prepare_to_input(KernelSetup& setup, const Window& window) {
  PaddedImages output(window.batch, sizes_of(window, &WindowAxis::output), window.output_channels, setup.output_type());
  Sizes phase_counts;
  for (int i = 0; i < kAxes; ++i) {
    const WindowAxis& axis = window.axes[i];
    output.cover(i, (axis.padding - (axis.taps - 1) * axis.dilation) / axis.stride,
                 (axis.input - 1 + axis.padding) / axis.stride);
    phase_counts[i] = std::min(axis.stride, axis.input);
  }
  const int64_t columns = window.input_channels / window.groups, channels = window.output_channels / window.groups;
  const Layout x(sizes_of(window, &WindowAxis::input), window.input_channels), y = output.layout();
  const Layout filter(sizes_of(window, &WindowAxis::taps), columns * window.output_channels);

  std::vector<PlacedProduct> parts;
  const Layout phases(phase_counts, 1);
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
    parts.push_back({Product(contraction, setup.runtime().pool()), origin.a, origin.b, origin.c});
  }
  return product_kernel(setup, output, 2, 1, std::move(parts));
}

// A way to convolve, in each direction.
struct Method {
  using Prepare = Kernel (*)(KernelSetup&, const Window&);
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

Kernel convolve(KernelSetup& setup) {
  const Window window = convolution_window(setup, setup.input_shape(0), setup.input_shape(1));
  const Kernel kernel = method_for(setup, window).forward(setup, window);
  return window.channels_first ? through_channels_last(setup, kernel, {0}, true) : kernel;
}

Kernel convolve_to_input(KernelSetup& setup) {
  const Window window = convolution_window(setup, setup.output_shape(), setup.input_shape(1));
  const Kernel kernel = method_for(setup, window).to_input(setup, window);
  return window.channels_first ? through_channels_last(setup, kernel, {2}, true) : kernel;
}

Kernel convolve_to_filter(KernelSetup& setup) {
  const Window window = convolution_window(setup, setup.input_shape(0), setup.output_shape());
  const Kernel kernel = method_for(setup, window).to_filter(setup, window);
  return window.channels_first ? through_channels_last(setup, kernel, {0, 2}, false) : kernel;
}

}  // namespace

void register_convolution_kernels(KernelTable& table) {
  table.add({.op = "Conv2D", .types = kWideNumbers, .prepare = convolve});
  table.add({.op = "Conv2DBackpropInput", .types = kWideNumbers, .prepare = convolve_to_input});
  table.add({.op = "Conv2DBackpropFilter", .types = kWideFloats, .prepare = convolve_to_filter});
  table.add({.op = "Conv3D", .types = kWideFloats, .prepare = convolve});
  table.add({.op = "Conv3DBackpropInputV2", .types = kWideFloats, .prepare = convolve_to_input});
  table.add({.op = "Conv3DBackpropFilterV2", .types = kWideFloats, .prepare = convolve_to_filter});
}

}  // namespace engine::ENGINE_ISA
