// The launches that sort rows, and TopKV2.
#include <algorithm>
#include <bit>

#include "cuda/launch/skeletons.h"

namespace engine::internal::gpu {
namespace {

// Gives the first `k` entries of each row, ordered by `values` or else by the slices that `indices` name. No run is
// kept beyond its first `k`, so for a small `k` the merges have little to do.
Address add_sort(Work& work, int64_t rows, int64_t length, int64_t k, const Address& values, const Slices& slices,
                 const Address& indices) {
  const auto run = static_cast<int>(std::bit_ceil<uint64_t>(std::min<int64_t>(length, SortParameters::kLongestRun)));
  int64_t runs = divide_up(length, run), kept = std::min<int64_t>(run, k);
  // A merge pads its last run, so a later stage may be larger than the first.
  int64_t room = runs * kept;
  for (int64_t fewer = runs, longer = kept; fewer > 1;)
    room = std::max(room, (fewer = divide_up(fewer, 2)) * (longer = std::min(2 * longer, k)));
  Address sorted = work.scratch_entries(rows * room), spare = runs > 1 ? work.scratch_entries(rows * room) : Address();

  auto& first =
      work.launch("sort_runs", work.grid_for(divide_up(rows * runs * run, std::max(2, run / kMostThreads))),
                  SortParameters{length, rows * runs, divisor(runs), run, static_cast<int>(kept), {}, slices});
  work.bind(first.values, values);
  work.bind(first.slices.indices, indices);
  work.bind(first.output, sorted);
  while (runs > 1) {
    const int64_t fewer = divide_up(runs, 2), longer = std::min(2 * kept, k), count = rows * fewer * longer;
    auto& merge = work.launch("merge_runs", work.grid_for(count),
                              MergeParameters{count, runs, kept, divisor(fewer), divisor(longer)});
    work.bind(merge.input, sorted);
    work.bind(merge.output, spare);
    std::swap(sorted, spare);
    runs = fewer, kept = longer;
  }
  return sorted;
}

void add_top_k(Work& work) {
  const GpuSetup& node = work.setup();
  const int64_t length = node.input_shape(0)[-1], k = node.output_shape()[-1],
                count = node.output_shape().num_elements();
  const Address entries = add_sort(work, count / k, length, k, work.input(0), {}, {});
  auto& p = work.launch("write_top", work.grid_for(count),
                        TopParameters{count, length, divisor(k), bytes_of(node.output_type())});
  work.bind(p.entries, entries);
  work.bind(p.input, work.input(0));
  work.bind(p.values, work.output(0));
  work.bind(p.indices, work.output(1));
}

}  // namespace

Address add_slice_sort(Work& work, const Slices& slices, const Address& indices, int64_t count) {
  return count == 0 ? Address() : add_sort(work, 1, count, count, {}, slices, indices);
}

void register_top_k_kernels(GpuKernelTable& table) { table.add({.op = "TopKV2", .prepare = prepare_with(add_top_k)}); }

}  // namespace engine::internal::gpu
