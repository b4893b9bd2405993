// Kernels for Range and OneHot.
#include <cstring>

#include "engine/core/shape_math.h"
#include "kernels/cpu/array/array_kernels.h"
#include "kernels/cpu/array/strided_copy.h"

namespace engine::internal {
namespace {

Kernel range_kernel(KernelSetup& setup) {
  const int64_t count = setup.output_shape()[0];
  return dispatch_wide(setup.output_type(), [&]<class T>(T) -> Kernel {
    return [count](const KernelCall& call) {
      const T start = *call.input<T>(0);
      const T delta = *call.input<T>(2);
      T* output = call.output<T>();
      call.pool().parallel_for(count, 0.5, [=](int64_t begin, int64_t end, int) {
        for (int64_t i = begin; i < end; ++i) output[i] = start + static_cast<T>(i) * delta;
      });
    };
  });
}

Kernel one_hot_kernel(KernelSetup& setup) {
  const Shape& result = setup.output_shape();
  const int axis = wrap_axis(setup.attr<int64_t>("axis"), result.rank());
  const int64_t outer = sub_shape(result, 0, axis).num_elements();
  const int64_t depth = result[axis];
  const int64_t inner = sub_shape(result, axis + 1).num_elements();
  const size_t width = size_of(setup.output_type());
  const Kernel switch_off = copy_kernel(setup, {{3, repeated_block(result, result)}});
  return dispatch<int64_t, int32_t, uint8_t, int8_t>(setup.input_type(0), [&]<class Index>(Index) -> Kernel {
    return [=](const KernelCall& call) {
      switch_off(call);
      const Index* indices = call.input<Index>(0);
      for (int64_t row = 0; row < outer; ++row) {
        for (int64_t column = 0; column < inner; ++column) {
          const int64_t on = *indices++;
          if (on < 0 || on >= depth) continue;
          std::memcpy(call.output<std::byte>() + ((row * depth + on) * inner + column) * width, call.input(2), width);
        }
      }
    };
  });
}

}  // namespace

void register_generator_kernels(KernelTable& table) {
  table.add({.op = "Range", .types = kWideNumbers, .prepare = range_kernel});
  table.add({.op = "OneHot", .types = kPlain, .prepare = one_hot_kernel});
}

}  // namespace engine::internal
