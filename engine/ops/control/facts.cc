// Joining static facts.
#include "engine/ops/control/facts.h"

#include <algorithm>

#include "engine/core/shape_math.h"

namespace engine::internal {

TensorInfo facts_of(const TensorInfo& info) {
  TensorInfo facts = info;
  facts.value = facts.partial_value = Tensor();
  facts.is_ref = false;
  return facts;
}

TensorInfo relax_facts(const TensorInfo& a, const TensorInfo& b) {
  const TensorInfo x = facts_of(a), y = facts_of(b);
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

bool same_facts(const TensorInfo& a, const TensorInfo& b) {
  return a.shape == b.shape && a.element_dtype == b.element_dtype && a.element_shape == b.element_shape &&
         a.list_size == b.list_size && a.is_blank == b.is_blank;
}

TensorInfo container_facts(DType element_dtype, const Shape& element_shape) {
  return {.dtype = DType::variant, .shape = {}, .element_dtype = element_dtype, .element_shape = element_shape};
}

TensorInfo variant_sum_facts(const std::vector<Output>& terms) {
  TensorInfo sum = terms.at(0).info();
  for (const Output& term : terms) {
    const int64_t size = std::max(sum.list_size, term.info().list_size);
    sum = relax_facts(sum, term.info());
    sum.list_size = size;
  }
  return sum;
}

TensorInfo gradient_facts(const TensorInfo& info) {
  if (info.dtype == DType::resource) return {.dtype = info.element_dtype, .shape = info.element_shape};
  TensorInfo facts = facts_of(info);
  facts.is_blank = false;
  return facts;
}

std::vector<TensorInfo> infos_of(const std::vector<Output>& outputs) {
  std::vector<TensorInfo> infos;
  for (const Output& output : outputs) infos.push_back(output.info());
  return infos;
}

}  // namespace engine::internal
