// Convolution in its three directions, each as matrix products that read the patches where they lie.
#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "engine/core/shape_math.h"
#include "kernels/cpu/padded_images.h"
#include "kernels/cpu/simd/channels_last.h"
#include "kernels/cpu/simd/depthwise.h"
#include "kernels/cpu/simd/weights.h"
#include "kernels/cpu/simd/winograd.h"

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
                        const Tail& tail) {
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
                         scratch, call.pool(), tail.epilogue.of(call).moved(part.origin.c));
      });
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
    const ImageLayout x = input.layout(), y(sizes_of(window, &WindowAxis::output), window.output_channels);
    const ImageLayout filter(sizes_of(window, &WindowAxis::taps), channels * window.output_channels);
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
Contraction forward_contraction(DType dtype, const Loops& loops) {
  Contraction contraction = {.dtype = dtype, .columns = loops.columns};
  contraction.batch.add(loops.groups);
  for (const ProductAxis& axis : loops.pixels) contraction.rows.add(axis);
  for (const ProductAxis& axis : loops.patch) contraction.depth.add(axis);
  return contraction;
}

// The output of a two-dimensional convolution as bands of lines. One thread pads, convolves and pools a band while it
// is in the cache, so neither the padded nor the unpooled images are ever whole.
struct Bands {
  Bands(const Window& window, const Tail& tail, const ThreadPool& pool) {
    // Enough to repay a pass over the filter.
    constexpr int64_t kPixels = 3 * kRowBlock, kFewestPixels = kRowBlock / 2;
    const WindowAxis &down = window.axes[1], &across = window.axes[2];
    const int64_t grain = tail.pooling ? tail.pooling.height : 1, grains = down.output / grain;
    const double grain_nanoseconds = static_cast<double>(grain * across.output * (down.taps * across.taps)) *
                                     static_cast<double>(window.input_channels * kProductWeight) *
                                     static_cast<double>(ceil_divide(window.output_channels * 4, kPacketBytes)) / 5;
    const int64_t threads = pool.shards_for(
        pool.threads(), grain_nanoseconds * static_cast<double>(window.batch * grains) / pool.threads());
    const int64_t wanted =
        round_up(ceil_divide(grains * grain * across.output, kPixels), threads / std::gcd(window.batch, threads));
    lines = ceil_divide(grains, wanted) * grain;
    per_image = ceil_divide(grains * grain, lines);
    last_lines = grains * grain - (per_image - 1) * lines;
    nanoseconds = grain_nanoseconds * static_cast<double>(lines) / static_cast<double>(grain);
    const int64_t count = window.batch * per_image;
    // The busiest thread should not have much more than its share.
    const int64_t most_lines = ceil_divide(count, threads) * lines;
    are_worthwhile =
        lines * across.output >= kFewestPixels && 4 * most_lines * threads <= 5 * window.batch * grains * grain;
    shards = pool.shards_for(count, nanoseconds);
  }

  int64_t lines, last_lines, per_image, shards;
  double nanoseconds;
  bool are_worthwhile;
};

Kernel prepare_bands(KernelSetup& setup, const Window& window, Loops loops, const Bands& bands, const Tail& tail) {
  const WindowAxis& down = window.axes[1];
  const auto band_of = [&](int64_t lines) {
    loops.pixels[0].size = 1;
    loops.pixels[2].size = lines;
    return forward_contraction(setup.output_type(), loops);
  };
  Contraction contraction = band_of(bands.lines), last_contraction = band_of(bands.last_lines);
  const Weights weights(setup, contraction, 0, /*is_shared=*/true);
  last_contraction.b_is_packed = contraction.b_is_packed;
  const Product whole(contraction), last(last_contraction);

  const PaddedImages& input = loops.input;
  const TiledPooling pooling = {tail.pooling, window.batch, down.output, window.axes[2].output, window.output_channels};
  const auto input_lines = [down](int64_t lines) {
    return (lines - 1) * down.stride + (down.taps - 1) * down.dilation + 1;
  };
  const int64_t line_bytes = pooling.line() * contraction.element();
  // A shard's scratch has that of the products, the padded lines, and the lines to pool.
  const int64_t padded_at = std::max(whole.scratch_bytes(), last.scratch_bytes());
  const int64_t unpooled_at = padded_at + in_odd_lines(multiply_dims(input_lines(bands.lines), input.line_bytes()));
  const int64_t shard_bytes = unpooled_at + in_odd_lines(tail.pooling ? bands.lines * line_bytes : 0);
  setup.reserve_scratch(add_dims(multiply_dims(bands.shards, shard_bytes), weights.scratch_bytes()));

  return [=](const KernelCall& call) {
    weights.use(call, call.scratch() + bands.shards * shard_bytes, [&](const void* filter) {
      const Epilogue epilogue = tail.epilogue.of(call);
      call.pool().parallel_for(
          window.batch * bands.per_image, bands.nanoseconds, [&](int64_t begin, int64_t end, int shard) {
            std::byte* scratch = call.scratch() + shard * shard_bytes;
            for (int64_t index = begin; index < end; ++index) {
              const int64_t image = index / bands.per_image, band = index % bands.per_image, top = band * bands.lines;
              const bool is_last = band + 1 == bands.per_image;
              const int64_t lines = is_last ? bands.last_lines : bands.lines, line = image * down.output + top;
              const std::byte* padded =
                  input.pad_lines(call.input<std::byte>(0), image * input.lines_per_plane() + top * down.stride,
                                  input_lines(lines), scratch + padded_at);
              std::byte* sums = tail.pooling ? scratch + unpooled_at : call.output<std::byte>() + line * line_bytes;
              (is_last ? last : whole)
                  .run(padded, filter, sums, scratch, call.pool(), epilogue.moved(line * pooling.line()));
              if (!tail.pooling) continue;
              pooling.run(reinterpret_cast<const float*>(sums), call,
                          image * pooling.pooled_height() + top / tail.pooling.height, lines / tail.pooling.height);
            }
          });
    });
  };
}

