// Fourier transforms, window functions and mel filters. A last axis of 1 or 2 holds a real or a complex number.
#include <numbers>

#include "engine/complex.h"
#include "engine/control_flow.h"
#include "engine/io/onnx/nn/families.h"
#include "engine/io/onnx/nn/length.h"
#include "engine/math.h"
#include "engine/ops/precision.h"
#include "engine/spectral.h"

namespace engine::internal::onnx {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

// A missing imaginary part is 0.
Value as_complex(const Value& x) {
  const int last = x.shape().rank() - 1;
  const Value pairs = x.shape()[-1] == 2 ? x : pad_or_crop(x, last, {0}, {2 - length_of(x, last)});
  return make_complex(index(pairs, {ellipsis, 0}), index(pairs, {ellipsis, 1}));
}

// The transform of [..., samples, 2 or 1], cut or padded to `length`.
Value fourier_transform(const Value& x, const Length& length, bool is_inverse, bool is_onesided) {
  if (is_inverse && is_onesided) return expand_dims(spectral::irfft(as_complex(x), length), -1);
  const auto as_pairs = [](const Value& z) { return stack({real(z), imag(z)}, -1); };
  if (is_onesided && x.shape()[-1] == 1) return as_pairs(spectral::rfft(index(x, {ellipsis, 0}), length));
  const int axis = x.shape().rank() - 2;
  const Value z = as_complex(pad_or_crop(x, axis, {0}, {length - length_of(x, axis)}));
  const Value spectrum = is_inverse ? spectral::ifft(z) : spectral::fft(z);
  return as_pairs(is_onesided ? index(spectrum, {ellipsis, Slice{0, length / 2 + 1}}) : spectrum);
}

Outputs dft(NodeContext& node) {
  const int rank = node.rank(0);
  require(rank >= 2 && node.input(0).shape()[-1] <= 2, "a signal must end in an axis of 1 or 2, but has the shape {}",
          node.input(0).shape());
  const Value x = fitted(widened(node.input(0)), Shape::unknown(rank));
  const bool is_inverse = node.flag("inverse"), is_onesided = node.flag("onesided");
  const std::optional<Length> stated = node.has_input(1) ? std::optional(length_input(node, 1)) : std::nullopt;
  require(!stated || !stated->is_known() || stated->number() > 0, "dft_length must be positive");
  const auto along = [&](int axis) {
    require(axis < rank - 1, "the last axis holds the parts of the numbers, and cannot be transformed");
    Integers exchange = axes_between(0, rank);
    std::swap(exchange[axis], exchange[rank - 2]);
    const auto exchanged = [&](const Value& value) { return axis == rank - 2 ? value : transpose(value, exchange); };
    const Length given = length_of(x, axis);
    const Length length = stated ? *stated : is_inverse && is_onesided ? (given - 1) * 2 : given;
    return cast(exchanged(fourier_transform(exchanged(x), length, is_inverse, is_onesided)), node.input(0).dtype());
  };
  if (node.opset() < 20) return along(wrap_axis(node.integer("axis", 1), rank));
  const Length axis = node.has_input(2) ? length_input(node, 2) : -2;
  if (axis.is_known()) return along(wrap_axis(axis.number(), rank));
  std::vector<Branch> branches;
  for (int i = 0; i < rank - 1; ++i) branches.emplace_back([&along, i] { return along(i); });
  // The gather refuses an axis that is out of range.
  return switch_case(gather(range(rank - 1), where(less(axis, 0), axis + rank, axis)), branches);
}

Outputs stft(NodeContext& node) {
  // PyTorch's older exporter leaves out the last axis of a real signal.
  const Value given = widened(node.input(0));
  const Value signal = given.shape().rank() == 2 ? expand_dims(given, 2) : fitted(given, Shape::unknown(3));
  const Length step = length_input(node, 1), samples = length_of(signal, 1);
  node.not_trainable(2);
  const Length length = node.has_input(3)   ? length_input(node, 3)
                        : node.has_input(2) ? length_of(node.input(2), 0)
                                            : samples;
  const Length count = (samples - length) / step + 1;
  require((!count.is_known() || count.number() > 0) && (!length.is_known() || length.number() > 0),
          "a signal of shape {} has no frame of {} samples", signal.shape(), length.number());
  Value frames = gather(signal, expand_dims(positions(count) * step, 1) + positions(length), {.axis = 1});
  if (node.has_input(2)) frames = frames * reshape(widened(node.input(2)), {length, 1});
  return cast(fourier_transform(frames, length, false, node.flag("onesided", true)), node.input(0).dtype());
}

// first - second * cos(phase) + third * cos(2 * phase)
Value cosine_window(const NodeContext& node, double first, double second, double third = 0) {
  const Length size = length_input(node, 0), period = node.flag("periodic", true) ? size : larger(size - 1, 1);
  const Value phase = positions(size, float64) * kTurn / period.as(float64), window = first - second * cos(phase);
  return cast(third == 0 ? window : window + third * cos(2 * phase), node.dtype("output_datatype", float32));
}

Outputs hamming_window(NodeContext& node) {
  return node.opset() < 29 ? cosine_window(node, 25.0 / 46, 21.0 / 46)
                           : cosine_window(node, node.real("alpha", 0.54F), node.real("beta", 0.46F));
}

// Triangles whose corners are whole bins, evenly spaced in mels, which are a multiple of log(1 + hertz / 700).
Outputs mel_weight_matrix(NodeContext& node) {
  const Length count = length_input(node, 0), length = length_input(node, 1);
  const auto number = [&](int input) {
    node.keep_constant(input);
    return cast(reshape(node.input(input), Shape()), float64);
  };
  const Value low = log1p(number(3) / 700), high = log1p(number(4) / 700);
  const Value hertz = 700 * expm1(low + positions(count + 2, float64) * ((high - low) / (count + 2).as(float64)));
  const Value corners = floor((length + 1).as(float64) * hertz / number(2));
  const auto from = [&](int first) { return slice(corners, {first}, {count}); };
  const Value left = from(0), peak = from(1), right = from(2),
              bins = expand_dims(positions(length / 2 + 1, float64), 1);
  const Value slopes =
      where(bins < peak, divide_no_nan(bins - left, peak - left), divide_no_nan(right - bins, right - peak));
  return cast(where(equal(bins, peak), 1, maximum(slopes, 0)), node.dtype("output_datatype", float32));
}

}  // namespace

void register_signal_converters(ConverterTable& table) {
  table.add("DFT", dft);
  table.add("STFT", stft);
  table.add("HannWindow", [](NodeContext& node) -> Outputs { return cosine_window(node, 0.5, 0.5); });
  table.add("HammingWindow", hamming_window);
  table.add("BlackmanWindow", [](NodeContext& node) -> Outputs { return cosine_window(node, 0.42, 0.5, 0.08); });
  table.add("MelWeightMatrix", mel_weight_matrix);
}

}  // namespace engine::internal::onnx
