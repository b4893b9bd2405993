// The kernels that walk along one axis in order: Cumsum, Cumprod, ArgMax and ArgMin.
#include <algorithm>

#include "kernels/cpu/simd/reduce/reducers.h"
#include "kernels/scalar/arithmetic.h"

namespace engine::ENGINE_ISA {
using namespace internal;
namespace {

// Neighbouring columns are walked together, this many at a time.
constexpr int64_t kTileColumns = 256;

// Columns [first, first + width) of one outer slice.
struct Strip {
  int64_t outer, first, width;
};

// A kernel that calls `walk(call, strip)` for each strip.
template <class Walk>
Kernel for_each_strip(const AxisSplit& split, double nanoseconds_per_element, const Walk& walk) {
  const int64_t tiles = (split.inner + kTileColumns - 1) / kTileColumns;
  const int64_t strip_elements = split.length * split.inner / tiles;
  const double nanoseconds = nanoseconds_per_element * static_cast<double>(strip_elements);
  return [=](const KernelCall& call) {
    call.pool().parallel_for(split.outer * tiles, nanoseconds, [&](int64_t begin, int64_t end, int) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t outer = tiles == 1 ? task : task / tiles, first = (task - outer * tiles) * kTileColumns;
        walk(call, Strip{outer, first, std::min(kTileColumns, split.inner - first)});
      }
    });
  };
}

// `Total` is the type of the running result.
template <class Combine, class T, class Total>
Kernel prepare_cumulative(const KernelSetup& setup, Total identity) {
  const AxisSplit split = split_at(setup.input_shape(0), *setup.integer(1));
  const bool exclusive = setup.attr<bool>("exclusive"), reverse = setup.attr<bool>("reverse");
  return for_each_strip(split, split.inner == 1 ? 1 : 0.3, [=](const KernelCall& call, Strip strip) {
    const T* const in = call.input<T>(0);
    T* const out = call.output<T>();
    const int64_t step = reverse ? -split.inner : split.inner;
    int64_t at = (strip.outer * split.length + (reverse ? split.length - 1 : 0)) * split.inner + strip.first;
    const auto advance = [=](Total& total, int64_t position) {
      const Total before = total, after = Combine()(before, static_cast<Total>(in[position]));
      total = after;
      out[position] = static_cast<T>(exclusive ? before : after);
    };
    if (strip.width == 1) {
      Total total = identity;
      for (int64_t row = 0; row < split.length; ++row, at += step) advance(total, at);
      return;
    }
    Total totals[kTileColumns];
    std::fill_n(totals, strip.width, identity);
    for (int64_t row = 0; row < split.length; ++row, at += step) {
#pragma omp simd
      for (int64_t i = 0; i < strip.width; ++i) advance(totals[i], at + i);
    }
  });
}

Kernel prepare_cumsum(KernelSetup& setup) {
  return dispatch_wide(setup.output_type(), [&]<class T>(T) {
    // A long running sum in float32 would stop growing.
    using Total = std::conditional_t<std::same_as<T, float>, double, T>;
    return prepare_cumulative<scalar::Add, T>(setup, Total{0});
  });
}

Kernel prepare_cumprod(KernelSetup& setup) {
  return dispatch_wide(setup.output_type(),
                       [&]<class T>(T) { return prepare_cumulative<scalar::Mul, T>(setup, T{1}); });
}

// Keeps the best so far unless the candidate beats it, which NaN never does.
template <bool kLargest>
struct Best {
  template <class T>
  static constexpr T kWorst = kLargest ? kLeast<T> : kGreatest<T>;

  template <class T>
  static auto beats(T candidate, T best) {
    return kLargest ? candidate > best : candidate < best;
  }
  template <class T>
  T operator()(T best, T candidate) const {
    return beats(candidate, best) ? candidate : best;
  }
};

// A long row is first narrowed, with vectors, to the block that holds its best element.
template <class Order, class T>
int64_t best_in_row(const T* row, int64_t length) {
  constexpr int64_t kBlock = 64;
  constexpr T kWorst = Order::template kWorst<T>;
  int64_t first = 0;
  T best = kWorst;
  for (int64_t block = 0; length > kBlock && block < length; block += kBlock) {
    const T candidate = reduce_row<Order>(row + block, std::min(kBlock, length - block), kWorst);
    first = Order::beats(candidate, best) ? block : first;
    best = Order()(best, candidate);
  }
  if (length <= kBlock) best = reduce_row<Order>(row, length, kWorst);
  if (best == kWorst) return 0;
  int64_t index = first;
  for (int64_t i = std::min(first + kBlock, length) - 1; i >= first; --i) index = row[i] == best ? i : index;
  return index;
}

template <class Order, class T>
void best_in_columns(const T* in, const AxisSplit& split, int64_t width, int64_t* indices) {
  T best[kTileColumns];
  std::fill_n(best, width, Order::template kWorst<T>);
  std::fill_n(indices, width, 0);
  for (int64_t row = 0; row < split.length; ++row) {
    const T* const candidates = in + row * split.inner;
#pragma omp simd
    for (int64_t i = 0; i < width; ++i) {
      const T candidate = candidates[i], before = best[i];
      const int64_t index = indices[i];
      indices[i] = Order::beats(candidate, before) ? row : index;
      best[i] = Order()(before, candidate);
    }
  }
}

// Finds the best row of each column of a strip that starts at element `offset`.
using FindBest = void (*)(const void* input, int64_t offset, const AxisSplit& split, int64_t width, int64_t* indices);

template <class Order, class T>
void find_best(const void* input, int64_t offset, const AxisSplit& split, int64_t width, int64_t* indices) {
  const T* const in = static_cast<const T*>(input) + offset;
  if (split.inner == 1) {
    *indices = best_in_row<Order>(in, split.length);
  } else {
    best_in_columns<Order>(in, split, width, indices);
  }
}

Kernel prepare_arg(KernelSetup& setup) {
  const AxisSplit split = split_at(setup.input_shape(0), *setup.integer(1));
  const FindBest find = dispatch_wide(setup.input_type(0), [&]<class T>(T) -> FindBest {
    return setup.node().type == "ArgMax" ? &find_best<Best<true>, T> : &find_best<Best<false>, T>;
  });
  return for_each_strip(split, 0.4, [=, narrow = setup.output_type() == int32](const KernelCall& call, Strip strip) {
    int64_t indices[kTileColumns];
    const int64_t at = strip.outer * split.inner + strip.first;
    find(call.input(0), strip.outer * split.length * split.inner + strip.first, split, strip.width,
         narrow ? indices : call.output<int64_t>() + at);
    if (narrow) std::copy_n(indices, strip.width, call.output<int32_t>() + at);
  });
}

}  // namespace

void register_scan_kernels(KernelTable& table) {
  table.add({.op = "Cumsum", .types = kWideNumbers, .prepare = prepare_cumsum, .in_place = true});
  table.add({.op = "Cumprod", .types = kWideNumbers, .prepare = prepare_cumprod, .in_place = true});
  for (const char* op : {"ArgMax", "ArgMin"}) table.add({.op = op, .types = kWideNumbers, .prepare = prepare_arg});
}

}  // namespace engine::ENGINE_ISA
