// L-BFGS, for smooth losses that are computed on all the data at once. See docs/graphs.md.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "engine/session.h"
#include "engine/variables.h"

namespace engine {

/// The options of `minimize_lbfgs`.
struct LbfgsOptions {
  int64_t max_iterations = 500;
  /// How many of the latest steps estimate the curvature. Each takes 16 bytes for a parameter.
  int64_t history = 10;
  /// It has converged when no element of the gradient is larger than this,
  double gradient_tolerance = 1e-6;
  /// or when a step changes the loss by no more than this part of it. The rounding of the loss's type is a floor.
  double loss_tolerance = 1e-12;
  /// Called after each iteration, while the variables hold its result.
  std::function<void(int64_t iteration, double loss)> on_iteration = {};
};

/// Why `minimize_lbfgs` stopped.
enum class LbfgsStop {
  small_gradient,
  small_change,
  max_iterations,
  line_search_failed,  ///< No step lowered the loss: it is not smooth, or is random, or its gradient is wrong.
};

/// What `minimize_lbfgs` reached.
struct LbfgsResult {
  bool converged = false;
  LbfgsStop stop = LbfgsStop::max_iterations;
  double loss = 0;
  /// The largest magnitude in the gradient.
  double gradient_norm = 0;
  int64_t iterations = 0;
  /// How often the loss and its gradient were computed.
  int64_t evaluations = 0;
};

/// Moves `variables` to a local minimum of the scalar `loss`, with a line search for the strong Wolfe conditions. Each
/// call adds the gradient's nodes to the graph. If a run fails, the variables are left at the last iteration's result.
LbfgsResult minimize_lbfgs(const Session& session, const Value& loss, const std::vector<Variable>& variables,
                           const std::vector<Feed>& feeds = {}, const LbfgsOptions& options = {});
/// The same in eager mode, where `loss` computes the loss from what the variables hold.
LbfgsResult minimize_lbfgs(const std::function<Value()>& loss, const std::vector<Variable>& variables,
                           const LbfgsOptions& options = {});

}  // namespace engine
