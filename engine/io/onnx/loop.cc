// Builds a While whose states have the shapes that they turn out to keep.
#include "engine/io/onnx/loop.h"

#include "engine/core/shape_math.h"
#include "engine/io/onnx/families.h"
#include "engine/ops/control/lists.h"
#include "engine/ops/control/loops.h"
#include "engine/ops/control/static_info.h"

namespace engine::internal::onnx {
namespace {

const TensorInfo kCounter = {.dtype = int64, .shape = {}}, kFlag = {.dtype = boolean, .shape = {}};

// Widens `invariants` to what the step made of the states. True if they held.
bool relax(std::vector<TensorInfo>& invariants, const Values& next) {
  require(next.size() == invariants.size(), "its body takes {} states, but gives {}", invariants.size(), next.size());
  bool held = true;
  for (size_t i = 0; i < next.size(); ++i) {
    TensorInfo& invariant = invariants[i];
    require(next[i].dtype() == invariant.dtype, "state {} changes from {} to {}", i, invariant.dtype, next[i].dtype());
    const Shape shape = relax_shapes(invariant.shape, next[i].shape());
    held &= shape == invariant.shape;
    invariant.shape = shape;
  }
  return held;
}

}  // namespace

Value Collected::stacked() const {
  if (item_shape.is_fully_defined() || !item_shape.has_rank())
    return list_stack(list, dtype, shape_description(item_shape));
  // With no items, the lengths that only an item would tell are 0.
  const Value dims = shape_description(item_shape);
  const Value hint = where(equal(list_length(list), 0), maximum(dims, 0), dims);
  return ensure_shape(list_stack(list, dtype, hint), concat_shapes({-1}, item_shape));
}

LoopResult build_loop(const Value& limit, const Value& starts, const Values& states, const LoopStep& step) {
  std::vector<TensorInfo> invariants;
  for (const Value& state : states) invariants.push_back(loop_variable_info(state, state.shape()));
  // ONNX declares no invariants. Each attempt that fails loses a length or a rank, so few are needed.
  std::optional<Body> body;
  LoopResult result;
  for (bool held = false; !held;) {
    const Scope inside = body.emplace().enter();
    const Value number = body->add_argument(kCounter), flag = body->add_argument(kFlag);
    Values arguments;
    for (const TensorInfo& invariant : invariants) arguments.push_back(body->add_argument(invariant));
    const Iteration next = step(number, arguments);
    held = relax(invariants, next.states);
    if (!held) continue;
    body->add_result(number + 1);
    body->add_result(next.goes_on.has_value() ? checked_scalar(next.goes_on, boolean, "the condition") : flag);
    for (const Value& state : next.states) body->add_result(state);
    for (const Value& item : next.items) {
      body->add_result(list_push(body->add_argument(container_info(item.dtype(), item.shape())), item));
      result.lists.push_back({{}, item.dtype(), item.shape()});
    }
  }
  Body condition;
  {
    const Scope inside = condition.enter("condition");
    const Value number = condition.add_argument(kCounter), flag = condition.add_argument(kFlag);
    condition.add_result(limit.has_value() ? flag && number < limit : flag);
  }
  Values initial = {constant(0, {.dtype = int64}), starts.has_value() ? starts : constant(true)};
  initial.insert(initial.end(), states.begin(), states.end());
  for (const Collected& each : result.lists) initial.push_back(empty_list(each.dtype, Shape::unknown()));
  const Values last = add_loop(initial, condition, *body, "while").outputs();
  auto output = last.begin() + 2;
  for (size_t i = 0; i < states.size(); ++i) result.states.push_back(*output++);
  for (Collected& each : result.lists) each.list = *output++;
  return result;
}

}  // namespace engine::internal::onnx
