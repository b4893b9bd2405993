// Kernels that read and write slices at positions that only a run knows. Each checks its indices before it moves data.
#include "engine/ops/array/gather.h"

#include <algorithm>
#include <cstring>

#include "engine/core/shape_math.h"
#include "kernels/cpu/array/array_kernels.h"
#include "kernels/cpu/array/strided_copy.h"
#include "kernels/scalar/arithmetic.h"

namespace engine::internal {
namespace {

using Byte = std::byte;

constexpr int64_t kSkipped = -1;

int64_t bytes_from(const Shape& shape, int axis, DType type) {
  return sub_shape(shape, axis).num_elements() * static_cast<int64_t>(size_of(type));
}

// Reaching a slice at a random place costs about as much as copying a cache line or two.
double slice_nanoseconds(int64_t bytes) { return 2 + 0.05 * static_cast<double>(bytes); }

// Turns each tuple of coordinates in an input into the number of a slice, in the kernel's scratch memory.
class SliceNumbers {
 public:
  // The tuples index the axes `bounds`. With `skips`, one that is out of range becomes kSkipped.
  SliceNumbers(KernelSetup& setup, int input, int64_t count, const Shape& bounds, bool skips)
      : input_(input), is_int32_(setup.input_type(input) == int32), skips_(skips), count_(count), bounds_(bounds) {
    setup.reserve_scratch(multiply_dims(count, sizeof(int64_t)));
  }

  // For the ops whose indices list coordinates of `whole` along their last axis.
  static SliceNumbers of_coordinates(KernelSetup& setup, int input, const Shape& whole) {
    const Shape& indices = setup.input_shape(input);
    return {setup, input, sub_shape(indices, 0, -1).num_elements(), sub_shape(whole, 0, static_cast<int>(indices[-1])),
            ignores_bad_indices(setup)};
  }

  int64_t count() const { return count_; }
  int depth() const { return bounds_.rank(); }

  const int64_t* find(const KernelCall& call) const {
    int64_t* numbers = call.scratch<int64_t>();
    is_int32_ ? convert(call.input<int32_t>(input_), numbers) : convert(call.input<int64_t>(input_), numbers);
    return numbers;
  }

 private:
  template <class Index>
  void convert(const Index* tuple, int64_t* numbers) const {
    const int64_t* bounds = bounds_.begin();
    const int depth = bounds_.rank();
    for (int64_t i = 0; i < count_; ++i, tuple += depth) {
      uint64_t number = 0;
      bool inside = true;
      for (int axis = 0; axis < depth; ++axis) {
        inside &= static_cast<uint64_t>(tuple[axis]) < static_cast<uint64_t>(bounds[axis]);
        number = number * bounds[axis] + tuple[axis];
      }
      if (!inside && !skips_) [[unlikely]]
        fail_on_index(i, {tuple, tuple + depth}, bounds_);
      numbers[i] = inside ? static_cast<int64_t>(number) : kSkipped;
    }
  }

