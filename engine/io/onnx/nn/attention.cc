// ONNX's ops of transformers: attention, linear attention and rotary embedding.
#include <limits>

#include "engine/control_flow.h"
#include "engine/io/onnx/nn/families.h"
#include "engine/io/onnx/nn/heads.h"
#include "engine/math.h"
#include "engine/ops/precision.h"

namespace engine::internal::onnx {
namespace {

using nn::HeadLayout;

// A mask that is shorter than the keys hides the rest of them.
Value padded_mask(const NodeContext& node, const Length& keys) {
  const int rank = node.rank(3);
  const Value given = node.input(3);
  Value mask = given.dtype() == boolean ? given : cast(given, node.input(0).dtype());
  if (rank == 0 || node.opset() < 24) return mask;
  const Length missing = keys - length_of(mask, rank - 1);
  if (missing.is(0)) return mask;
  std::vector<Operand> amounts(rank, Operand{0, 0});
  amounts.back() = {0, missing};
  if (mask.dtype() == boolean) return pad(mask, amounts);
  return pad(mask, amounts, {.constant_values = -std::numeric_limits<double>::infinity()});
}

Outputs attention(NodeContext& node) {
  const bool is_joined = node.rank(0) == 3;
  const auto heads = [&](int input, std::string_view count) {
    if (is_joined) return split_heads(node.input(input), node.integer(count));
    return fitted(node.input(input), {-1, node.integer(count, -1), -1, -1});
  };
  const HeadLayout layout = is_joined ? HeadLayout::length_first : HeadLayout::heads_first;
  HeadAttention parts = {heads(0, "q_num_heads"), heads(1, "kv_num_heads"), heads(2, "kv_num_heads"), layout, layout};
  if (node.has_attr("scale")) parts.scale = node.real("scale");
  parts.softcap = node.real("softcap", 0.0F);
  parts.needs_float64 = node.dtype("softmax_precision", float32) == float64;
  parts.left = node.integer("left_window_size", -1);
  parts.right = node.integer("right_window_size", -1);
  require(parts.left >= -1 && parts.right >= -1, "a window's size cannot be below -1");
  if (node.flag("is_causal")) parts.right = 0;
  const int64_t stage = node.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage > 3) node.refuse("qk_matmul_output_mode = {}", stage);
  if (node.wants_output(3)) parts.shown = static_cast<HeadAttention::Stage>(stage);

  const int row_axis = is_joined ? 1 : 2;
  if (node.has_input(3)) {
    const Length past = node.has_input(4) ? length_of(node.input(4), 2) : 0;
    const Value mask = padded_mask(node, past + length_of(parts.key, row_axis));
    (mask.dtype() == boolean ? parts.mask : parts.bias) = mask;
  }
  if (node.has_input(6)) {
    require(!node.has_input(4), "nonpad_kv_seqlen cannot be combined with past_key");
    const Length queries = length_of(parts.query, row_axis);
    parts.length = cast(fitted(node.input(6), {-1}), int32);
    parts.first_position = parts.length - queries;
    // With more of them, the first may stand before every key.
    parts.is_aligned = queries.is(1);
  }
  Outputs outputs =
      attend_after(parts, node.optional_input(4), node.optional_input(5), node.wants_output(1) || node.wants_output(2));
  if (is_joined) outputs[0] = join_heads(outputs[0]);
  return outputs;
}

// A scan over the tokens, whose state is [batch, heads, key size, value size].
Outputs linear_attention(NodeContext& node) {
  const std::string rule = node.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const bool decays = rule.starts_with("gated"), corrects = rule.ends_with("delta");
  const int64_t query_heads = node.integer("q_num_heads"), key_heads = node.integer("kv_num_heads");
  const int64_t heads = node.integer("v_num_heads", 0) == 0 ? key_heads : node.integer("v_num_heads");
  const int64_t output_heads = std::max(query_heads, heads);
  // It is a hint, which changes no result.
  node.integer("chunk_size", 0);
  // [tokens, batch, heads, size]
  const auto by_token = [&](int input, int64_t count) {
    return transpose(split_heads(widened(node.input(input)), count), {1, 0, 2, 3});
  };
  const auto repeated = [](const Value& x, int axis, int64_t from, int64_t to) {
    require(to % from == 0, "{} heads cannot be shared among {}", from, to);
    return from == to ? x : gather(x, floordiv(positions(to), to / from), {.axis = axis});
  };
  const Value query = by_token(0, query_heads), key = by_token(1, key_heads), value = by_token(2, heads);
  const auto column = [](const Value& x) { return expand_dims(x, -1); };
  Values sequences = {column(repeated(key, 2, key_heads, heads)), expand_dims(value, 3)};
  if (decays) sequences.push_back(exp(column(by_token(4, heads))));
  if (corrects) sequences.push_back(column(column(transpose(widened(node.input(5)), {1, 0, 2}))));
  const Value first = node.has_input(3)
                          ? fitted(widened(node.input(3)), {key.shape()[1], heads, key.shape()[3], value.shape()[3]})
                          : zeros({length_of(key, 1), heads, length_of(key, 3), length_of(value, 3)}, key.dtype());
  const auto step = [&](const Values& states, const Values& rows) {
    const Value state = decays ? states[0] * rows[2] : states[0];
    const Value news =
        corrects ? rows.back() * (rows[1] - reduce_sum(state * rows[0], 2, {.keepdims = true})) : rows[1];
    return Values{fitted(state + rows[0] * news, first.shape())};
  };
  const Value states = scan(step, sequences, {first})[0];
  const float stated = node.real("scale", 0.0F);
  const Value scale = stated != 0 ? scalar_like(query, stated) : rsqrt(length_of(query, 3).as(query.dtype()));
  const Value read = reduce_sum(
      column(repeated(query * scale, 2, query_heads, output_heads)) * repeated(states, 2, heads, output_heads), 3);
  const DType state_type = node.input(node.has_input(3) ? 3 : 0).dtype();
  const Value last = index(concat({expand_dims(first, 0), index(states, {Slice{-1}})}, 0), {-1});
  return {cast(join_heads(transpose(read, {1, 0, 2, 3})), node.input(0).dtype()), cast(last, state_type),
          node.wants_output(2) ? cast(transpose(states, {1, 0, 2, 3, 4}), state_type) : Value()};
}

Outputs rotary_embedding(NodeContext& node) {
  const bool is_joined = node.rank(0) == 3;
  const Value x = is_joined ? split_heads(node.input(0), node.integer("num_heads")) : node.input(0);
  // Four axes tell it themselves.
  node.integer("num_heads", 0);
  const int64_t stated = node.integer("rotary_embedding_dim", 0), width = stated > 0 ? stated : x.shape()[3];
  const auto angles = [&](int input) {
    node.not_trainable(input);
    const Value table = node.has_input(3) ? gather(node.input(input), node.input(3)) : node.input(input);
    return fitted(table, {-1, -1, width < 0 ? -1 : width / 2});
  };
  const Value y =
      nn::rotary_embedding(x, angles(1), angles(2),
                           {node.flag("interleaved"), is_joined ? HeadLayout::length_first : HeadLayout::heads_first});
  return is_joined ? join_heads(y) : y;
}

}  // namespace

void register_attention_converters(ConverterTable& table) {
  table.add("Attention", attention);
  table.add("LinearAttention", linear_attention);
  table.add("RotaryEmbedding", rotary_embedding);
}

}  // namespace engine::internal::onnx
