// Low-rank adaptation: training a small product beside a frozen weight. See docs/onnx.md.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/variables.h"

namespace engine::train {

/// The options of `LowRankAdapter` and `LoRA`.
struct LoRAOptions {
  int64_t rank = 8;
  /// The update is scaled by alpha / rank. By default that is 1.
  std::optional<double> alpha = {};
  /// Decides the first values of `down`.
  int64_t seed = 0;
  std::string name = "lora";
};

/// What LoRA adds to `matmul(x, weight)`, for a model that you build: `matmul(x, weight) + adapter(x)`. The weight
/// may be held in any way, such as quantized.
struct LowRankAdapter {
  /// Makes the two float32 variables. `up` starts as zeros, so the model is at first unchanged.
  LowRankAdapter(int64_t inputs, int64_t outputs, const LoRAOptions& options = {});

  /// scale * (x · down) · up, in the type of `x`, which has two or more axes.
  Value operator()(const Operand& x) const;
  /// scale * down · up, of shape [inputs, outputs]: what merging adds to the weight.
  Value delta() const;

  Variable down;  ///< [inputs, rank]
  Variable up;    ///< [rank, outputs]
  double scale;
};

/// Adapters for a graph that is already built or imported. The graph's own nodes stay as they are; `outputs()` are
/// computed by copies. No gradient or optimizer slot has the size of a weight.
class LoRA {
 public:
  /// Adapts those of `weights` that are matrices which `outputs` use only in matrix products, perhaps transposed. One
  /// that is also an embedding is left out, since merging would change that use too. Fails if none is left.
  LoRA(const std::vector<Value>& outputs, const std::vector<Variable>& weights, const LoRAOptions& options = {});

  /// The outputs with the adapters in effect.
  std::vector<Value> outputs() const { return outputs_; }
  /// The weights that got an adapter.
  std::vector<Variable> weights() const;
  /// The variables of the adapters, to initialize and to train.
  std::vector<Variable> variables() const;
  /// An operation that adds each update to its weight and clears the adapter. The original outputs then give what the
  /// adapted ones do.
  ENGINE_MUST_RUN Operation merge() const;

 private:
  struct Adapted {
    Variable weight;
    bool is_transposed;  // The weight is [outputs, inputs].
    LowRankAdapter adapter;
  };

  std::vector<Adapted> adapted_;
  std::vector<Value> outputs_;
};

}  // namespace engine::train
