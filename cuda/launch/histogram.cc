// HistogramSummary. The device counts, and the host gets only the counts to encode.
#include "cuda/launch/skeletons.h"
#include "kernels/scalar/buckets.h"
#include "summary/encoders.h"
#include "summary/ops.h"
#include "summary/values.h"

namespace engine::internal::gpu {
namespace {

summary::Item item_of(std::string_view tag, const FiniteRange* range, int64_t wanted) {
  if (range->highest_key == 0) return histogram_item(tag, 0, 0, {});
  const scalar::Buckets buckets(number_of_key(~range->lowest_key_inverted), number_of_key(range->highest_key), wanted);
  return histogram_item(tag, buckets.low, buckets.high,
                        {reinterpret_cast<const int64_t*>(range + 1), static_cast<size_t>(buckets.count)});
}

void add_histogram(Work& work) {
  GpuSetup& node = work.setup();
  const int64_t buckets =
      node.node().find_attr(kBucketsMark) ? node.attr<int64_t>(kBucketsMark) : summary::HistogramOptions().buckets;
  check_buckets(buckets);
  const int64_t count = node.input_shape(1).num_elements(), bytes = sizeof(FiniteRange) + buckets * sizeof(int64_t);
  const auto finish = [buckets](const void* counted, std::span<const Tensor> inputs, std::span<Tensor> outputs) {
    outputs[0] = Tensor(DType::string, {});
    append_item(outputs[0].values<std::string>()[0],
                item_of(inputs[0].values<std::string>()[0], static_cast<const FiniteRange*>(counted), buckets));
  };
  const Address counted = {.kind = Address::Kind::late, .late = node.finish_on_host(bytes, finish)};
  work.clear(counted, bytes);
  for (const char* kernel : {"find_range", "count_buckets"}) {
    auto& p = work.launch(kernel, work.grid_for(divide_up(count, kAtOnce)), HistogramParameters{count, buckets});
    work.bind(p.values, work.input(1));
    work.bind(p.range, counted);
  }
}

}  // namespace

void register_histogram_kernels(GpuKernelTable& table) {
  table.add({.op = "HistogramSummary", .prepare = prepare_with(add_histogram), .finishes_on_host = true});
}

}  // namespace engine::internal::gpu
