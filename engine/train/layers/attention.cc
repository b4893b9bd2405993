// Multi-head attention.
#include <cmath>
#include <utility>

#include "engine/array.h"
#include "engine/graph/build.h"
#include "engine/layers.h"
#include "engine/linalg.h"
#include "engine/math.h"
#include "engine/ops/precision.h"
#include "engine/train/layers/support.h"

namespace engine::layers {

using namespace internal;

namespace {

// Whether each query may see each place in the memory, ready to broadcast over the heads; empty if all may.
Value visibility(const Value& query, const Value& memory, const Operand& mask, bool causal) {
  Value visible;
  if (mask.has_value()) {
    const Value given = convert_to_tensor(mask, boolean);
    require(given.shape().rank() == 3, "the mask must have the shape [batch, query time, memory time], not {}",
            given.shape());
    visible = expand_dims(given, 1);
  }
  if (!causal) return visible;
  const auto positions = [](const Value& sequences) {
    return range(dimension(sequences, 1), {}, {}, {.dtype = int32});
  };
  // Fewer queries are the last of the sequence, as when it is decoded one token at a time.
  const Value first = maximum(cast(dimension(memory, 1), int32) - cast(dimension(query, 1), int32), 0);
  const Value is_not_later = greater_equal(expand_dims(positions(query) + first, 1), positions(memory));
  return visible.has_value() ? logical_and(visible, is_not_later) : is_not_later;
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

Value MultiHeadAttention::attention(const Value& query, const Value& memory, const Operand& mask, Mode mode) const {
  const int64_t width = heads_ * head_size_;
  const auto project = [&](const std::string& role, const Value& input, int64_t size) {
    const int64_t features = feature_count(input, 3, "[batch, time, features]");
    const Variable kernel = weight(role + "/kernel", {features, size}, input.dtype(), glorot_uniform_initializer());
    return affine(input, kernel, weight(role + "/bias", {size}, input.dtype(), zeros_initializer()));
  };
  // Of shape [batch, heads, time, head_size], and widened, since scores overflow float16 long before their factors do.
  const auto heads_of = [&](const Value& joined) {
    return transpose(reshape(widened(joined), {dimension(joined, 0), dimension(joined, 1), heads_, head_size_}),
                     {0, 2, 1, 3});
  };
  // Scaled before the heads are parted, where it fuses with the bias.
  const Value queries = heads_of(project("query", query, width) * (1 / std::sqrt(static_cast<double>(head_size_))));
  const Value keys = heads_of(project("key", memory, width));
  const Value values = heads_of(project("value", memory, width));

  Value scores = matmul(queries, keys, {.transpose_b = true});
  const Value visible = visibility(query, memory, mask, options_.causal);
  // Not minus infinity, which would make NaN of a query that sees nothing.
  if (visible.has_value()) scores = where(visible, scores, -1e30);
  Value shares = nn::softmax(scores);
  // Such a query gets nothing, rather than the mean of what it must not see.
  if (mask.has_value()) shares = where(visible, shares, 0);
  if (options_.dropout > 0 && mode == Mode::training) shares = nn::dropout(shares, options_.dropout);

  const Value mixed = transpose(cast(matmul(shares, values), query.dtype()), {0, 2, 1, 3});
  return project("output", reshape(mixed, {dimension(query, 0), dimension(query, 1), width}), query.shape()[2]);
}

}  // namespace engine::layers
