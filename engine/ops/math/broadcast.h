// Undoing a broadcast, for gradient rules.
#pragma once

#include "engine/graph.h"

namespace engine::internal {

// Sums `grad` over the axes along which `like` was broadcast to the shape of `grad`, giving the shape of `like`.
// It builds nothing, or a single sum, where the static shapes settle those axes.
Value unbroadcast(const Value& grad, const Value& like);

// The same, when `like` was broadcast against `other` alone. Where `other` has length 1, nothing needs summing, even if
// the length of `like` is unknown.
Value unbroadcast(const Value& grad, const Value& like, const Value& other);

}  // namespace engine::internal