  int input_;
  bool is_int32_;
  bool skips_;
  int64_t count_;
  Shape bounds_;
};

// `kBytes` is the size of a slice, or 0 if only `bytes` tells.
template <int64_t kBytes>
void read_sized(const int64_t* numbers, int64_t count, int64_t bytes, const Byte* from, Byte* to) {
  if (kBytes > 0) bytes = kBytes;
  for (int64_t i = 0; i < count; ++i, to += bytes) {
    numbers[i] == kSkipped ? std::memset(to, 0, bytes) : std::memcpy(to, from + numbers[i] * bytes, bytes);
  }
}

void read_slices(const int64_t* numbers, int64_t count, int64_t bytes, const Byte* from, Byte* to) {
  const auto read = bytes == 4    ? read_sized<4>
                    : bytes == 8  ? read_sized<8>
                    : bytes == 16 ? read_sized<16>
                                  : read_sized<0>;
  read(numbers, count, bytes, from, to);
}

Kernel gather_kernel(KernelSetup& setup) {
  const Shape& params = setup.input_shape(0);
  const GatherAxes axes = *gather_axes(setup);
  const SliceNumbers slices(setup, 1, setup.input_shape(1).num_elements(), {params[axes.axis]}, false);
  const int64_t picks = sub_shape(setup.input_shape(1), axes.batch_dims).num_elements();
  const int64_t outer = sub_shape(params, axes.batch_dims, axes.axis).num_elements();
  const int64_t table_bytes = bytes_from(params, axes.axis, setup.output_type());
  const int64_t bytes = bytes_from(params, axes.axis + 1, setup.output_type());
  return [=](const KernelCall& call) {
    const int64_t* numbers = slices.find(call);
    call.pool().parallel_for(slices.count() * outer, slice_nanoseconds(bytes), [&](int64_t begin, int64_t end, int) {
      // Each index of the axes before `axis` has a table of its own, from which `picks` slices are read.
      for (int64_t table = begin / picks, pick = begin % picks; begin < end; ++table, pick = 0) {
        const int64_t count = std::min(picks - pick, end - begin);
        read_slices(numbers + table / outer * picks + pick, count, bytes, call.input<Byte>(0) + table * table_bytes,
                    call.output<Byte>() + begin * bytes);
        begin += count;
      }
    });
  };
}

Kernel gather_nd_kernel(KernelSetup& setup) {
  const auto slices = SliceNumbers::of_coordinates(setup, 1, setup.input_shape(0));
  const int64_t bytes = bytes_from(setup.input_shape(0), slices.depth(), setup.output_type());
  return [=](const KernelCall& call) {
    const int64_t* numbers = slices.find(call);
    call.pool().parallel_for(slices.count(), slice_nanoseconds(bytes), [&](int64_t begin, int64_t end, int) {
      read_slices(numbers + begin, end - begin, bytes, call.input<Byte>(0), call.output<Byte>() + begin * bytes);
    });
  };
}

// Changes the slice `target` by the slice `update`.
using Combine = void (*)(Byte* target, const Byte* update, int64_t bytes);

void overwrite(Byte* target, const Byte* update, int64_t bytes) { std::memcpy(target, update, bytes); }

template <class Formula, class T>
void combine_elements(Byte* target, const Byte* update, int64_t bytes) {
  T* olds = reinterpret_cast<T*>(target);
  const T* updates = reinterpret_cast<const T*>(update);
#pragma omp simd
  for (size_t i = 0; i < bytes / sizeof(T); ++i) olds[i] = Formula()(olds[i], updates[i]);
}

Kernel scatter_kernel(KernelSetup& setup, Combine combine) {
  const Shape& result = setup.output_shape();
  const bool into_zeros = setup.node().type == "ScatterNd";
  const int indices = into_zeros ? 0 : 1;
  const auto slices = SliceNumbers::of_coordinates(setup, indices, result);
  const int64_t bytes = bytes_from(result, slices.depth(), setup.output_type());
  const Kernel start = into_zeros ? copy_kernel(setup, {{Copy::kZero, repeated_block(result, result)}})
                                  : copy_kernel(setup, {{0, dense_block(result, result, result)}});
  const int64_t rows = sub_shape(result, 0, slices.depth()).num_elements();
  const double row_nanoseconds =
      slice_nanoseconds(bytes) * static_cast<double>(slices.count()) / static_cast<double>(rows);
  return [=](const KernelCall& call) {
    const int64_t* numbers = slices.find(call);
    start(call);
    // Each thread owns some of the result, and applies the updates to it in order.
    call.pool().parallel_for(rows, row_nanoseconds, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = 0; i < slices.count(); ++i) {
        if (numbers[i] < begin || numbers[i] >= end) continue;
        combine(call.output<Byte>() + numbers[i] * bytes, call.input<Byte>(indices + 1) + i * bytes, bytes);
      }
    });
  };
}

template <class Formula>
Kernel combining_kernel(KernelSetup& setup) {
  return scatter_kernel(
      setup, dispatch_wide(setup.output_type(), []<class T>(T) -> Combine { return combine_elements<Formula, T>; }));
}

// The shape rule has checked the indices.
Kernel stitch_kernel(KernelSetup& setup) {
  const Shape& result = setup.output_shape();
  const int64_t bytes = bytes_from(result, 1, setup.output_type());
  const Kernel clear = copy_kernel(setup, {{Copy::kZero, repeated_block(result, result)}});
  std::vector<int64_t> counts;
  for (int i = 0; i < setup.input_count() / 2; ++i) counts.push_back(setup.input_shape(i).num_elements());
  return [=](const KernelCall& call) {
    clear(call);
    const int parts = static_cast<int>(counts.size());
    for (int part = 0; part < parts; ++part) {
      const int32_t* rows = call.input<int32_t>(part);
      for (int64_t i = 0; i < counts[part]; ++i) {
        overwrite(call.output<Byte>() + rows[i] * bytes, call.input<Byte>(parts + part) + i * bytes, bytes);
      }
    }
  };
}

