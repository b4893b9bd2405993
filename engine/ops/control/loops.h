// The While op.
#pragma once

#include <string_view>
#include <vector>

#include "engine/ops/control/body.h"

namespace engine::internal {

// On a successor: which loop variable counts the iterations. Each one after it is a list with an item for each
// iteration.
inline constexpr std::string_view kIterationCounter = "_turn_counter";

// Whether the body hands loop variable `index` on unchanged, as it does what it captured.
bool is_loop_invariant(const Function& body, size_t index);

// What holds for each loop variable on every iteration.
std::vector<TensorInfo> loop_info(const Function& body, const std::vector<Output>& inputs);

// What a body may assume of a variable that starts as `initial` and keeps the shape `invariant`.
TensorInfo loop_variable_info(const Value& initial, const Shape& invariant);

// `next`, which a body made of `previous`, checked for its types and, now or in the run, for `shapes`.
Values conform_loop_variables(Values next, const Values& previous, const std::vector<Shape>& shapes);

// Adds a loop. `body` has an argument and a result for each of `initial`, and `condition` the first of those arguments.
// The outputs after these are the captured values.
Operation add_loop(const Values& initial, Body& condition, Body& body, std::string_view name);

// The attributes of such a loop, whose last variables are `captures`.
Attrs loop_attrs(Body& condition, Body& body, const std::vector<Output>& captures);

Values loop_gradient(const GradientContext& context);

}  // namespace engine::internal
