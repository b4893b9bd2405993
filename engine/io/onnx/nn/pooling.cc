// Max, average and Lp pooling, by windows and over whole images, and unpooling.
#include <algorithm>
#include <limits>

#include "engine/io/onnx/nn/families.h"
#include "engine/io/onnx/nn/sliding.h"
#include "engine/math.h"
#include "engine/nn.h"
#include "engine/ops/nn/attributes.h"
#include "engine/ops/precision.h"

namespace engine::internal::onnx {
namespace {

struct Pool {
  explicit Pool(const NodeContext& node)
      : kernel(kernel_of(node)), window(node, Lengths(kernel.begin(), kernel.end())) {
    images = to_channels_last(node.input(0), rank());
    window.fit(images, 1);
    stated_after = window.after;
    if (!node.flag("ceil_mode") || window.pads_to_same()) return;
    // Rounding up is more padding at the end, short of a window that would begin there. So it needs no input size.
    for (int axis = 0; axis < window.axes(); ++axis) {
      window.after[axis] =
          smaller(stated_after[axis] + (window.strides[axis] - 1), larger(window.extent(axis) - 1, stated_after[axis]));
      const int64_t input = images.shape()[axis + 1];
      if (input < 0) continue;
      const Length reach = (window.count(axis, input) - 1) * window.strides[axis] + window.extent(axis);
      window.after[axis] = larger(reach - window.before[axis] - input, stated_after[axis]);
    }
  }

  static Integers kernel_of(const NodeContext& node) {
    const int axes = static_cast<int>(node.integers("kernel_shape").size());
    require(axes > 0 && axes <= Shape::kMaxRank - 3, "kernel_shape must have from 1 to {} elements, not {}",
            Shape::kMaxRank - 3, axes);
    return sizes_attr(node, "kernel_shape", axes, 1);
  }

  int rank() const { return window.axes() + 2; }
  bool has_op() const { return window.axes() <= 3 && !window.is_dilated(); }

  // Whether our Padding::same gives these windows.
  bool is_padded_as_same() const {
    if (window.auto_pad == "SAME_UPPER") return true;
    for (int axis = 0; axis < window.axes(); ++axis) {
      if (window.strides[axis] != 1 || !window.before[axis].is((kernel[axis] - 1) / 2) ||
          !window.after[axis].is(kernel[axis] / 2)) {
        return false;
      }
    }
    return true;
  }

  nn::PoolOptions options(nn::Padding padding = nn::Padding::valid) const {
    return {.ksize = kernel, .strides = window.strides, .padding = padding};
  }

