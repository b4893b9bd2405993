// Joining static information.
#include "engine/ops/control/static_info.h"

#include <algorithm>

#include "engine/core/shape_math.h"

namespace engine::internal {

TensorInfo static_info_of(const TensorInfo& info) {
  TensorInfo known_info = info;
  known_info.value = known_info.partial_value = Tensor();
  known_info.is_ref = false;
  return known_info;
}

TensorInfo relax_info(const TensorInfo& a, const TensorInfo& b) {
  const TensorInfo x = static_info_of(a), y = static_info_of(b);
  TensorInfo relaxed = x.is_blank ? y : x;
  relaxed.shape = relax_shapes(x.shape, y.shape);
  if (x.list_size != y.list_size) relaxed.list_size = -1;
  // A blank container has no items that could differ from those of the other.
  if (x.is_blank == y.is_blank) {
    relaxed.element_shape = relax_shapes(x.element_shape, y.element_shape);
    if (x.element_dtype != y.element_dtype) relaxed.element_dtype = DType::invalid;
  }
  return relaxed;
}

bool same_info(const TensorInfo& a, const TensorInfo& b) {
  return a.shape == b.shape && a.element_dtype == b.element_dtype && a.element_shape == b.element_shape &&
         a.list_size == b.list_size && a.is_blank == b.is_blank;
}

TensorInfo container_info(DType element_dtype, const Shape& element_shape) {
  return {.dtype = DType::variant, .shape = {}, .element_dtype = element_dtype, .element_shape = element_shape};
}

TensorInfo variant_sum_info(const std::vector<Output>& terms) {
  TensorInfo sum = terms.at(0).info();
  for (const Output& term : terms) {
    const int64_t size = std::max(sum.list_size, term.info().list_size);
    sum = relax_info(sum, term.info());
    sum.list_size = size;
  }
  return sum;
}

TensorInfo gradient_info(const TensorInfo& info) {
  if (info.dtype == DType::resource) return {.dtype = info.element_dtype, .shape = info.element_shape};
  TensorInfo known_info = static_info_of(info);
  known_info.is_blank = false;
  return known_info;
}

std::vector<TensorInfo> infos_of(const std::vector<Output>& outputs) {
  std::vector<TensorInfo> infos;
  for (const Output& output : outputs) infos.push_back(output.info());
  return infos;
}

}  // namespace engine::internal
