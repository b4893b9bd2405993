// What is known before a run about values that pass through branches, loops and containers.
#pragma once

#include <vector>

#include "engine/graph/node.h"

namespace engine::internal {

// `info` without the data, and not a reference.
TensorInfo static_info_of(const TensorInfo& info);

// The most that is known of a value that is one or the other.
TensorInfo relax_info(const TensorInfo& a, const TensorInfo& b);
bool same_info(const TensorInfo& a, const TensorInfo& b);

// A scalar variant that holds items like these.
TensorInfo container_info(DType element_dtype, const Shape& element_shape);

// What is known of a sum of lists or of optional values.
TensorInfo variant_sum_info(const std::vector<Output>& terms);

// What is known of the gradient of such a value.
TensorInfo gradient_info(const TensorInfo& info);

std::vector<TensorInfo> infos_of(const std::vector<Output>& outputs);

}  // namespace engine::internal
