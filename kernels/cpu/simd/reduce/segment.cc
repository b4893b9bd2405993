// The kernels that reduce rows by segment id, sorted or not.
#include <algorithm>

#include "kernels/cpu/simd/fused/element_loop.h"
#include "kernels/cpu/simd/reduce/reducers.h"

namespace engine::ENGINE_ISA {
using namespace internal;
namespace {

class SegmentIds {
 public:
  SegmentIds(const void* data, DType type, int64_t count) : data_(data), narrow_(type == int32), count_(count) {}

  int64_t size() const { return count_; }
  int64_t operator[](int64_t row) const {
    return narrow_ ? static_cast<const int32_t*>(data_)[row] : static_cast<const int64_t*>(data_)[row];
  }

 private:
  const void* data_;
  bool narrow_;
  int64_t count_;
};

// Combines rows with the loop of an element-wise op.
class RowCombiner {
 public:
  RowCombiner(std::string_view op, const Tensor& empty_value)
      : combine_(*find_element_loop(op, empty_value.dtype(), empty_value.dtype())),
        copy_(*find_element_loop("Cast", empty_value.dtype(), empty_value.dtype())),
        empty_value_(empty_value),
        element_size_(size_of(empty_value.dtype())) {}

  // Each thread owns a range of segments and takes their rows in order, so the threads do not change the result.
  // With `sorted`, the first row of a segment replaces the value of an empty one, instead of being combined with it.
  void reduce(ThreadPool& pool, const void* data, const SegmentIds& ids, bool sorted, int64_t segments, int64_t width,
              void* output) const {
    if (segments == 0 || width == 0) return;
    const int64_t row_bytes = width * element_size_;
    const double rows_each = 1 + static_cast<double>(ids.size()) / static_cast<double>(segments);
    pool.parallel_for(segments, rows_each * combine_.nanoseconds * width, [&](int64_t begin, int64_t end, int) {
      const void* const start = empty_value_.data();
      copy_.run(&start, 1, static_cast<std::byte*>(output) + begin * row_bytes, (end - begin) * width);
      for (int64_t row = 0; row < ids.size(); ++row) {
        const int64_t id = ids[row];
        if (id < begin || id >= end) continue;
        void* const total = static_cast<std::byte*>(output) + id * row_bytes;
        const void* const operands[] = {static_cast<const std::byte*>(data) + row * row_bytes, total};
        const bool replaces = sorted && (row == 0 || ids[row - 1] != id);
        (replaces ? copy_ : combine_).run(operands, 0, total, width);
      }
    });
  }

 private:
  ElementLoop combine_, copy_;
  Tensor empty_value_;
  size_t element_size_;
};

Tensor neutral_value(std::string_view op, DType type) { return Tensor(op == "Mul" ? 1 : 0).cast(type); }

TensorKernel prepare_sorted(const KernelSetup& setup, std::string_view op) {
  const RowCombiner combiner(op, neutral_value(op, setup.output_type()));
  return [combiner, &pool = setup.runtime().pool()](std::span<const Tensor> inputs, std::span<Tensor> outputs) {
    const SegmentIds ids(inputs[1].data(), inputs[1].dtype(), inputs[1].size());
    int64_t last = -1;
    for (int64_t row = 0; row < ids.size(); last = ids[row++]) {
      require(ids[row] >= 0, "segment_ids[{}] = {} is negative", row, ids[row]);
      require(ids[row] >= last, "segment_ids must be sorted, but segment_ids[{}] = {} follows {}", row, ids[row], last);
    }
    Shape shape = inputs[0].shape();
    shape.set(0, last < 0 ? 0 : add_dims(last, 1));
    outputs[0] = Tensor::uninitialized(inputs[0].dtype(), shape);
    combiner.reduce(pool, inputs[0].data(), ids, true, shape[0], sub_shape(shape, 1).num_elements(), outputs[0].data());
  };
}

Kernel prepare_unsorted(const KernelSetup& setup, std::string_view op) {
  const bool is_extreme = op == "Maximum" || op == "Minimum";
  const RowCombiner combiner(
      op, is_extreme ? declared_limit(setup, op == "Minimum") : neutral_value(op, setup.output_type()));
  const int64_t segments = setup.output_shape()[0], width = sub_shape(setup.output_shape(), 1).num_elements();
  return [=, id_type = setup.input_type(1), rows = setup.input_shape(1).num_elements()](const KernelCall& call) {
    const SegmentIds ids(call.input(1), id_type, rows);
    for (int64_t row = 0; row < rows; ++row) {
      require(ids[row] < segments, "segment_ids[{}] = {} is out of range for {} segments", row, ids[row], segments);
    }
    combiner.reduce(call.pool(), call.input(0), ids, false, segments, width, call.output());
  };
}

}  // namespace

void register_segment_kernels(KernelTable& table) {
  const auto add = [&](const char* sorted, const char* unsorted, const char* op) {
    table.add({.op = sorted, .types = kWideNumbers, .prepare_tensors = [op](KernelSetup& setup) {
                 return prepare_sorted(setup, op);
               }});
    table.add({.op = unsorted, .types = kWideNumbers, .prepare = [op](KernelSetup& setup) {
                 return prepare_unsorted(setup, op);
               }});
  };
  add("SegmentSum", "UnsortedSegmentSum", "AddV2");
  add("SegmentProd", "UnsortedSegmentProd", "Mul");
  add("SegmentMax", "UnsortedSegmentMax", "Maximum");
  add("SegmentMin", "UnsortedSegmentMin", "Minimum");
}

}  // namespace engine::ENGINE_ISA
