// Choosing a language model's next token from its logits.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "engine/operand.h"

namespace engine::nn {

/// The options of `sample`, which apply in this order. A class that ties with one that is kept is kept too.
struct SampleOptions {
  /// Divides the logits. 0 always takes the largest, the first of equals.
  double temperature = 1;
  /// Keeps only so many of the likeliest classes. 0 keeps all.
  int64_t top_k = 0;
  /// Of those, keeps the fewest likeliest ones that have this share of their probability, in (0, 1].
  double top_p = 1;
  /// As for `multinomial`.
  std::optional<int64_t> seed = {};
  std::string name = {};
};

/// Draws a class for each row of `logits`, [..., classes], as int64 [...]. A logit of NaN or -inf is never drawn; a row
/// with no other fails the run, unless the temperature is 0.
Value sample(const Operand& logits, const SampleOptions& options = {});

}  // namespace engine::nn
