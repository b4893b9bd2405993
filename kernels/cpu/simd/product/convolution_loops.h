// A convolution as a matrix product that reads the patches where they lie.
#pragma once

#include <vector>

#include "kernels/cpu/product/padded_images.h"
#include "kernels/cpu/simd/product/contraction.h"

namespace engine::ENGINE_ISA {

// The loops of a convolution, with their steps in the input (a), the filter (b) and the output (c).
struct ConvolutionLoops {
  using ProductAxis = internal::ProductAxis;
  using WindowAxis = internal::WindowAxis;

  ConvolutionLoops(const internal::Window& window, DType dtype,
                   const std::optional<internal::FusedProduct::FilterSteps>& filter_steps = {})
      : dtype(dtype),
        input(window.batch, sizes_of(window, &WindowAxis::input), window.input_channels, dtype),
        columns(window.output_channels / window.groups) {
    for (int i = 0; i < internal::Window::kAxes; ++i) {
      const WindowAxis& axis = window.axes[i];
      const int64_t reach = (axis.output - 1) * axis.stride + (axis.taps - 1) * axis.dilation;
      input.cover(i, -axis.padding, reach - axis.padding);
    }
    const int64_t channels = window.input_channels / window.groups;
    const internal::ImageLayout x = input.layout(), y(sizes_of(window, &WindowAxis::output), window.output_channels);
    const internal::ImageLayout filter(sizes_of(window, &WindowAxis::taps), channels * window.output_channels);
    groups = {window.groups, channels, columns, columns};
    pixels.push_back({.size = window.batch, .a = x.image, .c = y.image});
    for (int i = 0; i < internal::Window::kAxes; ++i) {
      const WindowAxis& axis = window.axes[i];
      pixels.push_back({.size = axis.output, .a = x.steps[i] * axis.stride, .c = y.steps[i]});
      patch.push_back({.size = axis.taps, .a = x.steps[i] * axis.dilation, .b = filter.steps[i]});
    }
    patch.push_back({.size = channels, .a = 1, .b = window.output_channels});
    if (!filter_steps) return;
    for (int i = 0; i < 3; ++i) patch[i + 1].b = (*filter_steps)[i];
    column_step = filter_steps->back();
  }

  // output[pixel, channel] = sum of input[pixel, patch] * filter[patch, channel]
  Contraction forward() const {
    Contraction contraction = {.dtype = dtype, .columns = columns, .b_column_stride = column_step};
    contraction.batch.add(groups);
    for (const ProductAxis& axis : pixels) contraction.rows.add(axis);
    for (const ProductAxis& axis : patch) contraction.depth.add(axis);
    return contraction;
  }

  // filter[patch, channel] = sum of input[pixel, patch] * output[pixel, channel]
  Contraction to_filter() const {
    Contraction contraction = {.dtype = dtype, .columns = columns};
    contraction.batch.add(groups);
    for (const ProductAxis& axis : patch) contraction.rows.add({.size = axis.size, .a = axis.a, .c = axis.b});
    for (const ProductAxis& axis : pixels) contraction.depth.add({.size = axis.size, .a = axis.a, .b = axis.c});
    return contraction;
  }

  // The loops for only the first lines of one two-dimensional image.
  ConvolutionLoops band(int64_t lines) const {
    ConvolutionLoops part = *this;
    part.pixels[0].size = 1;
    part.pixels[2].size = lines;
    return part;
  }

  DType dtype;
  internal::PaddedImages input;
  int64_t columns;
  int64_t column_step = 1;  // In the filter.
  ProductAxis groups;
  std::vector<ProductAxis> pixels;
  std::vector<ProductAxis> patch;
};

}  // namespace engine::ENGINE_ISA
