// A Llama-style language model, under the names that Transformers gives to its weights.
#pragma once

#include <engine/engine.h>

#include "examples/generate_config.h"
#include "examples/generate_weights.h"

struct Llama {
  struct Block {
    engine::Value attention_norm, mlp_norm;
    Linear query, key, value, output, gate, up, down;
  };
  using Caches = std::vector<engine::nn::KeyValueCache>;

  Llama(const Config& config, Weights& weights);

  // One for each block, with room for `capacity` tokens.
  Caches make_caches(int64_t capacity) const;
  // The state after each of a vector of ids, which `head` turns into the logits of the next one. With `caches`, the
  // ids follow those of earlier runs.
  engine::Value states(const engine::Value& ids, const Caches& caches = {}) const;
  // The mean cross-entropy of each id but the first, given those before it.
  engine::Value loss(const engine::Value& ids) const;

  Config config;
  Linear embedding, head;
  std::vector<Block> blocks;
  engine::Value final_norm;
};
