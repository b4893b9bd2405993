// Reductions, ArgMax and scans. The order of the operations depends only on the shape and the device, so every run
// gives the same bits.
#include <algorithm>
#include <bit>
#include <cmath>

#include "cuda/launch/skeletons.h"

namespace engine::internal::gpu {
namespace {

int power_of_two(int64_t at_least, int at_most) {
  return static_cast<int>(std::bit_ceil<uint64_t>(std::clamp<int64_t>(at_least, 1, at_most)));
}

// What a reduction of no elements gives.
Tensor empty_result(const NodeView& node, Combiner combiner) {
  const DType type = node.output_type();
  if (combiner == Combiner::sum || combiner == Combiner::product) {
    return Tensor(node.node().type == "Mean" ? NAN : combiner == Combiner::sum ? 0.0F : 1.0F).cast(type);
  }
  const bool highest = combiner == Combiner::minimum;
  return is_floating(type) ? Tensor(highest ? INFINITY : -INFINITY).cast(type) : declared_limit(node, highest);
}

// Partial sums of narrow integers may not fit their type, though their mean does.
DType partial_type(DType type) { return is_floating(type) || type == uint64 ? type : int64; }

// The longest group of axes goes first, which leaves the least for later passes.
void add_reduction_op(Work& work, Combiner combiner) {
  const GpuSetup& node = work.setup();
  const Shape& result = node.output_shape();
  const int64_t count = node.input_shape(0).num_elements();
  if (count == 0)
    return add_copy(work, work.constant(empty_result(node, combiner)), work.output(), repeated_block(result, result));
  std::vector<AxisGroup> groups = group_axes(node.input_shape(0), *node.integers(1));
  if (std::ranges::none_of(groups, &AxisGroup::reduced)) groups.push_back({1, true});
  for (Address from = work.input(0);;) {
    const auto longest =
        std::ranges::max_element(groups, {}, [](AxisGroup group) { return group.reduced ? group.length : 0; });
    AxisSplit split = {.length = longest->length};
    for (auto group = groups.begin(); group != groups.end(); ++group) {
      if (group != longest) (group < longest ? split.outer : split.inner) *= group->length;
    }
    groups.erase(longest);
    if (std::ranges::none_of(groups, &AxisGroup::reduced)) {
      return add_reduction(work, split, combiner, from, work.output(),
                           node.node().type == "Mean" ? count / result.num_elements() : 1);
    }
    const Address to = work.scratch(partial_type(from.type), split.outer * split.inner);
    add_reduction(work, split, combiner, std::exchange(from, to), to);
  }
}

void add_best(Work& work) {
  const GpuSetup& node = work.setup();
  AxisSplit split = split_at(node.input_shape(0), *node.integer(1));
  Address candidates;
  do {
    const Strips strips = plan_strips(work, split, /*in_parts=*/true);
    split.length = strips.parts.value;
    const Address argmax_indices =
        split.length > 1 ? work.scratch_entries(split.outer * split.length * split.inner) : Address();
    auto& p = work.launch("find_best", grid_for(work, strips), BestParameters{strips, node.node().type == "ArgMax"});
    work.bind(p.values, work.input(0));
    work.bind(p.indices, work.output());
    work.bind(p.candidates, std::exchange(candidates, argmax_indices));
    work.bind(p.argmax_indices, argmax_indices);
  } while (split.length > 1);
}

void add_cumulative(Work& work) {
  const GpuSetup& node = work.setup();
  add_scan(work, split_at(node.input_shape(0), *node.integer(1)),
           {.multiplies = node.node().type == "Cumprod",
            .exclusive = node.attr<bool>("exclusive"),
            .reverse = node.attr<bool>("reverse")},
           work.input(0), work.output());
}

}  // namespace

Strips plan_strips(const Work& work, const AxisSplit& split, bool in_parts, int64_t cost) {
  // Narrower strips of float32 would use only a part of each 32-byte sector that they read.
  constexpr int kFewestColumns = 8;
  // The loads of one thread that take about as long as another launch.
  constexpr int64_t kLoadsPerPart = 16;
  const auto [outer, length, inner] = split;
  const int64_t wanted = work.resident_threads(), useful_lanes = std::min(length, divide_up(length * cost, kAtOnce));
  int columns = power_of_two(inner, kWarp), lanes = power_of_two(useful_lanes, kWarp / columns);
  const auto threads = [&] { return std::max<int64_t>(1, outer * divide_up(inner, columns) * columns * lanes); };
  // A strip grows beyond a warp only to fill the device, since it then needs barriers.
  for (; lanes < useful_lanes && threads() < wanted; lanes *= 2) {
    if (columns * lanes < kMostThreads) continue;
    if (columns <= kFewestColumns) break;
    columns /= 2;
  }
  const int64_t most_parts = in_parts ? std::min(length / lanes, length * cost / (lanes * kLoadsPerPart)) : 1;
  const int64_t part_length =
      std::max<int64_t>(1, divide_up(length, std::max<int64_t>(1, std::min(most_parts, wanted / threads()))));
  const int64_t parts = std::max<int64_t>(1, divide_up(length, part_length)), across = divide_up(inner, columns);
  return {length, inner, part_length, outer * parts * across, divisor(parts), divisor(across), columns, lanes};
}

Grid grid_for(const Work& work, const Strips& strips) {
  return work.grid_for(strips.count * strips.columns * strips.lanes);
}

void add_reduction(Work& work, AxisSplit split, Combiner combiner, Address from, const Address& to, int64_t divisor) {
  do {
    const Strips strips = plan_strips(work, split, /*in_parts=*/true);
    split.length = strips.parts.value;
    const bool is_last = split.length == 1;
    const Address result = is_last ? to : work.scratch(partial_type(to.type), split.outer * split.length * split.inner);
    auto& p = work.launch(instance("reduce", to.type, /*compares_or_divides=*/true), grid_for(work, strips),
                          ReduceParameters{strips, combiner, is_last ? divisor : 1});
    work.bind(p.input, std::exchange(from, result));
    work.bind(p.output, result);
  } while (split.length > 1);
}

void add_scan(Work& work, const AxisSplit& split, ScanParameters kind, const Address& from, const Address& to) {
  kind.strips = plan_strips(work, split, /*in_parts=*/true);
  const int64_t parts = kind.strips.parts.value;
  const Address totals = parts > 1 ? work.scratch(float64, split.outer * parts * split.inner) : Address();
  const auto launch = [&](const Address& output) {
    auto& p = work.launch(instance("scan", from.type), grid_for(work, kind.strips), kind);
    work.bind(p.input, from);
    work.bind(p.output, output);
    work.bind(p.totals, totals);
  };
  if (parts > 1) launch(Address());
  launch(to);
}

void register_reduction_kernels(GpuKernelTable& table) {
  const auto add = [&](std::initializer_list<const char*> ops, Combiner combiner) {
    for (const char* op : ops) {
      table.add({.op = op, .types = kWideNumbers, .prepare = prepare_with([combiner](Work& work) {
                                                    add_reduction_op(work, combiner);
                                                  })});
    }
  };
  add({"Sum", "Mean"}, Combiner::sum);
  add({"Prod"}, Combiner::product);
  add({"Max"}, Combiner::maximum);
  add({"Min"}, Combiner::minimum);
  // Their first type variable is that of the axes. A sum becomes true when it is stored.
  add({"Any"}, Combiner::sum);
  add({"All"}, Combiner::product);
  for (const char* op : {"ArgMax", "ArgMin"}) table.add({.op = op, .prepare = prepare_with(add_best)});
  for (const char* op : {"Cumsum", "Cumprod"})
    table.add({.op = op, .types = kWideNumbers, .prepare = prepare_with(add_cumulative), .in_place = true});
}

}  // namespace engine::internal::gpu
