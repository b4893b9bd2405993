// The operations of transformers: attention, normalization of rows, and rotary position embedding.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "engine/operand.h"

namespace engine::nn {

/// The order of the axes of a tensor that is split into heads.
enum class HeadLayout {
  heads_first,   ///< [batch, heads, length, size]
  length_first,  ///< [batch, length, heads, size], which is a reshape away from a projection.
};

/// The options of `attention`.
struct AttentionOptions {
  /// Broadcasts to [batch, heads, queries, keys]. Booleans say which keys a query sees; floats are added to the scores.
  Operand mask = {};
  /// The queries are the last of the valid keys, or the first if there are more of them, and see no later key.
  bool causal = false;
  /// How many keys are valid, as an integer or one for each item of the batch; by default all. The others and their
  /// values are never read. It is data, so a new length compiles nothing.
  Operand length = {};
  /// Multiplies the scores; 1 / sqrt(size of a key) by default.
  std::optional<double> scale = {};
  /// Of the query and the result, and by default of the key and the value.
  HeadLayout layout = HeadLayout::heads_first;
  std::optional<HeadLayout> key_value_layout = {};
  std::string name = {};
};

/// softmax(query · keyᵀ · scale + mask) · value, for each head. With n times fewer heads of keys and values, each
/// serves n consecutive heads of queries. Values may have another size than keys. A query that sees no key gives zeros.
Value attention(const Operand& query, const Operand& key, const Operand& value, const AttentionOptions& options = {});

/// The options of `layer_norm` and `rms_norm`.
struct NormOptions {
  /// These broadcast to the shape of `x`, and may be float32 where that has 16 bits.
  Operand scale = {};
  Operand offset = {};
  double epsilon = 1e-5;
  /// The first of the axes that are normalized together.
  int64_t axis = -1;
  std::string name = {};
};

/// (x - mean) / sqrt(variance + epsilon) * scale + offset, for each row. Statistics have at least 32 bits.
Value layer_norm(const Operand& x, const NormOptions& options = {});
/// x / sqrt(mean(x²) + epsilon) * scale + offset, in the same way.
Value rms_norm(const Operand& x, const NormOptions& options = {});

/// The options of `rotary_angles`.
struct RotaryAnglesOptions {
  double base = 10000;
  DType dtype = float32;
  std::string name = {};
};

/// What `rotary_angles` gives.
struct RotaryAngles {
  Value cos;
  Value sin;
};

/// The angles position * base^(-2i / width), for each i below width / 2, along a new last axis of `positions`.
RotaryAngles rotary_angles(const Operand& positions, int64_t width, const RotaryAnglesOptions& options = {});

/// The options of `rotary_embedding`.
struct RotaryOptions {
  /// Pairs element 2i with 2i + 1, as GPT-J does, and not i with i + width / 2, as Llama does.
  bool interleaved = false;
  HeadLayout layout = HeadLayout::heads_first;
  std::string name = {};
};

/// Rotates pairs among the first `width` elements of each head, and keeps any others. `cos` and `sin` have the shape
/// [length, width / 2] or [batch, length, width / 2], and may be float32 where `x` has 16 bits.
Value rotary_embedding(const Operand& x, const Operand& cos, const Operand& sin, const RotaryOptions& options = {});

}  // namespace engine::nn
