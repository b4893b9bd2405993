// The element-wise activation functions of neural networks. `sigmoid` and `tanh` are in engine/math.h.
#pragma once

#include <string>
#include <string_view>

#include "engine/operand.h"

namespace engine::nn {

/// max(x, 0), and the same capped at 6.
Value relu(const Operand& x, std::string_view name = {});
Value relu6(const Operand& x, std::string_view name = {});
/// x where it is positive, and alpha * x elsewhere.
Value leaky_relu(const Operand& x, float alpha = 0.2f, std::string_view name = {});
/// x where it is positive, and exp(x) - 1 elsewhere.
Value elu(const Operand& x, std::string_view name = {});
/// `elu`, scaled so that it keeps a mean of 0 and a variance of 1.
Value selu(const Operand& x, std::string_view name = {});
/// log(1 + exp(x)).
Value softplus(const Operand& x, std::string_view name = {});
/// x / (1 + |x|).
Value softsign(const Operand& x, std::string_view name = {});
/// x * sigmoid(x), also known as swish.
Value silu(const Operand& x, std::string_view name = {});

/// The options of `gelu`.
struct GeluOptions {
  /// Uses the cheaper formula with tanh.
  bool approximate = false;
  std::string name = {};
};

/// x times the probability that a standard normal number is below x.
Value gelu(const Operand& x, const GeluOptions& options = {});

}  // namespace engine::nn
