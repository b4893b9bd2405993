// Multi-head attention.
#include <cmath>
#include <utility>

#include "engine/array.h"
#include "engine/graph/build.h"
#include "engine/layers.h"
#include "engine/math.h"
#include "engine/ops/nn/transformer.h"
#include "engine/ops/precision.h"
#include "engine/train/layers/support.h"

namespace engine::layers {

using namespace internal;

namespace {

// Ready to broadcast over the heads; empty if there is none.
Value mask_for_heads(const Operand& mask) {
  if (!mask.has_value()) return {};
  const Value given = convert_to_tensor(mask, boolean);
  require(given.shape().rank() == 3, "the mask must have the shape [batch, query time, memory time], not {}",
          given.shape());
  return expand_dims(given, 1);
}

}  // namespace

MultiHeadAttention::MultiHeadAttention(int64_t heads, int64_t head_size, AttentionOptions options)
    : Layer("attention", options.name),
      heads_(positive(heads, "heads")),
      head_size_(positive(head_size, "head_size")),
      options_(std::move(options)) {
  fraction(options_.dropout, "the dropout rate");
}

Value MultiHeadAttention::call(const Value& input, Mode mode) const { return attention(input, input, {}, mode); }

Value MultiHeadAttention::attend(const Operand& query, const Operand& memory, const Operand& mask, Mode mode) const {
  const std::vector<Value> sequences = convert_together({query, memory});
  return in_mode(sequences[0], mode,
                 [&](Mode in_force) { return attention(sequences[0], sequences[1], mask, in_force); });
}

nn::KeyValueCache MultiHeadAttention::make_cache(int64_t batch, int64_t capacity, DType dtype,
                                                 std::source_location where) const {
  return nn::KeyValueCache({.batch = batch, .heads = heads_, .capacity = capacity, .size = head_size_, .dtype = dtype},
                           where);
}

Value MultiHeadAttention::decode(const Operand& input, const nn::KeyValueCache& cache, const Operand& mask) const {
  const Value next = convert_to_tensor(input);
  return in_mode(next, Mode::inference, [&](Mode mode) { return attention(next, next, mask, mode, &cache); });
}

Value MultiHeadAttention::attention(const Value& query, const Value& memory, const Operand& mask, Mode mode,
                                    const nn::KeyValueCache* cache) const {
  const int64_t width = heads_ * head_size_;
  const auto project = [&](const std::string& role, const Value& input, int64_t size) {
    const int64_t features = feature_count(input, 3, "[batch, time, features]");
    const Variable kernel = weight(role + "/kernel", {features, size}, input.dtype(), glorot_uniform_initializer());
    return affine(input, kernel, weight(role + "/bias", {size}, input.dtype(), zeros_initializer()));
  };
  const auto heads_of = [&](const std::string& role, const Value& input) {
    return reshape(project(role, input, width), {dimension(input, 0), dimension(input, 1), heads_, head_size_});
  };
  const Value queries = heads_of("query", query);
  Value keys = heads_of("key", memory), values = heads_of("value", memory);
  const Value visible = mask_for_heads(mask);
  if (!query.same_as(memory) && memory.shape()[0] <= 1) {
    // The op's batch does not broadcast, and one memory may serve a whole batch of queries.
    const std::vector<Operand> sizes = {dimension(query, 0), dimension(memory, 1), heads_, head_size_};
    keys = broadcast_to(keys, sizes);
    values = broadcast_to(values, sizes);
  }

  constexpr nn::HeadLayout kLayout = nn::HeadLayout::length_first;
  const nn::AttentionOptions options = {
      .mask = visible.has_value() ? Operand(visible) : Operand(), .causal = options_.causal, .layout = kLayout};
  Value mixed;
  if (options_.dropout > 0 && mode == Mode::training) {
    // Widened, since scores overflow float16 long before their factors do.
    const Value scaled = widened(queries) * (1 / std::sqrt(static_cast<double>(head_size_)));
    mixed = spell_out_attention({scaled, widened(keys), widened(values), visible},
                                {1, options_.causal, SoftmaxKind::safe, kLayout, kLayout, kLayout, kLayout},
                                [&](const Value& weights) { return nn::dropout(weights, options_.dropout); });
  } else {
    mixed = cache != nullptr ? cache->attend(queries, keys, values, options)
                             : nn::attention(queries, keys, values, options);
  }
  const Value joined = reshape(cast(mixed, query.dtype()), {dimension(query, 0), dimension(query, 1), width});
  return project("output", joined, query.shape()[2]);
}

}  // namespace engine::layers
