// Resizing images, and its gradient, for which each original pixel gets a list of the resized ones that it went into.
#include "cuda/launch/skeletons.h"
#include "kernels/common/resize_taps.h"

namespace engine::internal::gpu {
namespace {

using Method = ResizeParameters::Method;
using Tap = ResizeParameters::Tap;

template <int kTaps>
std::vector<std::vector<Tap>> taps_by_result(const NodeView& node, int axis, bool is_gradient) {
  const int64_t from = node.input_shape(0)[axis], to = node.output_shape()[axis];
  const std::vector<Taps<kTaps>> all =
      is_gradient ? taps_along<kTaps>(node, to, from) : taps_along<kTaps>(node, from, to);
  std::vector<std::vector<Tap>> lists(to);
  for (int64_t resized = 0; resized < std::ssize(all); ++resized) {
    for (int i = 0; i < kTaps; ++i) {
      const int64_t original = all[resized].at[i];
      lists[is_gradient ? original : resized].push_back({is_gradient ? resized : original, all[resized].weights[i]});
    }
  }
  return lists;
}

ResizeParameters::Axis upload_axis(GpuSetup& setup, const std::vector<std::vector<Tap>>& lists, int64_t stride) {
  std::vector<int64_t> starts = {0};
  std::vector<Tap> taps;
  for (const std::vector<Tap>& list : lists) {
    taps.insert(taps.end(), list.begin(), list.end());
    starts.push_back(std::ssize(taps));
  }
  return {divisor(std::ssize(lists)), stride,
          static_cast<const int64_t*>(setup.upload(starts.data(), starts.size() * sizeof(int64_t))),
          static_cast<const Tap*>(setup.upload(taps.data(), taps.size() * sizeof(Tap)))};
}

void add_resize(Work& work, decltype(taps_by_result<kNearest>)* taps, Method method) {
  GpuSetup& node = work.setup();
  const Shape& from = node.input_shape(0);
  const int element = bytes_of(node.output_type());
  const int word = method == Method::pick ? word_for(from[3] * element) : element;
  const int64_t channels = from[3] * element / word, count = node.output_shape().num_elements() * element / word;
  const auto axis = [&](int number, int64_t stride) {
    return upload_axis(node, taps(node, number, method == Method::sum), stride);
  };
  auto& p = work.launch(instance("resize", node.output_type() == float64 ? float64 : float32), work.grid_for(count),
                        ResizeParameters{method, word, count, from[1] * from[2] * channels, divisor(channels),
                                         axis(1, from[2] * channels), axis(2, channels)});
  work.bind(p.input, work.input(0));
  work.bind(p.output, work.output());
}

}  // namespace

void register_resize_kernels(GpuKernelTable& table) {
  const auto add = [&](std::string_view op, decltype(taps_by_result<kNearest>)* taps, Method method) {
    table.add({.op = op,
               .types = method == Method::sum ? kWideFloats : kNumbers,
               .prepare = prepare_with([=](Work& work) { add_resize(work, taps, method); })});
  };
  add("ResizeNearestNeighbor", taps_by_result<kNearest>, Method::pick);
  add("ResizeBilinear", taps_by_result<kLinear>, Method::interpolate);
  add("ResizeBicubic", taps_by_result<kCubic>, Method::interpolate);
  add("ResizeNearestNeighborGrad", taps_by_result<kNearest>, Method::sum);
  add("ResizeBilinearGrad", taps_by_result<kLinear>, Method::sum);
  add("ResizeBicubicGrad", taps_by_result<kCubic>, Method::sum);
}

}  // namespace engine::internal::gpu
