// What ONNX's attention and ONNX Runtime's fused forms of it share.
#pragma once

#include <optional>

#include "engine/attention.h"
#include "engine/io/onnx/nn/length.h"

namespace engine::internal::onnx {

// [batch, length, heads * size] as [batch, length, heads, size], and back.
Value split_heads(const Value& x, int64_t heads);
Value join_heads(const Value& x);
// From either HeadLayout to the other.
Value swap_heads(const Value& x);

// Attention with all that ONNX can ask of it. It is our op where that will do, and spelled out otherwise.
struct HeadAttention {
  // The scores as they are multiplied, capped, masked and normalized.
  enum class Stage { product, capped, masked, softmax };

  // The result, in the query's layout, and the scores of `shown` as [batch, heads, queries, keys].
  Outputs build() const;

  Value query = {}, key = {}, value = {};
  nn::HeadLayout layout = nn::HeadLayout::length_first;
  nn::HeadLayout key_value_layout = nn::HeadLayout::length_first;
  std::optional<double> scale = {};
  float softcap = 0;
  // Booleans and floats, which broadcast to the scores.
  Value mask = {}, bias = {};
  // How many keys are valid, as an int32 scalar or one for each item of the batch.
  Value length = {};
  // The key that stands where the first query does, in the same form, and how many keys before and after its own a
  // query sees. -1 is all.
  Value first_position = {};
  int64_t left = -1, right = -1;
  // Whether `first_position` is where nn::attention takes it to be.
  bool is_aligned = false;
  // For each head, a score that takes a share of the softmax and has no value.
  Value sinks = {};
  bool needs_float64 = false;
  std::optional<Stage> shown = {};
};

// Joins `past_key` and `past_value`, which may be empty, to the front of the keys and values, and places the queries
// behind them. Gives the result, the joined keys and values if `gives_present`, and the scores.
Outputs attend_after(HeadAttention attention, const Value& past_key, const Value& past_value, bool gives_present);

}  // namespace engine::internal::onnx
