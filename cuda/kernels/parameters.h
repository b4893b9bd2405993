// The parameters of the precompiled kernels. Sizes and strides count elements, unless they are said to count words.
#pragma once

#include "cuda/fault.h"
#include "cuda/kernels/geometry.h"
#include "engine/dtype.h"
#include "engine/shape.h"
#include "kernels/scalar/element_ops.h"
#include "kernels/scalar/philox.h"

namespace engine::internal::gpu {

// Kernels that only move data do so in words of 1, 2, 4, 8 or 16 bytes.
inline constexpr int kWidestWord = 16;

// Elements whose type the kernel learns when it runs.
struct Buffer {
  void* data = nullptr;
  DType type = DType::invalid;
};

// Tuples of coordinates, each of which names a slice of a tensor.
struct Slices {
  enum class Outside { fails, is_skipped, is_skipped_if_negative };

  Buffer indices;
  int depth = 1;
  int64_t bounds[Shape::kMaxRank] = {};
  Outside outside = Outside::fails;
  FaultSite site = {};  // Its values are the position of the first bad tuple, and that tuple.
};

struct MapParameters {
  static constexpr int kMostOperands = 3;
  struct Operand {
    Buffer buffer;
    int term_count;  // -1 if it is not broadcast.
    BroadcastTerm terms[Shape::kMaxRank / 2];
  };

  ElementOpId op;
  int64_t count;
  int operand_count;
  float attribute;  // Stands for the operand after the last.
  Buffer output;
  FaultSite site;
  const Fault* guard;  // Set if the output is a variable.
  Operand operands[kMostOperands];
};

struct CastParameters {
  int64_t count;
  Buffer input, output;
};

// The site's values count the NaNs and the infinities.
struct CheckParameters {
  int64_t count;
  Buffer input, output;
  FaultSite site;
};

struct StridedAxis {
  Divisor count;
  int64_t from = 0, to = 0;
};

// Row y of the grid makes copy y. Its axes go from the innermost outwards, and count words.
struct CopyParameters {
  static constexpr int kMostCopies = 32, kMostAxes = 64;
  struct Part {
    const void* from;  // Null for zeros.
    void* to;
    int64_t count;
    int word, first_axis, axis_count;
  };

  const Fault* guard;
  Part parts[kMostCopies];
  StridedAxis axes[kMostAxes];
};

// Matrices whose columns are dense in the source, and whose rows are dense in the target. Strides count words.
struct TransposeParameters {
  static constexpr int kTile = 32;

  const void* from;
  void* to;
  int axis_count;
  int64_t rows, columns, from_column_stride, to_row_stride, tiles;
  Divisor tiles_down, tiles_across;
  StridedAxis axes[2 * Shape::kMaxRank];  // Those of the batch.
};

enum class Combiner { sum, difference, product, maximum, minimum };

// The output is [outer, parts, inner].
struct ReduceParameters {
  Strips strips;
  Combiner combiner;
  int64_t divisor;
  Buffer input, output;
};

// An element's place in an order: by key, and then by index.
struct alignas(16) Entry {
  uint64_t key;
  int64_t index;
};

// Reads `values` or else the entries that an earlier pass found, and writes `indices` or else entries.
struct BestParameters {
  Strips strips;
  bool largest;
  Buffer values, indices;
  const Entry* candidates;
  Entry* argmax_indices;
};

// With several parts, a first launch without an output writes the total of each.
struct ScanParameters {
  Strips strips;
  bool multiplies, exclusive, reverse;
  Buffer input, output;
  void* totals;
};

struct SoftmaxParameters {
  enum class Result { probabilities, logarithms, cross_entropy };

  Strips strips;
  Result result;
  const void* logits;
  void *output, *losses;
  Slices labels;
};

struct InTopParameters {
  Strips strips;
  const float* scores;
  Buffer targets, k;
  bool* output;
};

// Sorts runs of `run` entries, a power of two, and keeps the first `kept` of each. The keys put the largest `values`
// first, or without those the lowest `slices`.
struct SortParameters {
  static constexpr int kLongestRun = 1024;

