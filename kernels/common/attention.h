// Where the elements of an Attention or AttentionGrad node lie.
#pragma once

#include <cstdint>

#include "engine/device/kernel.h"
#include "engine/ops/nn/transformer.h"

namespace engine::internal {

// In elements. Those of a row are adjacent.
struct HeadStrides {
  int64_t batch = 0, head = 0, row = 0;

  int64_t at(int64_t item, int64_t which_head, int64_t which_row) const {
    return item * batch + which_head * head + which_row * row;
  }
};

struct AttentionGeometry : AttentionForm {
  explicit AttentionGeometry(const NodeView& node);

  // Fails unless every length is in range, and gives the longest.
  int64_t check_lengths(const KernelCall& call) const;
  int64_t valid_keys(const KernelCall& call, int64_t item) const {
    return length_input < 0 ? keys : call.input<int32_t>(length_input)[item * length_stride];
  }
  // The keys from this one on are hidden from the query.
  int64_t end_of_keys(int64_t valid, int64_t query_index) const {
    const int64_t end = query_index + 1 + (valid > queries ? valid - queries : 0);
    return causal && end < valid ? end : valid;
  }
  // Whether a row whose exponentials have this sum gives zeros.
  bool is_zeroed(float sum) const {
    if (softmax == SoftmaxKind::nan_to_zero) return !(sum > 0);
    return sum == 0 && softmax == SoftmaxKind::safe && (mask_input >= 0 || length_input >= 0);
  }

  DType dtype;
  int64_t group;  // The heads that share a key.
  HeadStrides query, key, value, output, statistics;
  // A stride is 0 where the mask broadcasts.
  DType mask_type = DType::invalid;
  HeadStrides mask;
  int64_t mask_key_stride = 0;
  int64_t length_stride = 0;
};

}  // namespace engine::internal
