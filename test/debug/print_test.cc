// What print writes, and that it runs exactly as often as the model says.
#include <algorithm>

#include "engine/array.h"
#include "engine/control_flow.h"
#include "engine/dataset.h"
#include "engine/debug.h"
#include "engine/eager.h"
#include "engine/math.h"
#include "engine/session.h"
#include "engine/variables.h"
#include "test/debug/model.h"

namespace engine::test {
namespace {

TEST_CASE_METHOD(Model, "print gives its input and writes a line on every run") {
  const Value y = print(x, {x, 7, "hi"}, "x: ") * 2;
  const Session session;
  for (int i = 0; i < 2; ++i) {
    CHECK(difference(session.run(y, {{x, {1.5f, 2.0f}}}), "[3 4]") == "");
    CHECK(printed() == "x: [1.5 2][7][hi]\n");
  }
  session.run(x + 1, {{x, {1.0f}}});
  CHECK(printed() == "");
}

TEST_CASE_METHOD(Model, "print marks each row that it cuts") {
  const auto shown = [&](int64_t summarize, const char* data = "[[1 2 3] [4 5 6]]") {
    Session().run(print(0, {parse_tensor(data)}, "", {.summarize = summarize}));
    return printed();
  };
  CHECK(shown(0) == "[...]\n");
  CHECK(shown(2) == "[[1 2...]...]\n");
  CHECK(shown(3) == "[[1 2 3]...]\n");
  CHECK(shown(4) == "[[1 2 3][4...]]\n");
  CHECK(shown(6) == "[[1 2 3][4 5 6]]\n");
  CHECK(shown(-1) == "[[1 2 3][4 5 6]]\n");
  CHECK(shown(3, "(2,0) []") == "[]\n");
}

TEST_CASE_METHOD(Model, "print stops after first_n runs, across shapes and fetches") {
  const Value y = print(x, {}, "p", {.first_n = 2});
  const Session session;
  session.run(y, {{x, {1.0f}}});
  session.run(y + 1, {{x, {1.0f, 2.0f}}});
  session.run(y, {{x, {1.0f}}});
  CHECK(printed() == "p\np\n");
}

// Compiling prints nothing and each run prints `expected`, whichever passes are on.
void check_prints(Model& model, const Values& fetches, const std::string& expected) {
  for (const std::string pass : {"", "fold", "merge", "simplify", "fuse", "in_place", "all"}) {
    INFO("without the pass '" << pass << "'");
    const Session session({.disabled_passes = std::vector(pass.empty() ? 0 : 1, pass)});
    session.run(global_variables_initializer());
    const Callable step = session.compile({.feeds = {model.x}, .fetches = fetches});
    CHECK(model.printed() == "");
    for (int i = 0; i < 2; ++i) {
      step(std::vector{1.0f, 2.0f});
      CHECK(model.printed() == expected);
    }
  }
}

Value after(const Value& first, const std::function<Value()>& build) {
  const Scope scope = control_dependencies({first});
  return build();
}

// Three turns, whose count is a constant.
Value loop(const Value& initial, const std::function<Value(const Value& turn, const Value& last)>& body) {
  return while_loop([](const Values& last) { return last[0] < 3; },
                    [&](const Values& last) { return Values{last[0] + 1, body(last[0], last[1])}; }, {0, initial})[1];
}

TEST_CASE_METHOD(Model, "No optimization drops a print") {
  check_prints(*this, {print(1.0f, {}, "constant") * 0}, "constant\n");
  check_prints(*this, {shape(print(constant({1, 2}), {}, "known shape"))}, "known shape\n");
  check_prints(*this, {zeros_like(print(x, {}, "fed shape"))}, "fed shape\n");
  check_prints(*this, {rank(print(x, {}, "rank"))}, "rank\n");
  check_prints(*this, {reshape(x, print(constant({2, 1}), {}, "argument"))}, "argument\n");
  check_prints(*this, {x * print(1.0f, {}, "one")}, "one\n");
  check_prints(*this, {where(true, x, print(x, {}, "unchosen"))}, "unchosen\n");
  check_prints(*this, {exp(print(Tensor(float32, {0}), {}, "empty"))}, "empty\n");
  check_prints(*this, {-print(-x, {}, "between")}, "between\n");
  check_prints(*this, {print(where(x > 1), {}, "dynamic path") + 1}, "dynamic path\n");
  check_prints(*this, {after(print(x, {}, "control"), [] { return constant(1); })}, "control\n");
}

TEST_CASE_METHOD(Model, "No optimization merges prints, or the branches and loops that hold them") {
  check_prints(*this, {print(x, {}, "twin") + print(x, {}, "twin")}, "twin\ntwin\n");
  const Value branch = cond(reduce_sum(x) > 0, [&] { return print(x, {}, "branch"); }, [&] { return x; });
  const Operation original = branch.operation();
  const Operation copy = add_operation({original.type(),
                                        original.inputs(),
                                        {{"then_branch", *original.attr("then_branch")},
                                         {"else_branch", *original.attr("else_branch")},
                                         {"Tout", *original.attr("Tout")}}});
  check_prints(*this, {branch + copy.output()}, "branch\nbranch\n");
}

TEST_CASE_METHOD(Model, "A print shows a value from the middle of a chain that would fuse or work in place") {
  const Value doubled = x * 2;
  check_prints(*this, {reduce_sum(print(doubled + 1, {doubled, doubled + 1}) * 3 - 1)}, "[2 4][3 5]\n");
}

TEST_CASE_METHOD(Model, "A print stays on its side of a write to a variable") {
  const Variable w = variable(Tensor({0.0f, 0.0f}), "w");
  const Value cleared = assign(w, x * 0);
  const Value updated = assign_add(w, print(x, {cleared}, "before") * 2 + 1);
  check_prints(*this, {after(updated, [&] { return print(x, {w}, "after"); })}, "before[0 0]\nafter[3 5]\n");
}

TEST_CASE_METHOD(Model, "A print stays in its branch") {
  const auto choose = [&](const Operand& pred) {
    return cond(pred, [] { return print(1, {}, "true"); }, [] { return print(1, {}, "false"); });
  };
  check_prints(*this, {choose(reduce_sum(x) > 0)}, "true\n");
  check_prints(*this, {choose(false)}, "false\n");
  check_prints(*this, {choose(size(x) > 1)}, "true\n");
  check_prints(*this, {shape(choose(reduce_sum(x) < 0))}, "false\n");
}

TEST_CASE_METHOD(Model, "A print runs on every turn of its loop, even if no turn changes its inputs") {
  check_prints(*this, {loop(x, [](auto turn, auto last) { return print(last, {turn}); })}, "[0]\n[1]\n[2]\n");
  check_prints(*this, {loop(x, [](auto, auto last) { return last + print(1.0f, {}, "p"); })}, "p\np\np\n");
  check_prints(*this, {loop(constant(1), [](auto, auto last) { return print(last, {}, "p"); })}, "p\np\np\n");
  check_prints(*this, {map_fn([](const Value& row) { return print(row, {row}); }, x)}, "[1]\n[2]\n");
  const Value outside = print(x, {}, "once");
  check_prints(*this, {loop(x, [&](auto, auto last) { return last + outside; })}, "once\n");
}

TEST_CASE_METHOD(Model, "Gradients pass through a print without repeating it") {
  const auto noisy_square = [](const Value& input) { return square(print(input, {}, "p")); };
  const auto check_gradients = [&](const Value& y, const std::string& expected) {
    const Value slope = gradients(y, {x})[0];
    check_prints(*this, {slope}, expected);
    check_prints(*this, {y, slope, gradients(slope, {x})[0]}, expected);
  };
  check_gradients(noisy_square(x), "p\n");
  check_gradients(cond(reduce_sum(x) > 0, [&] { return noisy_square(x); }, [&] { return x; }), "p\n");
  check_gradients(loop(x, [&](auto, auto last) { return noisy_square(last); }), "p\np\np\n");
}

TEST_CASE_METHOD(Model, "A print in an input pipeline runs once for each element") {
  const auto noisy = [](const Values& element) { return Values{print(element[0], {element[0]})}; };
  int sum = 0;
  for (const data::Tensors& element : data::from_tensor_slices({Tensor({1, 2, 3})}).map_graph(noisy).iterator()) {
    sum += element[0].item<int>();
  }
  CHECK(sum == 6);
  CHECK(printed() == "[1]\n[2]\n[3]\n");
}

TEST_CASE_METHOD(Model, "An eager print writes at once, each time") {
  enable_eager_execution();
  for (int i = 0; i < 2; ++i) {
    CHECK(eval(print(5, {i}, "now")).item<int>() == 5);
    CHECK(printed() == "now[" + std::to_string(i) + "]\n");
  }
}

TEST_CASE_METHOD(Model, "Printed text cannot drive the terminal") {
  Session().run(print(0, {"\x1b[2J"}, "\x1b[31m"));
  CHECK(printed() == "\\x1b[31m[\\x1b[2J]\n");
}

TEST_CASE_METHOD(Model, "A print that no run reaches is reported once, with its line") {
  const Variable w = variable(2.0f, "w");
  const int line = __LINE__ + 1;
  (void)print(x, {x}, "lost", {.name = "lost"});
  const Value y = print(x * w, {}, "used");
  const Session session({.report_unreached_prints = true});
  session.run(global_variables_initializer());
  CHECK(printed() == "");
  session.run(y, {{x, {1.0f}}});
  const std::string report = printed();
  CHECK_THAT(report, ContainsSubstring("the print 'lost'") && ContainsSubstring(at_line(line)));
  CHECK(std::ranges::count(report, '\n') == 2);
  session.run(y, {{x, {1.0f}}});
  CHECK(printed() == "used\n");
}

}  // namespace
}  // namespace engine::test
