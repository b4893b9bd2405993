// The coarse ops of transformers, as rules and importers build them and as kernels read them. All have 16-bit forms,
// which compute in float32. An optional input is a list of no or one tensor.
#pragma once

#include <functional>
#include <string_view>

#include "engine/attention.h"
#include "engine/graph/op_def.h"

namespace engine::internal {

// Attention<T: float, M: float|bool>(query: T, key: T, value: T, mask: masks*M, length: lengths*int32)
//     -> (output: T, statistics: T)
//
//   query [batch, heads, queries, size]    key [batch, key heads, keys, size]    value [batch, key heads, keys, size']
//   output [batch, heads, queries, size']  each with axes 1 and 2 swapped if its layout is length_first
//
// All have rank 4, and the batch does not broadcast. Head h reads key head h / (heads / key heads). The scores are
// query · keyᵀ * scale. The mask broadcasts to [batch, heads, queries, keys]: one of type T is added as it is, so a row
// of float32's lowest gives the mean of the values, as it does when spelled out; false makes a score -inf. `length`, of
// shape [] or [batch], is in [0, keys]; later keys and values count as absent. With `causal`, query i sees the keys up
// to i + max(length - queries, 0). Whether a value that causality hides can spread its NaN is left open.
//
// `statistics`, [batch, heads, queries, 2], holds each row's log-sum-exp in two terms, the largest score and
// 1 / sum(exp(score - largest)): as one number, beside a mask of -1e9, it would lose the sum. A zeroed row has zeros.
//
// AttentionGrad(the same inputs, output: T, statistics: T, grad: T) -> (query_grad: T, key_grad: T, value_grad: T)

// The attribute "softmax": what becomes of a row whose softmax is NaN.
enum class SoftmaxKind {
  safe,         // Where a mask or a length is given, a row of -inf has weights of zero. Other NaNs stay.
  plain,        // Softmax(scores), NaN for a row of -inf.
  nan_to_zero,  // Where(IsNaN(Softmax(scores)), 0, Softmax(scores)), as PyTorch exports it.
};

// The attributes, under these names. A layout is "BHLD" or "BLHD".
struct AttentionAttrs {
  float scale = 1;
  bool causal = false;
  SoftmaxKind softmax = SoftmaxKind::safe;
  nn::HeadLayout query_layout = nn::HeadLayout::heads_first;
  nn::HeadLayout key_layout = nn::HeadLayout::heads_first;
  nn::HeadLayout value_layout = nn::HeadLayout::heads_first;
  nn::HeadLayout output_layout = nn::HeadLayout::heads_first;
};

AttentionAttrs attention_attrs(const NodeView& node);
Attrs to_attrs(const AttentionAttrs& attrs, bool has_mask, bool has_length);

// `mask` and `length` may be empty.
struct AttentionInputs {
  Value query, key, value, mask = {}, length = {};
};

Value make_attention(const AttentionInputs& inputs, const AttentionAttrs& attrs, std::string_view name = {});

// The composite, with a step between the softmax and the second product, such as dropout. It takes no 16-bit floats.
Value spell_out_attention(const AttentionInputs& inputs, const AttentionAttrs& attrs,
                          const std::function<Value(const Value&)>& change_weights);

// A checked node of either op. Sizes are -1 where they are unknown, and so is the index of an input that is absent.
struct AttentionForm : AttentionAttrs {
  int64_t batch = 0, heads = 0, key_heads = 0, queries = 0, keys = 0, size = 0, value_size = 0;
  int mask_input = -1, length_input = -1;
};

AttentionForm attention_form(const NodeView& node);

// LayerNorm<T: float>(x: T, scale: scales*T, offset: offsets*T) -> (y: T), with the attribute "epsilon"; and RMSNorm
//
//   LayerNorm: c = x - mean(x);  y = c * rsqrt(mean(c²) + epsilon) * scale + offset     RMSNorm: the same with c = x
//
// Means are over the last axis, and the scale and offset are vectors of its length. nn::layer_norm and nn::rms_norm
// make this one node when their operands are such.
//
// LayerNormGrad<T>(x: T, grad: T, scale: scales*T) -> (x_grad: T, scale_grad: T, offset_grad: T); and RMSNormGrad
Attrs norm_attrs(float epsilon, bool has_scale, bool has_offset);

// RotaryEmbedding<T: float>(x: T, cos: T, sin: T) -> (y: T), with the attributes "interleaved" and "per_element"
//
// A pair (a, b) becomes (a * cos - b * sin, b * cos + a * sin). `cos` and `sin` have one shape, whose leading axes
// broadcast to those of x, so any layout will do. Their last axis has an entry for each pair, or with `per_element` for
// each element: that is x * cos + rotate_half(x) * sin for any tables. Elements past the last pair are copied.

}  // namespace engine::internal