Kernel prepare_forward(KernelSetup& setup, const Window& window, const Tail& tail) {
  const Loops loops(window, setup.output_type());
  if (window.rank == 4 && window.groups == 1 && (tail.pooling || loops.input.has_border())) {
    const Bands bands(window, tail, setup.runtime().pool());
    if (bands.are_worthwhile) return prepare_bands(setup, window, loops, bands, tail);
  }
  const PlacedProduct product(setup, forward_contraction(setup.output_type(), loops), {});
  return then_pool(setup, filtering_kernel(setup, loops.input, 0, {product}, tail), tail);
}

// filter[patch, channel] = sum of input[pixel, patch] * output[pixel, channel]
Kernel prepare_to_filter(KernelSetup& setup, const Window& window) {
  const Loops loops(window, setup.output_type());
  Contraction contraction = {.dtype = setup.output_type(), .columns = loops.columns};
  contraction.batch.add(loops.groups);
  for (const ProductAxis& axis : loops.patch) contraction.rows.add({.size = axis.size, .a = axis.a, .c = axis.b});
  for (const ProductAxis& axis : loops.pixels) contraction.depth.add({.size = axis.size, .a = axis.a, .b = axis.c});
  const Product product(contraction, setup.runtime().pool());
  const int64_t bytes = add_dims(product.scratch_bytes(), loops.input.scratch_bytes());
  setup.reserve_scratch(bytes);
  return [product, bytes, input = loops.input](const KernelCall& call) {
    std::byte* scratch = scratch_of(call, bytes);
    const std::byte* padded = input.pad(call.input<std::byte>(0), scratch + product.scratch_bytes(), call.pool());
    product.run(padded, call.input(2), call.output(), scratch, call.pool());
  };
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
Kernel prepare_to_input(KernelSetup& setup, const Window& window, const Tail& tail) {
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
  return filtering_kernel(setup, output, 2, std::move(parts), tail);
}

// A way to convolve, in each direction.
struct Method {
  Kernel (*forward)(KernelSetup&, const Window&, const Tail&);
  Kernel (*to_input)(KernelSetup&, const Window&, const Tail&);
  Kernel (*to_filter)(KernelSetup&, const Window&);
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

Kernel convolve_to_filter(KernelSetup& setup) {
  const Window window = convolution_window(setup, setup.input_shape(0), setup.output_shape());
  const Kernel kernel = method_for(setup, window).to_filter(setup, window);
  return window.channels_first ? through_channels_last(setup, kernel, {0, 2}, false) : kernel;
}

}  // namespace

Kernel prepare_convolution(KernelSetup& setup, const Tail& tail) {
  const Window window = convolution_window(setup, setup.input_shape(0), setup.input_shape(1));
  const Kernel kernel = method_for(setup, window).forward(setup, window, tail);
  return window.channels_first ? through_channels_last(setup, kernel, {0}, true) : kernel;
}

Kernel prepare_convolution_to_input(KernelSetup& setup, const Tail& tail) {
  const Window window = convolution_window(setup, setup.output_shape(), setup.input_shape(1));
  const Kernel kernel = method_for(setup, window).to_input(setup, window, tail);
  return window.channels_first ? through_channels_last(setup, kernel, {2}, true) : kernel;
}

void register_convolution_kernels(KernelTable& table) {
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