void partition(std::span<const Tensor> inputs, std::span<Tensor> outputs) {
  const Tensor& data = inputs[0];
  const std::span<const int32_t> parts = inputs[1].values<int32_t>();
  std::vector<std::vector<int64_t>> members(outputs.size());
  for (int64_t i = 0; i < std::ssize(parts); ++i) {
    require(parts[i] >= 0 && parts[i] < std::ssize(outputs), "partition {}, at position {}, is not in [0, {})",
            parts[i], i, outputs.size());
    members[parts[i]].push_back(i);
  }
  const Shape slice = sub_shape(data.shape(), inputs[1].rank());
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = Tensor::uninitialized(data.dtype(), concat_shapes({std::ssize(members[i])}, slice));
    if (outputs[i].size() == 0) continue;
    read_slices(members[i].data(), std::ssize(members[i]), bytes_from(slice, 0, data.dtype()),
                static_cast<const Byte*>(data.data()), static_cast<Byte*>(outputs[i].data()));
  }
}

Kernel reverse_sequence_kernel(KernelSetup& setup) {
  const Shape& shape = setup.output_shape();
  const int batch_axis = wrap_axis(setup.attr<int64_t>("batch_dim"), shape.rank());
  const int time_axis = wrap_axis(setup.attr<int64_t>("seq_dim"), shape.rank());
  // The slices are what follows both axes, and the strides count slices.
  const int depth = std::max(batch_axis, time_axis) + 1;
  const int64_t count = sub_shape(shape, 0, depth).num_elements();
  const int64_t bytes = bytes_from(shape, depth, setup.output_type());
  const int64_t batch = shape[batch_axis], batch_stride = sub_shape(shape, batch_axis + 1, depth).num_elements();
  const int64_t steps = shape[time_axis], time_stride = sub_shape(shape, time_axis + 1, depth).num_elements();
  const bool is_int32 = setup.input_type(1) == int32;
  return [=](const KernelCall& call) {
    const auto length_of = [&](int64_t i) { return is_int32 ? call.input<int32_t>(1)[i] : call.input<int64_t>(1)[i]; };
    for (int64_t i = 0; i < batch; ++i) {
      require(length_of(i) >= 0 && length_of(i) <= steps, "sequence {} has length {}, which is not in [0, {}]", i,
              length_of(i), steps);
    }
    call.pool().parallel_for(count, 10 + slice_nanoseconds(bytes), [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t length = length_of(i / batch_stride % batch);
        const int64_t step = i / time_stride % steps;
        const int64_t mirrored = step < length ? i + (length - 1 - 2 * step) * time_stride : i;
        overwrite(call.output<Byte>() + i * bytes, call.input<Byte>(0) + mirrored * bytes, bytes);
      }
    });
  };
}

}  // namespace

void register_gather_kernels(KernelTable& table) {
  const auto add = [&](std::string_view op, TypeSet types, Kernel (*prepare)(KernelSetup&)) {
    table.add({.op = op, .types = types, .prepare = prepare});
  };
  for (const char* op : {"Gather", "GatherV2"}) add(op, kPlain, gather_kernel);
  add("GatherNd", kPlain, gather_nd_kernel);
  add("TensorScatterUpdate", kPlain, [](KernelSetup& setup) { return scatter_kernel(setup, overwrite); });
  for (const char* op : {"ScatterNd", "TensorScatterAdd"}) add(op, kWideNumbers, combining_kernel<scalar::Add>);
  add("TensorScatterSub", kWideNumbers, combining_kernel<scalar::Sub>);
  add("TensorScatterMin", kWideNumbers, combining_kernel<scalar::Minimum>);
  add("TensorScatterMax", kWideNumbers, combining_kernel<scalar::Maximum>);
  for (const char* op : {"DynamicStitch", "ParallelDynamicStitch"}) add(op, kPlain, stitch_kernel);
  add("ReverseSequence", kPlain, reverse_sequence_kernel);
  table.add({.op = "DynamicPartition", .types = kPlain, .prepare_tensors = [](KernelSetup&) { return partition; }});
}

}  // namespace engine::internal
