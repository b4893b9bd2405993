// The model itself: blocks of attention and a gated feed-forward network, between an embedding and a head.
#include "examples/generate_model.h"

using namespace engine;

Llama::Llama(const Config& config, Weights& weights) : config(config) {
  const int64_t width = config.width, queries = config.heads * config.head_size;
  const int64_t keys = config.key_value_heads * config.head_size;
  embedding = weights.table("model.embed_tokens.weight", config.vocabulary, width);
  head = config.ties_head ? embedding : weights.table("lm_head.weight", config.vocabulary, width);
  for (int64_t i = 0; i < config.blocks; ++i) {
    const std::string block = "model.layers." + std::to_string(i) + ".";
    blocks.push_back({.attention_norm = weights.vector(block + "input_layernorm.weight", width),
                      .mlp_norm = weights.vector(block + "post_attention_layernorm.weight", width),
                      .query = weights.projection(block + "self_attn.q_proj.weight", queries, width),
                      .key = weights.projection(block + "self_attn.k_proj.weight", keys, width),
                      .value = weights.projection(block + "self_attn.v_proj.weight", keys, width),
                      .output = weights.projection(block + "self_attn.o_proj.weight", width, queries),
                      .gate = weights.projection(block + "mlp.gate_proj.weight", config.mlp_width, width),
                      .up = weights.projection(block + "mlp.up_proj.weight", config.mlp_width, width),
                      .down = weights.projection(block + "mlp.down_proj.weight", width, config.mlp_width)});
  }
  final_norm = weights.vector("model.norm.weight", width);
}

Llama::Caches Llama::make_caches(int64_t capacity) const {
  Caches caches;
  while (caches.size() < blocks.size()) {
    caches.push_back(
        nn::KeyValueCache({.heads = config.key_value_heads, .capacity = capacity, .size = config.head_size}));
  }
  return caches;
}

Value Llama::states(const Value& ids, const Caches& caches) const {
  const Value positions = caches.empty() ? range(size(ids)) : range(size(ids)) + caches[0].length();
  const nn::RotaryAngles angles = nn::rotary_angles(positions, config.head_size, {.base = config.rotary_base});
  const nn::AttentionOptions causal = {.causal = true, .layout = nn::HeadLayout::length_first};
  const auto norm = [&](const Value& x, const Value& scale) {
    return nn::rms_norm(x, {.scale = scale, .epsilon = config.epsilon});
  };
  const auto heads = [&](const Value& x) {
    return reshape(x, {1, -1, x.shape()[1] / config.head_size, config.head_size});
  };
  const auto rotated = [&](const Value& x) {
    return nn::rotary_embedding(heads(x), angles.cos, angles.sin, {.layout = causal.layout});
  };

  Value x = embedding.rows(ids);
  for (size_t i = 0; i < blocks.size(); ++i) {
    const Scope scope = name_scope("block_" + std::to_string(i));
    const Block& block = blocks[i];
    Value y = norm(x, block.attention_norm);
    const Value query = rotated(block.query(y)), key = rotated(block.key(y)), value = heads(block.value(y));
    y = caches.empty() ? nn::attention(query, key, value, causal) : caches[i].attend(query, key, value, causal);
    x = x + block.output(reshape(y, {-1, config.heads * config.head_size}));
    y = norm(x, block.mlp_norm);
    x = x + block.down(nn::silu(block.gate(y)) * block.up(y));
  }
  return norm(x, final_norm);
}

Value Llama::loss(const Value& ids) const {
  return losses::sparse_softmax_cross_entropy(index(ids, {Slice{1}}), head(states(index(ids, {Slice{0, -1}}))));
}
