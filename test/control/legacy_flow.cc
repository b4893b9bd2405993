// Switch and Merge graphs for tests.
#include "test/control/legacy_flow.h"

#include "engine/graph/build.h"
#include "engine/graph/graph_data.h"
#include "engine/inputs.h"

namespace engine::test {

using internal::Access;
using internal::make_op;
using internal::make_operation;

Values legacy_cond(const Value& pred, const Values& inputs, const Transform& if_true, const Transform& if_false,
                   const std::string& prefix) {
  const Value same_pred = identity(pred);
  Values sides[2];
  for (const Value& input : inputs) {
    const Operation fork = make_operation(prefix + "Switch", {input, same_pred});
    for (const int side : {0, 1}) sides[side].push_back(fork.output(side));
  }
  const Values when_true = if_true(sides[1]), when_false = if_false(sides[0]);
  Values merged;
  for (size_t i = 0; i < when_true.size(); ++i)
    merged.push_back(make_op(prefix + "Merge", {when_false[i], when_true[i]}));
  return merged;
}

Values legacy_while(const Values& variables, const Values& constants,
                    const std::function<Value(const Values&)>& condition, const Transform& body) {
  const std::string frame = Access::data(variables[0].graph()).unique_name("frame");
  const auto route = [](const std::string& op, const Values& inputs, Attrs attrs = {}) {
    return make_operation(Access::output(inputs[0]).info().is_ref ? "Ref" + op : op, inputs, std::move(attrs));
  };
  Values merged, inside, exits;
  for (const Value& variable : variables) {
    const Value entered = route("Enter", {variable}, {{"frame_name", frame}}).output();
    merged.push_back(route("Merge", {entered, entered}).output());
  }
  for (const Value& value : constants) {
    merged.push_back(route("Enter", {value}, {{"frame_name", frame}, {"is_constant", true}}).output());
  }
  const Value goes_on = make_op("LoopCond", {condition(merged)});
  inside = merged;
  for (size_t i = 0; i < variables.size(); ++i) {
    const Operation fork = route("Switch", {merged[i], goes_on});
    exits.push_back(route("Exit", {fork.output(0)}).output());
    inside[i] = route("Identity", {fork.output(1)}).output();
  }
  const Values next = body(inside);
  for (size_t i = 0; i < variables.size(); ++i) {
    Access::output(merged[i]).node->inputs[1] = Access::output(route("NextIteration", {next[i]}).output());
  }
  return exits;
}

}  // namespace engine::test