  int64_t length, run_count;
  Divisor runs_per_row;
  int run, kept;
  Buffer values;
  Slices slices;
  Entry* output;
};

// Merges each row's runs in pairs.
struct MergeParameters {
  int64_t count, runs_per_row, run;
  Divisor merged_per_row, merged_run;
  const Entry* input;
  Entry* output;
};

struct TopParameters {
  int64_t count, length;
  Divisor k;
  int word;
  const Entry* entries;
  const void* input;
  void* values;
  Buffer indices;
};

// The output is [batch, outer, picks, words], and the source [batch, outer, slices, words].
struct GatherParameters {
  int64_t count, table_words;
  Divisor words, picks, outer;
  int word;
  Slices slices;
  const void* from;
  void* to;
};

// Applies updates in the order of `entries`, whose keys are rows of the target and whose indices are rows of updates.
struct ScatterParameters {
  int64_t entry_count;
  Divisor width;  // In words for replace_rows.
  int word;
  bool repeats_update;
  Combiner combiner;
  const Entry* entries;
  Buffer updates, target;
  const Fault* guard;
  // If set, what each `chunk` entries that all have one key come to. A first launch without a target writes them.
  void* totals;
  Divisor chunk;
};

struct RangeParameters {
  int64_t count;
  Buffer start, delta, output;
};

struct OneHotParameters {
  int64_t count;
  Divisor depth, inner;
  int word;
  Buffer indices;
  const void *on, *off;
  void* output;
};

struct BandParameters {
  int64_t count, below, above;
  Divisor rows, columns;
  int word;
  const void* input;
  void* output;
};

// Strides count words.
struct ReverseParameters {
  int64_t count;
  Divisor batch_stride, batch, time_stride, steps;
  int word;
  Slices lengths;
  const void* input;
  void* output;
};

// One of the three is set.
struct RandomSource {
  const PhiloxStream* stream;
  const uint64_t *key, *counter;
  Buffer seeds;
};

struct RandomParameters {
  enum class Distribution { uniform, normal, truncated_normal, swaps };

  RandomSource source;
  Distribution distribution;
  int64_t count;
  Buffer output;
  Buffer low, high;  // For bounded integers. They are the site's values.
  FaultSite site;
};

struct KeyCounterParameters {
  RandomSource source;
  uint64_t *key, *counter;
};

// `sorted` has an entry for each swap, keyed by its partner.
struct ShuffleParameters {
  int64_t count;
  const int64_t* partners;
  const Entry* sorted;
  int64_t* order;
};

struct WeighParameters {
  Strips strips;
  Buffer logits;
  double* weights;
};

// The site's value is the first row without weight.
struct DrawParameters {
  RandomSource source;
  int64_t count, classes;
  Divisor samples;
  const double* sums;
  Buffer output;
  FaultSite site;
};

// A batch of images of depth, height and width, each of fewer than 2^31 elements. A thread's task is kAtOnce channels
// of a pixel, `channel_groups` apart.
struct Images {
  static constexpr int kAxes = 3;

  int64_t tasks;
  Divisor tasks_per_image;
  bool channels_first;
  int channels, image_stride, channel_stride, strides[kAxes];
  ShortDivisor channel_groups, sizes[kAxes];
};

// Output position o reads the input at o * stride - padding + t * dilation, for each tap t.
struct Windows {
  struct Axis {
    int taps, padding;
    ShortDivisor stride, dilation;
  };

  Images input, output;
  Axis axes[Images::kAxes];
};

// Gradients take two launches. `pool` writes each window's argmax, or each of its elements' share of the gradient, and
// `unpool` has each element collect from the windows that it lies in.
struct PoolParameters {
  enum class Result { maximum, average, argmax, value_at_argmax, share };

  Windows windows;
  Result result;
  Buffer input, values, output;
  const int* argmax_indices;
};

// The filter is [taps, group_inputs, output channels]. Its gradient is summed in `strips` over the output's lines.
struct ConvolveParameters {
  Windows windows;
  ShortDivisor group_inputs, group_outputs;
  Divisor lines_per_image;
  Strips strips;
  Buffer input, filter, output;
};

// For integers, which cuBLAS does not multiply. The output is [batch, m, n].
struct MultiplyParameters {
  struct Factor {
    Buffer buffer;
    int64_t batch_stride, outer_stride, depth_stride;
  };

  int64_t count, depth;
  Divisor m, n;
  Factor a, b;
  Buffer output;
};

// Output pixel i of an axis is made from the taps [starts[i], starts[i + 1]). Images have their channels last.
struct ResizeParameters {
  enum class Method { pick, interpolate, sum };
  struct Tap {
    int64_t at;
    float weight;
  };
  struct Axis {
    Divisor size;
    int64_t stride;
    const int64_t* starts;
    const Tap* taps;
  };

  Method method;
  int word;
  int64_t count, image_stride;
  Divisor channels;
  Axis rows, columns;
  Buffer input, output;
};

// Both start as zeros. A histogram's bucket counts follow them.
struct FiniteRange {
  unsigned long long highest_key, lowest_key_inverted;
};

struct HistogramParameters {
  int64_t count, buckets;
  Buffer values;
  FiniteRange* range;
};

// An unsigned number that orders as `number` does, with both zeros equal and NaN above all.
ENGINE_FORMULA uint64_t order_key(double number) {
  const auto bits = __builtin_bit_cast(uint64_t, number + 0.0);
  return number != number ? ~uint64_t{0} : bits >> 63 != 0 ? ~bits : bits | uint64_t{1} << 63;
}
ENGINE_FORMULA double number_of_key(uint64_t key) {
  return __builtin_bit_cast(double, key >> 63 != 0 ? key ^ uint64_t{1} << 63 : ~key);
}

}  // namespace engine::internal::gpu