  Integers kernel;
  Sliding window;
  Value images;
  // The padding at the end, less what ceil_mode adds.
  Lengths stated_after;
};

// [windows, taps], in which a tap in the padding repeats its window's nearest one in the image. That changes neither
// the maximum nor which element is the first to reach it.
Value taps_inside(const Sliding& window, int axis, const Length& input) {
  const Value taps = window.taps(axis, input);
  const int64_t step = window.dilations[axis];
  const Value last = (input - 1).as(int32);
  return clip_by_value(clip_by_value(taps, taps % step, last - (last - taps) % step), 0, last);
}

// Each element's place in the flattened input, in channels-last order.
Value element_numbers(const Value& images, int rank, bool is_column_major) {
  Lengths spatial = lengths_of(images, 1, rank - 1);
  Integers order = axes_between(2, rank);
  if (is_column_major) {
    std::ranges::reverse(spatial);
    std::ranges::reverse(order);
  }
  order.insert(order.begin(), 0);
  order.push_back(1);
  const Operand lengths = listed({{length_of(images, 0), length_of(images, rank - 1)}, spatial});
  return transpose(reshape(range(size(images, int64)), lengths), order);
}

// Axis by axis from the last, so that the first of equals in row-major order wins.
Outputs gathered_maximum(const Pool& pool, bool wants_indices, bool is_column_major) {
  Value values = pool.images;
  Value indices = wants_indices ? element_numbers(values, pool.rank(), is_column_major) : Value();
  for (int axis = pool.window.axes(); axis > 0; --axis) {
    const Value taps = taps_inside(pool.window, axis - 1, length_of(pool.images, axis));
    const Value windows = gather(values, taps, {.axis = axis});
    const Value is_chosen = equal(expand_dims(argmax(windows, axis + 1, {.output_type = int32}), axis + 1),
                                  followed_by_ones(positions(pool.kernel[axis - 1]), pool.rank() - axis - 1));
    values = reduce_sum(where(is_chosen, windows, 0), axis + 1);
    if (wants_indices) indices = reduce_sum(where(is_chosen, gather(indices, taps, {.axis = axis}), 0), axis + 1);
  }
  return {to_channels_first(values, pool.rank()), wants_indices ? to_channels_first(indices, pool.rank()) : Value()};
}

// The op MaxPool pads by itself, as long as each window has an element.
Value padded_maximum(const Pool& pool) {
  const Sliding& window = pool.window;
  const int axes = window.axes();
  bool pads_itself = axes < 3 && window.has_known_padding();
  Integers paddings(axes == 1 ? 4 : 2, 0);
  for (int axis = 0; axis < axes; ++axis) {
    paddings.insert(paddings.end(), {window.before[axis].number(), window.after[axis].number()});
    pads_itself = pads_itself && std::max(paddings.end()[-2], paddings.back()) < pool.kernel[axis];
  }
  if (!pads_itself) {
    const Tensor lowest = Tensor(-std::numeric_limits<double>::infinity()).cast(pool.images.dtype());
    return nn::max_pool(pad(pool.images, window.paddings(), {.constant_values = lowest}), pool.options());
  }
  paddings.resize(8);
  const auto by_axis = [&](const Integers& list) {
    return sizes_by_axis(list, axes, nn::DataFormat::channels_last, "");
  };
  const Value pooled = make_op("MaxPool", {axes == 1 ? expand_dims(pool.images, 1) : pool.images},
                               {{"ksize", by_axis(pool.kernel)},
                                {"strides", by_axis(window.strides)},
                                {"padding", "EXPLICIT"},
                                {"explicit_paddings", paddings}});
  return axes == 1 ? squeeze(pooled, {1}) : pooled;
}

Outputs max_pool(NodeContext& node) {
  const Pool pool(node);
  const bool is_column_major = node.flag("storage_order");
  if (node.wants_output(1) || !pool.has_op()) return gathered_maximum(pool, node.wants_output(1), is_column_major);
  const Value pooled = !pool.window.has_padding() ? nn::max_pool(pool.images, pool.options())
                       : pool.is_padded_as_same() ? nn::max_pool(pool.images, pool.options(nn::Padding::same))
                                                  : padded_maximum(pool);
  return to_channels_first(pooled, pool.rank());
}

// The mean of each whole window of images that have their padding.
Value window_means(const Pool& pool, Value padded) {
  if (pool.has_op()) return nn::avg_pool(padded, pool.options());
  Sliding inside = pool.window;
  inside.before = inside.after = Lengths(inside.axes(), 0);
  for (int axis = 1; axis <= inside.axes(); ++axis) {
    padded = reduce_mean(gather(padded, inside.taps(axis - 1, length_of(padded, axis)), {.axis = axis}), axis + 1);
  }
  return padded;
}

Value means_with_zeros(const Pool& pool, const Value& images) {
  return window_means(pool, pool.window.has_padding() ? pad(images, pool.window.paddings()) : images);
}

// The share of each window that counts. What ceil_mode adds never does. Empty if all of it counts.
Value counted_share(const Pool& pool, bool counts_padding, DType dtype) {
  Sliding uncounted = pool.window;
  Lengths counted;
  for (int axis = 0; axis < uncounted.axes(); ++axis) {
    counted.push_back(length_of(pool.images, axis + 1));
    if (!counts_padding) continue;
    counted[axis] = counted[axis] + (uncounted.before[axis] + pool.stated_after[axis]);
    uncounted.before[axis] = 0;
    uncounted.after[axis] = uncounted.pads_to_same() ? 0 : uncounted.after[axis] - pool.stated_after[axis];
  }
  if (!uncounted.has_padding()) return {};
  return window_means(pool, pad(ones(listed({{1}, counted, {1}}), dtype), uncounted.paddings()));
}

Outputs average_pool(NodeContext& node) {
  const Pool pool(node);
  const bool counts_padding = node.flag("count_include_pad");
  if (!counts_padding && pool.has_op() && pool.is_padded_as_same()) {
    return to_channels_first(nn::avg_pool(pool.images, pool.options(nn::Padding::same)), pool.rank());
  }
  const Value means = means_with_zeros(pool, widened(pool.images));
  const Value share = counted_share(pool, counts_padding, means.dtype());
  return to_channels_first(cast(share.has_value() ? divide_no_nan(means, share) : means, pool.images.dtype()),
                           pool.rank());
}

// (sum(|x|^p))^(1/p). Where all are zero the slope is zero, not NaN.
Value lp_norm(const NodeContext& node, const Value& x, const std::function<Value(const Value&)>& sum) {
  const int64_t p = node.integer("p", 2);
  require(p > 0, "p must be positive, but is {}", p);
  const Value wide = widened(x), total = sum(p == 2 ? square(wide) : p == 1 ? abs(wide) : pow(abs(wide), p));
  if (p == 1) return cast(total, x.dtype());
  const Value is_zero = equal(total, 0), safe = where(is_zero, 1, total);
  return cast(where(is_zero, 0, p == 2 ? sqrt(safe) : pow(safe, 1 / static_cast<double>(p))), x.dtype());
}

Outputs lp_pool(NodeContext& node) {
  const Pool pool(node);
  const auto sums = [&](const Value& x) { return means_with_zeros(pool, x) * product(pool.window.kernel); };
  return to_channels_first(lp_norm(node, pool.images, sums), pool.rank());
}

using GlobalReduction = Value (*)(const NodeContext& node, const Value& images, const Integers& axes);

Converter global_pool(GlobalReduction reduce) {
  return [reduce](NodeContext& node) -> Outputs {
    const int rank = node.rank(0);
    return to_channels_first(reduce(node, to_channels_last(node.input(0), rank), axes_between(1, rank - 1)), rank);
  };
}

Outputs max_unpool(NodeContext& node) {
  const Integers kernel = Pool::kernel_of(node);
  const Sliding window(node, Lengths(kernel.begin(), kernel.end()));
  const int rank = window.axes() + 2;
  const Value x = fitted(node.input(0), Shape::unknown(rank));
  Lengths lengths = node.has_input(2) ? lengths_input(node, 2, rank) : lengths_of(x, 0, rank);
  for (int axis = 0; axis < window.axes() && !node.has_input(2); ++axis) {
    lengths[axis + 2] = (lengths[axis + 2] - 1) * window.strides[axis] +
                        (window.extent(axis) - window.before[axis] - window.after[axis]);
  }
  // Overlapping windows name an element more than once, so the values must replace it and not add up.
  const Value flat =
      tensor_scatter_nd_update(zeros({product(lengths)}, x.dtype()), reshape(node.input(1), {-1, 1}), reshape(x, {-1}));
  return reshape(flat, listed({lengths}));
}

}  // namespace

void register_pooling_converters(ConverterTable& table) {
  table.add("MaxPool", max_pool);
  table.add("AveragePool", average_pool);
  table.add("LpPool", lp_pool);
  table.add("MaxUnpool", max_unpool);
  table.add("GlobalMaxPool", global_pool([](const NodeContext&, const Value& images, const Integers& axes) {
              return reduce_max(images, axes, {.keepdims = true});
            }));
  table.add("GlobalAveragePool", global_pool([](const NodeContext&, const Value& images, const Integers& axes) {
              return reduce_mean(images, axes, {.keepdims = true});
            }));
  table.add("GlobalLpPool", global_pool([](const NodeContext& node, const Value& images, const Integers& axes) {
              return lp_norm(node, images, [&](const Value& x) { return reduce_sum(x, axes, {.keepdims = true}); });
            }));
}

}  // namespace engine::internal::onnx
