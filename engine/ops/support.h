// What every family of ops includes: the registry, the builder, and the commonest rules.
#pragma once

#include "engine/core/shape_math.h"
#include "engine/graph/build.h"
#include "engine/graph/registry.h"
#include "engine/inputs.h"

namespace engine::internal {

// Shape rules.
void same_shape(ShapeContext& context);       // Output 0 is like input 0.
void broadcast_shape(ShapeContext& context);  // Output 0 is all the inputs broadcast together.
void scalar_shape(ShapeContext& context);     // Every output, if there is any, is a scalar.

// Passes the gradient of output 0 to input 0.
Values identity_gradient(const GradientContext& context);

// Gives `def`, whose lowering must work on unknown shapes, the gradient of what it lowers to.
OpDef differentiate_by_lowering(OpDef def);

// A scalar constant of the type of `like`.
Value scalar_like(const Value& like, double number);

}  // namespace engine::internal
