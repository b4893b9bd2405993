// Naming and sharing variables.
#include "engine/graph/build.h"
#include "test/array/fresh_graph.h"

namespace engine::test {
namespace {

TEST_CASE_METHOD(FreshGraph, "Variable scopes name variables, and name scopes do not") {
  const auto outer = variable_scope("model");
  const Scope names = name_scope("ignored");
  {
    const auto inner = variable_scope("dense");
    CHECK(get_variable_scope().name == "model/dense");
    CHECK(get_variable("w", {2}).name() == "model/dense/w");
  }
  const auto again = variable_scope("dense");
  CHECK(get_variable("b", {2}).name() == "model/dense/b");
  CHECK(constant(1).name() == "model/ignored/dense_1/Const:0");
}

TEST_CASE_METHOD(FreshGraph, "Getting a variable twice needs reuse") {
  const Variable first = get_variable("weight", {2, 3});
  CHECK_THAT(error_of([] { get_variable("weight", {2, 3}); }),
             ContainsSubstring("exists already") && ContainsSubstring("variable_scope_test.cc"));
  const auto scope = variable_scope("", {.reuse = Reuse::existing});
  CHECK(get_variable("weight").same_as(first));
  CHECK_THAT(error_of([] { get_variable("weight", {3, 2}); }), ContainsSubstring("has shape [2,3]"));
  CHECK_THAT(error_of([] { get_variable("weight", {2, 3}, {.dtype = float64}); }),
             ContainsSubstring("has type float32"));
  CHECK_THAT(error_of([] { get_variable("wieght", {2, 3}); }), ContainsSubstring("'weight'"));
}

TEST_CASE_METHOD(FreshGraph, "Automatic reuse is inherited, and a scope can be entered again") {
  VariableScope saved;
  Variable first;
  {
    const auto outer = variable_scope("a", {.reuse = Reuse::automatic});
    const auto inner = variable_scope("b");
    first = get_variable("w", {1});
    saved = get_variable_scope();
  }
  const auto elsewhere = variable_scope("c");
  const auto back = variable_scope(saved);
  CHECK(get_variable("w").same_as(first));
  CHECK(global_variables().size() == 1);
}

TEST_CASE_METHOD(FreshGraph, "The initializer is the call's, the scope's, or the default for the type") {
  const Variable glorot = get_variable("glorot", {100, 50});
  CHECK(difference(computed(reduce_max(abs(glorot))), "0.2", 1e-2) == "");
  CHECK(difference(computed(get_variable("count", {}, {.dtype = int64})), "int64 0") == "");
  const auto scope = variable_scope("s", {.initializer = constant_initializer(7), .dtype = float64});
  CHECK(difference(computed(get_variable("a", {2})), "float64 [7 7]") == "");
  CHECK(difference(computed(get_variable("b", {2}, {.initializer = ones_initializer()})), "float64 [1 1]") == "");
  CHECK(difference(computed(get_variable("c", {2, 1}, {.initializer = constant_initializer({1, 2})})),
                   "float64 [[1] [2]]") == "");
  CHECK_FALSE(get_variable("d", {}, {.trainable = false}).trainable());
}

TEST_CASE_METHOD(FreshGraph, "A variable that could not be made leaves its name free") {
  CHECK_THAT(error_of([] { get_variable("w", {-1}); }), ContainsSubstring("fully known shape"));
  CHECK_THAT(error_of([] { get_variable("w", {2}, {.initializer = constant_initializer({1, 2, 3})}); }),
             ContainsSubstring("elements"));
  CHECK(get_variable("w", {2}).name() == "w");
}

TEST_CASE_METHOD(FreshGraph, "Initialization does not wait for the control dependencies around get_variable") {
  Variable w;
  {
    const Scope after = control_dependencies({placeholder(float32)});
    w = get_variable("w", {}, {.initializer = ones_initializer()});
  }
  CHECK(difference(computed(w), "1") == "");
}

TEST_CASE_METHOD(FreshGraph, "A variable that a loop asks for first is made outside it") {
  const auto scope = variable_scope("s", {.reuse = Reuse::automatic, .initializer = constant_initializer(3)});
  const Value scaled = map_fn([](const Value& x) { return x * get_variable("gain", {}); }, constant({1.0, 2.0}));
  CHECK(difference(computed(scaled), "[3 6]") == "");
  CHECK(difference(computed(gradients(scaled, {get_variable("gain")})[0]), "3") == "");
}

TEST_CASE_METHOD(FreshGraph, "Variables are shared in eager mode too") {
  const Scope eager = internal::enter({.graph = internal::build_context().graph, .eager = true});
  const auto scope = variable_scope("s", {.reuse = Reuse::automatic});
  (void)assign(get_variable("w", {}), 4);
  CHECK(difference(*get_variable("w").read().static_value(), "4") == "");
}

}  // namespace
}  // namespace engine::test
