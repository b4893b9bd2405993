// The convolution layers.
#include <utility>

#include "engine/array.h"
#include "engine/core/fail.h"
#include "engine/core/shape_math.h"
#include "engine/layers.h"
#include "engine/math.h"
#include "engine/train/layers/support.h"

namespace engine::layers {

using namespace internal;

namespace {

using Sizes = std::vector<int64_t>;

Sizes height_and_width(const Sizes& sizes, std::string_view name) {
  require(sizes.size() == 1 || sizes.size() == 2, "{} must list one or two sizes, not {}", name, list_text(sizes));
  return {sizes.front(), sizes.back()};
}

Sizes window_of(const Sizes& sizes, std::string_view name) {
  for (const int64_t size : sizes) positive(size, name);
  return height_and_width(sizes, name);
}

int64_t per_group(int64_t count, int64_t groups, std::string_view what) {
  require(count % positive(groups, "groups") == 0, "{} {} cannot be split into {} groups", count, what, groups);
  return count / groups;
}

template <class Options>
Options completed(Options options, int64_t filters) {
  per_group(positive(filters, "filters"), options.groups, "filters");
  options.kernel_initializer = or_glorot(options.kernel_initializer);
  options.bias_initializer = or_zeros(options.bias_initializer);
  return options;
}

template <class Options>
nn::ConvOptions geometry_of(const Options& options) {
  return {.strides = options.strides,
          .padding = options.padding,
          .explicit_paddings = options.explicit_paddings,
          .dilations = options.dilations};
}

}  // namespace

Conv1D::Conv1D(int64_t filters, int64_t kernel_size, Conv1DOptions options)
    : Layer("conv1d", options.name),
      filters_(filters),
      kernel_size_(positive(kernel_size, "kernel_size")),
      options_(completed(std::move(options), filters)) {}

Value Conv1D::call(const Value& input, Mode /*mode*/) const {
  const int64_t channels = per_group(feature_count(input, 3, "[batch, length, channels]"), options_.groups, "channels");
  const Variable kernel =
      weight("kernel", {kernel_size_, channels, filters_}, input.dtype(), options_.kernel_initializer);
  const Value output = nn::conv1d(input, kernel, geometry_of(options_));
  if (!options_.use_bias) return options_.activation(output);
  return options_.activation(
      nn::bias_add(output, weight("bias", {filters_}, input.dtype(), options_.bias_initializer)));
}

Conv2D::Conv2D(int64_t filters, std::vector<int64_t> kernel_size, Conv2DOptions options)
    : Layer("conv2d", options.name),
      filters_(filters),
      kernel_size_(std::move(kernel_size)),
      options_(completed(std::move(options), filters)) {
  kernel_size_ = window_of(kernel_size_, "kernel_size");
}

Value Conv2D::call(const Value& input, Mode /*mode*/) const {
  const int64_t channels =
      per_group(feature_count(input, 4, "[batch, height, width, channels]"), options_.groups, "channels");
  const Variable kernel = weight("kernel", {kernel_size_[0], kernel_size_[1], channels, filters_}, input.dtype(),
                                 options_.kernel_initializer);
  const Value output = nn::conv2d(input, kernel, geometry_of(options_));
  if (!options_.use_bias) return options_.activation(output);
  return options_.activation(
      nn::bias_add(output, weight("bias", {filters_}, input.dtype(), options_.bias_initializer)));
}

Conv2DTranspose::Conv2DTranspose(int64_t filters, const std::vector<int64_t>& kernel_size,
                                 Conv2DTransposeOptions options)
    : Layer("conv2d_transpose", options.name),
      filters_(filters),
      kernel_size_(window_of(kernel_size, "kernel_size")),
      options_(completed(std::move(options), filters)) {
  options_.strides = window_of(options_.strides, "strides");
  options_.dilations = window_of(options_.dilations, "dilations");
  options_.output_padding = height_and_width(options_.output_padding, "output_padding");
  require(options_.explicit_paddings.empty() || options_.explicit_paddings.size() == 2,
          "explicit_paddings needs a pair for each of height and width");
  for (const int axis : {0, 1}) {
    const int64_t extra = options_.output_padding[axis];
    require(extra >= 0 && extra < options_.strides[axis],
            "output_padding must be at least 0 and below the stride, not {}", extra);
    require(extra == 0 || options_.padding != nn::Padding::same, "with Padding::same there is no output_padding");
  }
}

Value Conv2DTranspose::call(const Value& input, Mode /*mode*/) const {
  const int64_t channels = feature_count(input, 4, "[batch, height, width, channels]");
  per_group(channels, options_.groups, "channels");
  const auto size_along = [&](int axis) -> Operand {
    const int64_t stride = options_.strides[axis], known = input.shape()[axis + 1];
    int64_t extra = (kernel_size_[axis] - 1) * options_.dilations[axis] + 1 - stride + options_.output_padding[axis];
    if (options_.padding == nn::Padding::same) extra = 0;
    if (!options_.explicit_paddings.empty()) {
      extra -= options_.explicit_paddings[axis][0] + options_.explicit_paddings[axis][1];
    }
    if (known < 0) return index(shape(input), {axis + 1}) * stride + extra;
    return positive(known * stride + extra, "the size of the output");
  };
  const Variable kernel = weight("kernel", {kernel_size_[0], kernel_size_[1], filters_ / options_.groups, channels},
                                 input.dtype(), options_.kernel_initializer);
  const Value sizes = convert_to_tensor({dimension(input, 0), size_along(0), size_along(1), filters_}, int32);
  const Value output = nn::conv2d_transpose(input, kernel, sizes, geometry_of(options_));
  if (!options_.use_bias) return options_.activation(output);
  return options_.activation(
      nn::bias_add(output, weight("bias", {filters_}, input.dtype(), options_.bias_initializer)));
}

}  // namespace engine::layers
