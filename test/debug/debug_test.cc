// Numeric checks, breakpoints, profiles and formulas.
#include "engine/debug.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <sstream>

#include "engine/array.h"
#include "engine/control_flow.h"
#include "engine/gradients.h"
#include "engine/math.h"
#include "engine/session.h"
#include "engine/variables.h"
#include "test/debug/model.h"

namespace engine::test {
namespace {

TEST_CASE_METHOD(Model, "check_numerics guards a value and its gradient") {
  const Value root = sqrt(check_numerics(x, "the input"));
  const Session session;
  CHECK(difference(session.run(root, {{x, {0.0f, 4.0f}}}), "[0 2]") == "");
  CHECK_THAT(error_of([&] { session.run(root, {{x, {NAN, 1.0f}}}); }),
             ContainsSubstring("the input: of 2 values, 1 are NaN"));
  CHECK_THAT(error_of([&] { session.run(gradients(root, {x})[0], {{x, {0.0f}}}); }),
             ContainsSubstring("in the gradient: the input"));
}

TEST_CASE_METHOD(Model, "The option check_numerics names the first bad node, its inputs' ranges and its line") {
  const int line = __LINE__ + 1;
  const Value bad = log(subtract(x, 2, "shift"), "bad");
  const Value cost = reduce_sum(bad * 3);
  const Session session({.check_numerics = true});
  CHECK_THAT(error_of([&] { session.run(cost, {{x, {1.0f, 7.0f}}}); }),
             ContainsSubstring("'bad' produced NaN") && ContainsSubstring("'shift:0': float32 [2], from -1 to 5") &&
                 ContainsSubstring(at_line(line)));
  CHECK_THAT(error_of([&] { session.run(cost, {{x, {2.0f}}}); }), ContainsSubstring("'bad' produced infinity"));
  CHECK_THAT(error_of([&] { session.run(cost, {{x, {NAN}}}); }),
             ContainsSubstring("fed NaN") && ContainsSubstring("'x'"));
  CHECK(difference(session.run(cost, {{x, {3.0f}}}), "0") == "");
}

TEST_CASE_METHOD(Model, "The option check_numerics sees gradients, folded constants and writes to variables") {
  const int line = __LINE__ + 1;
  const Value root = sqrt(x, "root");
  const Value slope = gradients(root, {x})[0];
  const Variable big = variable(3e38f, "big");
  const Session session({.check_numerics = true});
  session.run(global_variables_initializer());
  CHECK_THAT(error_of([&] { session.run(slope, {{x, {0.0f}}}); }),
             ContainsSubstring("'gradients/root") && ContainsSubstring(at_line(line)));
  CHECK_THAT(error_of([&] { session.run(log(0.0f, "folded") + 1); }), ContainsSubstring("'folded' produced infinity"));
  CHECK_THAT(error_of([&] { session.run(assign_add(big, 3e38f)); }),
             ContainsSubstring("the variable: float32 [], 1 infinite"));
}

TEST_CASE_METHOD(Model, "The option check_numerics names a node inside a loop, and one of a chain that would fuse") {
  const Value falling = while_loop([](const Values& last) { return last[0] > -5; },
                                   [&](const Values& last) { return Values{last[0] - 1, sqrt(last[0], "root")}; },
                                   {reduce_sum(x), 0.0f})[1];
  const Value hidden = where(x > 0, exp(rsqrt(x * 2, "middle") + 1), x);
  const Session session({.check_numerics = true});
  CHECK_THAT(error_of([&] { session.run(falling, {{x, {2.0f}}}); }),
             ContainsSubstring("'while/root' produced NaN") && ContainsSubstring("from -1 to -1"));
  CHECK_THAT(error_of([&] { session.run(hidden, {{x, {-1.0f, 2.0f}}}); }),
             ContainsSubstring("'middle' produced NaN") && ContainsSubstring("from -2 to 4"));
}

TEST_CASE_METHOD(Model, "The option check_numerics lets a mask of infinities through") {
  const Value masked = exp(x + constant({0.0f, -INFINITY}));
  CHECK(difference(Session({.check_numerics = true}).run(masked, {{x, {0.0f, 1.0f}}}), "[1 0]") == "");
}

TEST_CASE_METHOD(Model, "A breakpoint sees its node's own inputs and outputs, whatever the compiler made of it") {
  const Value view = reshape(x, {2, 1}, "view"), folded = add(1.0f, 2.0f, "folded");
  const Value twin = multiply(view, folded, "twin"), second_twin = multiply(view, folded, "second_twin");
  std::string seen;
  const auto note = [&](const Operation& operation, std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
    seen += operation.name() + " " + to_string(inputs[0]) + " -> " + to_string(outputs[0]) + "; ";
  };
  const Session session({.breakpoints = {{view, note}, {folded, note}, {second_twin, note}}});
  session.run(twin + second_twin, {{x, {1.0f, 2.0f}}});
  CHECK(seen == "view [1 2] -> [[1] [2]]; folded 1 -> 3; second_twin [[1] [2]] -> [[3] [6]]; ");
}

TEST_CASE_METHOD(Model, "A breakpoint without an operation sees every node, and may end the run") {
  const Value y = negative(square(x, "a"), "b");
  std::string seen;
  const Session session({.breakpoints = {{.callback = [&](const Operation& operation, auto, auto outputs) {
                           seen += operation.name();
                           if (outputs[0].template item<float>() > 50) throw Error(ErrorCode::cancelled, "too big");
                         }}}});
  CHECK_THAT(error_of([&] { session.run(y, {{x, {8.0f}}}); }),
             ContainsSubstring("too big") && ContainsSubstring("'a'"));
  session.run(y, {{x, {2.0f}}});
  CHECK(seen == "xaxab");
}

TEST_CASE_METHOD(Model, "One step of a running session can be profiled, on the same variables") {
  const Variable total = variable(0.0f, "total");
  const Value step = assign_add(total, reduce_sum(cumsum(x, 0, {.name = "scan"})));
  const Session session;
  session.run(global_variables_initializer());
  const Session timed = session.with_options({.profile = true});
  for (int i = 0; i < 3; ++i) timed.run(step, {{x, {1.0f, 2.0f}}});
  CHECK(difference(session.run(total), "12") == "");

  const Profile profile = timed.take_profile();
  const auto scan = std::ranges::find(profile.nodes, "scan", &Profile::Node::name);
  REQUIRE(scan != profile.nodes.end());
  CHECK(scan->op == "Cumsum");
  CHECK(scan->calls == 3);
  CHECK(scan->output_bytes == 8);
  CHECK(std::ranges::is_sorted(profile.nodes, std::greater(), &Profile::Node::seconds));
  CHECK_THAT((std::ostringstream() << profile).str(), ContainsSubstring("  scan\n"));
  CHECK(timed.take_profile().nodes.empty());
  CHECK_THAT(error_of([&] { session.take_profile(); }), ContainsSubstring("`profile`"));
}

TEST_CASE_METHOD(Model, "A profile has a row for each node of a chain that would fuse") {
  const Session session({.profile = true});
  session.run(tanh(exp(x, "first"), "last"), {{x, {1.0f, 2.0f}}});
  std::set<std::string> rows;
  for (const Profile::Node& node : session.take_profile().nodes) rows.insert(node.name + " " + node.op);
  CHECK(rows == std::set<std::string>{"first Exp", "last Tanh"});
}

TEST_CASE_METHOD(Model, "to_math writes a formula with only the brackets that it needs") {
  const Variable w = variable(1.0f, "w");
  CHECK(to_math(square(w * x + 2 - x)) == "square(w * x + 2 - x)");
  CHECK(to_math(x - (w - x) / (x * w)) == "x - (w - x) / (x * w)");
  CHECK(to_math(pow(-x, 2.0f) * -(x + 1)) == "(-x) ^ 2 * -(x + 1)");
  const Value shared = sin(x, "s");
  CHECK(to_math(shared * shared) == "s = sin(x)\ns * s");
}

TEST_CASE_METHOD(Model, "to_math grows in step with a deep graph that shares its parts") {
  Value y = x;
  for (int i = 0; i < 5000; ++i) y = y * y;
  CHECK(to_math(y).size() < 5000 * 40);
}

}  // namespace
}  // namespace engine::test
