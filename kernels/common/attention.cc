// The strides of attention's operands, and the check of its lengths.
#include "kernels/common/attention.h"

#include <algorithm>

namespace engine::internal {
namespace {

HeadStrides strides_for(nn::HeadLayout layout, int64_t heads, int64_t rows, int64_t size) {
  const int64_t batch = heads * rows * size;
  return layout == nn::HeadLayout::heads_first ? HeadStrides{batch, rows * size, size}
                                               : HeadStrides{batch, size, heads * size};
}

}  // namespace

AttentionGeometry::AttentionGeometry(const NodeView& node)
    : AttentionForm(attention_form(node)),
      dtype(node.input_type(0)),
      group(heads / std::max<int64_t>(key_heads, 1)),
      query(strides_for(query_layout, heads, queries, size)),
      key(strides_for(key_layout, key_heads, keys, size)),
      value(strides_for(value_layout, key_heads, keys, value_size)),
      output(strides_for(output_layout, heads, queries, value_size)),
      statistics(strides_for(nn::HeadLayout::heads_first, heads, queries, 2)) {
  if (length_input >= 0) length_stride = node.input_shape(length_input).rank();
  if (mask_input < 0) return;
  mask_type = node.input_type(mask_input);
  const Shape& shape = node.input_shape(mask_input);
  int64_t* const strides[] = {&mask_key_stride, &mask.row, &mask.head, &mask.batch};
  int64_t stride = 1;
  for (int i = 0; i < shape.rank(); ++i) {
    if (shape[-1 - i] != 1) *strides[i] = stride;
    stride *= shape[-1 - i];
  }
}

int64_t AttentionGeometry::check_lengths(const KernelCall& call) const {
  int64_t longest = 0;
  for (int64_t item = 0; item < batch; ++item) {
    const int64_t length = valid_keys(call, item);
    require(length >= 0 && length <= keys, "the length must be between 0 and the number of keys, but is {} of {}",
            length, keys);
    longest = std::max(longest, length);
  }
  return longest;
}

}  // namespace engine::internal
