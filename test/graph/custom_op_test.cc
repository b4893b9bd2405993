// Ops that an application registers.
#include <algorithm>
#include <stdexcept>

#include "engine/gradients.h"
#include "engine/math.h"
#include "engine/op.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

std::vector<Shape> like_input(const OpContext& op) { return {op.input_shape(0)}; }

Value call(const char* type, const Operand& input, const Attrs& attrs = {}) {
  return add_operation({.type = type, .inputs = {input}, .attrs = attrs}).output();
}

TEST_CASE_METHOD(InGraph, "A registered op has types, attributes, a kernel and a gradient") {
  const OpDefinition scale = {.signature = "Scale(x: float32) -> (y: float32)",
                              .attrs = {{"factor", Attr()}},
                              .shape = like_input,
                              .kernel =
                                  [](const KernelContext& op) {
                                    const auto x = op.input(0).values<float>();
                                    std::transform(x.begin(), x.end(), op.output().values<float>().begin(),
                                                   [&](float v) { return v * op.attr("factor").as<float>(); });
                                  },
                              .gradient =
                                  [](const GradientArguments& op) {
                                    return std::vector{op.grads[0] * op.operation.attr("factor")->as<float>()};
                                  }};
  register_op(scale);
  const Value x = placeholder(float32), y = call("Scale", x, {{"factor", 3.0}});
  CHECK(difference(session.run(y, {{x, {1.0F, 2.0F}}}), "[3 6]") == "");
  CHECK(difference(session.run(gradients(y, {x})[0], {{x, {1.0F, 2.0F}}}), "[3 3]") == "");
  CHECK_FAILS(call("Scale", placeholder(int32)), "float32 is needed");
  CHECK_FAILS(session.run(call("Scale", {1.0})), "'factor' is required");
  CHECK_FAILS(register_op(scale), "already registered");
}

TEST_CASE_METHOD(InGraph, "A registered op may choose its output's shape, and need not be differentiable") {
  register_op({.signature = "Positives(x: float32) -> (y: float32)",
               .shape = [](const OpContext&) { return std::vector{Shape{-1}}; },
               .kernel =
                   [](const KernelContext& op) {
                     std::vector<float> kept = op.input(0).to_vector<float>();
                     std::erase_if(kept, [](float value) { return value <= 0; });
                     std::copy(kept.begin(), kept.end(), op.output(0, {std::ssize(kept)}).values<float>().begin());
                   }});
  const Value x = placeholder(float32, {3}), y = call("Positives", x) * 2;
  CHECK(difference(session.run(y, {{x, {1.0F, -1.0F, 2.0F}}}), "[2 4]") == "");
  CHECK(difference(session.run(y, {{x, {-1.0F, -1.0F, 5.0F}}}), "[10]") == "");
  CHECK_FAILS(gradients(y, {x}), "(op Positives)");
}

TEST_CASE_METHOD(InGraph, "Only the needed nodes run, each once") {
  static int calls = 0;
  register_op({.signature = "Count(x: int32) -> (y: int32)",
               .shape = like_input,
               .kernel = [](const KernelContext& op) { op.output().values<int>()[0] = ++calls; },
               .stateful = true});
  const Value counted = call("Count", 0);
  call("Count", 0);
  CHECK(session.run(counted + counted).item<int>() == 2);
  CHECK(session.run(counted + counted).item<int>() == 4);
  CHECK(session.run(counted + 1, {{counted, 10}}).item<int>() == 11);
  CHECK(calls == 2);
}

TEST_CASE_METHOD(InGraph, "What an application's kernel throws names the node") {
  register_op({.signature = "Throw(x: float32) -> (y: float32)",
               .shape = like_input,
               .kernel = [](const KernelContext&) { throw std::runtime_error("out of paper"); }});
  CHECK_FAILS(session.run(call("Throw", 1)), "out of paper\n  in node 'Throw'");
}

TEST_CASE("A malformed signature is refused") {
  const auto define = [](const char* signature) {
    register_op({.signature = signature, .shape = like_input, .kernel = [](const KernelContext&) {}});
  };
  CHECK_FAILS(define("Bad(x float32)"), "expected ':'");
  CHECK_FAILS(define("Bad(x: T)"), "'T' is neither a type nor a type variable");
}

}  // namespace
}  // namespace engine::test
