// Kernels that change some rows of a variable in place.
#include <complex>

#include "engine/core/convert.h"
#include "engine/core/shape_math.h"
#include "engine/device/kernel.h"
#include "engine/device/variable_state.h"

namespace engine::internal {
namespace {

// Combines `count` elements into a row. A `stride` of 0 repeats one update.
using RowLoop = void (*)(void* row, const void* updates, int64_t stride, int64_t count);

template <class T>
void replace_row(void* row, const void* updates, int64_t stride, int64_t count) {
  for (int64_t i = 0; i < count; ++i) static_cast<T*>(row)[i] = static_cast<const T*>(updates)[i * stride];
}

template <class T, bool Subtract>
void add_to_row(void* row, const void* updates, int64_t stride, int64_t count) {
  using Wide = std::conditional_t<HalfFloat<T>, float, T>;
  auto* to = static_cast<T*>(row);
  for (int64_t i = 0; i < count; ++i) {
    const Wide old = convert<Wide>(to[i]), delta = convert<Wide>(static_cast<const T*>(updates)[i * stride]);
    to[i] = convert<T>(Subtract ? old - delta : old + delta);
  }
}

RowLoop loop_for(std::string_view op, DType dtype) {
  if (dtype == DType::string) return replace_row<std::string>;
  const auto choose = [&]<class T>(T) -> RowLoop {
    return op.ends_with("Update") ? replace_row<T> : op.ends_with("Add") ? add_to_row<T, false> : add_to_row<T, true>;
  };
  return is_complex(dtype) ? dispatch<std::complex<float>, std::complex<double>>(dtype, choose)
                           : dispatch_plain(dtype, choose);
}

int64_t index_at(const Tensor& indices, int64_t i) {
  if (indices.dtype() == int32) return static_cast<const int32_t*>(indices.data())[i];
  return static_cast<const int64_t*>(indices.data())[i];
}

void scatter(RowLoop loop, const Tensor& indices, const Tensor& updates, Tensor& table) {
  require(table.dtype() == updates.dtype(), "the variable holds {}, not {}", table.dtype(), updates.dtype());
  require_min_rank(table.shape(), 1, "the variable");
  const Shape row_shape = sub_shape(table.shape(), 1), expected = concat_shapes(indices.shape(), row_shape);
  require(updates.rank() == 0 || updates.shape() == expected, "the updates must have shape {}, not {}", expected,
          updates.shape());
  // All are checked first, so that a failure changes nothing.
  for (int64_t i = 0; i < indices.size(); ++i) {
    const int64_t index = index_at(indices, i);
    require(index >= 0 && index < table.shape()[0], "index {} is not in [0, {})", index, table.shape()[0]);
  }
  const int64_t count = row_shape.num_elements(), stride = updates.rank() == 0 ? 0 : 1;
  const size_t row_bytes = count * size_of(table.dtype());
  for (int64_t i = 0; i < indices.size(); ++i) {
    loop(static_cast<std::byte*>(table.data()) + index_at(indices, i) * row_bytes,
         static_cast<const std::byte*>(updates.data()) + i * stride * row_bytes, stride, count);
  }
}

TensorKernel prepare_scatter(KernelSetup& setup) {
  return [loop = loop_for(setup.node().type, setup.input_type(2))](std::span<const Tensor> inputs,
                                                                   std::span<Tensor> /*outputs*/) {
    object_as<VariableState>(inputs[0]).update([&](Tensor& table) { scatter(loop, inputs[1], inputs[2], table); });
  };
}

}  // namespace

void register_variable_row_kernels(KernelTable& table) {
  for (const char* op : {"ResourceScatterUpdate", "ResourceScatterAdd", "ResourceScatterSub"}) {
    table.add({.op = op, .prepare_tensors = prepare_scatter, .any_shape = true});
  }
}

}  // namespace engine::internal
