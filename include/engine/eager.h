// Eager mode, in which the same builders compute at once, and the gradient tape. See docs/graphs.md.
#pragma once

#include <memory>
#include <vector>

#include "engine/gradients.h"

namespace engine {

namespace internal {
class Recording;
}  // namespace internal

/// From now on, an operation that the calling thread builds runs at once, unless an input belongs to a graph. Like any
/// change to how a thread builds, this ends with the scope that it was made in, if there is one.
void enable_eager_execution();
/// Goes back to building graphs. What was computed eagerly keeps its data, and enters a graph as a constant.
void disable_eager_execution();
/// Whether the calling thread is in eager mode. It is not inside `Graph::as_default`.
bool executing_eagerly();

/// A copy of the data of a value that was computed in eager mode, or of what an eager variable holds now.
Tensor eval(const Value& value, std::source_location where = ENGINE_CALLER);

/// The options of `GradientTape`.
struct GradientTapeOptions {
  /// Goes on recording after `gradient`, so that it can be called again.
  bool persistent = false;
};

/// Records what its thread computes in eager mode, so that `gradient`, `gradients` and an optimizer's `minimize` can
/// differentiate it with respect to any value or variable. What it records stays in memory until the tape ends.
class GradientTape {
 public:
  explicit GradientTape(const GradientTapeOptions& options = {}, std::source_location where = ENGINE_CALLER);
  GradientTape(const GradientTape&) = delete;
  GradientTape& operator=(const GradientTape&) = delete;
  ~GradientTape();

  /// The derivative of the sum of `target` with respect to each of `sources`. This ends the tape, unless it is
  /// persistent. Only other tapes record the work, so a higher derivative takes one more tape.
  std::vector<Value> gradient(const Value& target, const Operands& sources, const GradientOptions& options = {},
                              std::source_location where = ENGINE_CALLER);

 private:
  std::unique_ptr<internal::Recording> recording_;
  bool persistent_;
};

}  // namespace engine
