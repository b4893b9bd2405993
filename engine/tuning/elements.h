// Looking at and picking from tensors on the host, in little memory beside them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "engine/tensor.h"

namespace engine::internal::tuning {

using Rows = std::span<const int64_t>;

// Those slices along the first axis.
Tensor take_rows(const Tensor& tensor, Rows rows);

bool is_all_finite(const Tensor& tensor);

// The first number that `dtype` cannot hold. A float may round to a narrower float, but not overflow.
std::optional<double> first_misfit(const Tensor& tensor, DType dtype);

// Continues a checksum over the type, shape and elements. It is the same in every process.
uint32_t extend_checksum(uint32_t checksum, const Tensor& tensor);

}  // namespace engine::internal::tuning
