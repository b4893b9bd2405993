// Attention over heads, with caches, windows, caps and sinks.
#include "engine/io/onnx/nn/heads.h"

#include <limits>

#include "engine/control_flow.h"
#include "engine/linalg.h"
#include "engine/math.h"
#include "engine/nn.h"
#include "engine/ops/precision.h"

namespace engine::internal::onnx {
namespace {

using nn::HeadLayout;

constexpr double kHidden = -std::numeric_limits<double>::infinity();

Length rows_of(const Value& x, HeadLayout layout) { return length_of(x, layout == HeadLayout::heads_first ? 2 : 1); }
Value heads_first(const Value& x, HeadLayout layout) { return layout == HeadLayout::heads_first ? x : swap_heads(x); }
Value by_item(const Value& x) { return x.shape().rank() == 0 ? x : followed_by_ones(x, 3); }
Value both(const Value& mask, const Value& other) { return mask.has_value() ? mask && other : other; }

// The mask, less the keys outside each query's window.
Value windowed_mask(const HeadAttention& attention, int64_t right) {
  if (attention.left < 0 && right < 0) return attention.mask;
  const Value own =
      by_item(attention.first_position) + expand_dims(positions(rows_of(attention.query, attention.layout)), 1);
  const Value ahead = positions(rows_of(attention.key, attention.key_value_layout)) - own;
  Value mask = attention.mask;
  if (attention.left >= 0) mask = both(mask, ahead >= -std::min<int64_t>(attention.left, INT32_MAX));
  return right >= 0 ? both(mask, ahead <= std::min<int64_t>(right, INT32_MAX)) : mask;
}

Value with_our_op(const HeadAttention& attention) {
  nn::AttentionOptions options = {.causal = attention.is_aligned && attention.right == 0,
                                  .scale = attention.scale,
                                  .layout = attention.layout,
                                  .key_value_layout = attention.key_value_layout};
  if (attention.length.has_value()) options.length = attention.length;
  const Value mask = windowed_mask(attention, options.causal ? -1 : attention.right);
  if (attention.bias.has_value()) {
    const Value bias = cast(attention.bias, attention.query.dtype());
    options.mask = mask.has_value() ? where(mask, bias, kHidden) : bias;
  } else if (mask.has_value()) {
    options.mask = mask;
  }
  return nn::attention(attention.query, attention.key, cast(attention.value, attention.query.dtype()), options);
}

Outputs spelled_out(const HeadAttention& attention) {
  const DType dtype = attention.query.dtype(), wide = attention.needs_float64 ? float64 : compute_type(dtype);
  const Value query = cast(heads_first(attention.query, attention.layout), wide);
  const Value key = cast(heads_first(attention.key, attention.key_value_layout), wide);
  const Value value = cast(heads_first(attention.value, attention.key_value_layout), wide);
  const Lengths rows = lengths_of(query, 0, 3);
  const Length groups = length_of(key, 1), keys = length_of(key, 2);
  // The queries that share a head of keys are the rows of one product.
  const auto times = [&](const Value& x, const Value& shared, bool transposes) {
    const Value grouped = reshape(x, {rows[0], groups, rows[1] / groups * rows[2], length_of(x, 3)});
    const Value result = matmul(grouped, shared, {.transpose_b = transposes});
    return reshape(result, listed({rows, {length_of(result, 3)}}));
  };
  const Value scale = attention.scale ? scalar_like(query, *attention.scale) : rsqrt(length_of(query, 3).as(wide));
  const Value scores = times(query * scale, key, true);
  const Value capped = attention.softcap > 0 ? tanh(scores / attention.softcap) * attention.softcap : scores;
  Value mask = windowed_mask(attention, attention.right);
  if (attention.length.has_value()) mask = both(mask, positions(keys) < by_item(attention.length));
  Value masked = attention.bias.has_value() ? capped + cast(attention.bias, wide) : capped;
  if (mask.has_value()) masked = where(mask, masked, kHidden);

  Value weights;
  if (attention.sinks.has_value()) {
    const Value sinks = broadcast_to(followed_by_ones(cast(attention.sinks, wide), 2), listed({rows, {1}}));
    weights = index(nn::softmax(concat({sinks, masked}, 3)), {ellipsis, Slice{1}});
  } else {
    const Value is_blind = reduce_all(equal(masked, kHidden), 3, {.keepdims = true});
    weights = where(is_blind, 0, nn::softmax(where(is_blind, 0, masked)));
  }
  const Value stages[] = {scores, capped, masked, weights};
  return {cast(heads_first(times(weights, value, false), attention.layout), dtype),
          attention.shown ? cast(stages[static_cast<int>(*attention.shown)], dtype) : Value()};
}

}  // namespace

Value split_heads(const Value& x, int64_t heads) {
  require(heads > 0 && (x.shape()[-1] < 0 || x.shape()[-1] % heads == 0),
          "a tensor of shape {} cannot be split into {} heads", x.shape(), heads);
  const Lengths lengths = lengths_of(fitted(x, Shape::unknown(3)), 0, 3);
  return reshape(x, {lengths[0], lengths[1], heads, lengths[2] / heads});
}

Value join_heads(const Value& x) {
  const Lengths lengths = lengths_of(x, 0, 4);
  return reshape(x, {lengths[0], lengths[1], lengths[2] * lengths[3]});
}

Value swap_heads(const Value& x) { return transpose(x, {0, 2, 1, 3}); }

Outputs HeadAttention::build() const {
  if (softcap > 0 || sinks.has_value() || needs_float64 || shown) return spelled_out(*this);
  return {with_our_op(*this), Value()};
}

Outputs attend_after(HeadAttention attention, const Value& past_key, const Value& past_value, bool gives_present) {
  require(past_key.has_value() == past_value.has_value(), "the past keys and the past values must be given together");
  const Length queries = rows_of(attention.query, attention.layout);
  const Length added = rows_of(attention.key, attention.key_value_layout);
  if (past_key.has_value() || gives_present) {
    attention.key = heads_first(attention.key, attention.key_value_layout);
    attention.value = heads_first(attention.value, attention.key_value_layout);
    attention.key_value_layout = HeadLayout::heads_first;
  }
  Length past = 0;
  if (past_key.has_value()) {
    past = length_of(past_key, 2);
    attention.key = concat({past_key, attention.key}, 2);
    attention.value = concat({past_value, attention.value}, 2);
  }
  const auto with_present = [&](const Outputs& results) -> Outputs {
    return {results[0], attention.key, attention.value, results[1]};
  };
  if (attention.first_position.has_value() || (attention.left < 0 && attention.right < 0)) {
    return with_present(attention.build());
  }
  attention.first_position = past.as(int32);
  if (attention.right != 0 || attention.shown) return with_present(attention.build());

  // Our op takes the queries to be the last of the valid keys. No query sees a later key, so the valid ones can end
  // there, unless there are more queries than new keys.
  HeadAttention aligned = attention;
  aligned.is_aligned = true;
  const bool is_known = queries.is_known() && added.is_known();
  if (!is_known || queries.number() < added.number()) aligned.length = (past + smaller(queries, added)).as(int32);
  if (past.is(0) || (is_known && queries.number() <= added.number())) return with_present(aligned.build());
  const Branch usual = [&] { return aligned.build()[0]; }, masked = [&] { return attention.build()[0]; };
  return with_present({is_known ? masked() : cond(less_equal(queries, added), usual, masked), Value()});
}

}  // namespace engine::internal::onnx
