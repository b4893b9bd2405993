// Random tensors. Each run draws fresh numbers; with a seed, every session draws the same ones as TensorFlow does.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "engine/operand.h"

namespace engine {

/// Seeds the random ops that are built in the default graph from now on, each with a stream of its own.
void set_random_seed(int64_t seed);

/// The options of `random_uniform` and `stateless_random_uniform`.
struct RandomUniformOptions {
  /// 0 by default.
  Operand minval = {};
  /// Never reached. It is 1 by default for floats, and must be given for integers.
  Operand maxval = {};
  /// A floating-point type, int32 or int64.
  DType dtype = float32;
  /// The op's own seed, which is combined with the graph's. With neither, each session draws different numbers.
  std::optional<int64_t> seed = {};
  std::string name = {};
};

/// Numbers that are uniform in [minval, maxval).
Value random_uniform(const Operand& shape, const RandomUniformOptions& options = {});

/// The options of the normal distributions, truncated or not.
struct RandomNormalOptions {
  /// 0 and 1 by default.
  Operand mean = {};
  Operand stddev = {};
  DType dtype = float32;
  std::optional<int64_t> seed = {};
  std::string name = {};
};

/// Normally distributed numbers.
Value random_normal(const Operand& shape, const RandomNormalOptions& options = {});
/// The same, but those more than two standard deviations from the mean are drawn again.
Value truncated_normal(const Operand& shape, const RandomNormalOptions& options = {});

/// The options of `random_shuffle`.
struct RandomShuffleOptions {
  std::optional<int64_t> seed = {};
  std::string name = {};
};

/// `value` with its first axis in a random order.
Value random_shuffle(const Operand& value, const RandomShuffleOptions& options = {});

/// The options of `multinomial`.
struct MultinomialOptions {
  /// int32 or int64.
  DType dtype = int64;
  std::optional<int64_t> seed = {};
  std::string name = {};
};

/// For each row of `logits`, which are unnormalized log probabilities, `num_samples` class indices.
Value multinomial(const Operand& logits, const Operand& num_samples, const MultinomialOptions& options = {});

/// These keep no state: the numbers depend only on `seed`, which is two integers. `options.seed` must be left out.
Value stateless_random_uniform(const Operand& shape, const Operand& seed, const RandomUniformOptions& options = {});
Value stateless_random_normal(const Operand& shape, const Operand& seed, const RandomNormalOptions& options = {});
Value stateless_truncated_normal(const Operand& shape, const Operand& seed, const RandomNormalOptions& options = {});

}  // namespace engine
