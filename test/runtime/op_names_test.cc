// An application's op is its own, whichever of the engine's ops its name resembles.
#include "engine/engine.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

OpDefinition doubling(const std::string& name) {
  return {.signature = name + "(x: float32) -> (y: float32)",
          .shape = [](const OpContext& context) { return std::vector{context.input_shape(0)}; },
          .kernel =
              [](const KernelContext& context) {
                const Tensor x = context.input(0);
                Tensor y = context.output();
                for (int64_t i = 0; i < x.size(); ++i) y.values<float>()[i] = 2 * x.values<float>()[i];
              },
          .gradient = [](const GradientArguments& arguments) { return std::vector{arguments.grads[0] * 2}; }};
}

TEST_CASE_METHOD(InGraph, "An op runs and trains under a name that begins or ends like a built-in one") {
  const Value x = placeholder(float32, {2});
  for (const char* name : {"Conv2DTwice", "Conv2DBackpropTwice", "AssignTwice", "ResourceTwice", "ResourceScatterTwice",
                           "TensorArrayTwice", "PlaceholderTwice", "RefLoopCond", "WhatIf", "UpperCase", "RollCall",
                           "Fused", "FusedProduct", "Unpool", "FusedBatchNormTwice", "WriteTwiceSummary"}) {
    INFO(name);
    register_op(doubling(name));
    const Variable weight = variable({1.0F, 2.0F});
    const Value y = nn::relu(add_operation({.type = name, .inputs = {weight * x + 1}}).output() + 1);
    const Value branch = cond(reduce_sum(x) > 0, [&] { return y * 1; }, [&] { return y * 0; });
    const Operation step = train::GradientDescent(1).minimize(reduce_sum(branch), {.variables = {weight}});
    session.run(weight.initializer());
    CHECK(difference(session.run({.feeds = {{x, Tensor({1.0F, 1.0F})}}, .fetches = {y}, .targets = {step}})[0],
                     "[5 7]") == "");
    CHECK(difference(session.run(weight), "[-1 0]") == "");
  }
}

TEST_CASE("A name that begins with an underscore is refused") {
  CHECK_FAILS(register_op(doubling("_Fused")), "underscore");
}

}  // namespace
}  // namespace engine::test
