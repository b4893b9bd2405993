// Finding devices, and which nodes run where.
#include <catch2/matchers/catch_matchers_string.hpp>

#include "engine/array.h"
#include "engine/control_flow.h"
#include "engine/math.h"
#include "engine/op.h"
#include "engine/variables.h"
#include "test/gpu/emulated.h"
#include "test/support/eagerly.h"

namespace engine::test {
namespace {

using Catch::Matchers::ContainsSubstring;

TEST_CASE("Asking for a GPU says whether the plugin, the driver or the device is missing", "[emulator]") {
  const auto check_missing = [](const char* variable, const char* value, const char* cause) {
    const EnvironmentVariable changed(variable, value);
    CHECK(list_local_devices() == std::vector<std::string>{"/device:CPU:0"});
    CHECK_FAILS(Session({.device = "gpu"}), cause);
  };
  check_missing("ENGINE_PLUGIN_PATH", "/nowhere", "the plugin libengine_cuda.so is missing");
  check_missing("ENGINE_EMULATOR_DEVICES", "no-driver", "the NVIDIA driver is missing");
  check_missing("ENGINE_EMULATOR_DEVICES", "0", "the NVIDIA driver finds no usable GPU");
  CHECK_FAILS(Session({.device = "gpu:1"}), "there is no GPU 1");
  for (const char* name : {"tpu", "gpu:", "gpu:-1", "gpu:0x", "gpus", "cpu:1", ""}) {
    CHECK_FAILS(Session({.device = name}), "there is no device");
  }
  CHECK_FAILS(Session({.gpu_precision = "int4"}), "tf32");
}

TEST_CASE_METHOD(InGraph, "A session uses any one of several GPUs", "[emulator]") {
  const EnvironmentVariable two("ENGINE_EMULATOR_DEVICES", "2");
  CHECK(list_local_devices() == std::vector<std::string>{"/device:CPU:0", "/device:GPU:0", "/device:GPU:1"});
  const Value x = placeholder(float32);
  const Scope second = device("/job:localhost/device:GPU:1");
  CHECK(Session({.device = "gpu:1"}).run(-x, {{x, 2.0F}}).item<float>() == -2);
  CHECK_FAILS(Session({.device = "gpu:0"}).run(-x, {{x, 2.0F}}), "a session uses one GPU");
}

TEST_CASE_METHOD(OnGpu, "Scopes move single nodes, and values are copied between the devices", "[emulator]") {
  const Value x = placeholder(float32, {3});
  const auto on = [](const char* name, const auto& build) {
    const Scope scope = device(name);
    return build();
  };
  const Value first = on("/gpu:0", [&] { return square(x, "first"); });
  const Value second = on("/cpu:0", [&] { return negative(first, "second"); });
  const Scope beside = colocate_with(first);
  const Value third = add(second, x, "third");
  for (const char* name : {"cpu", "gpu"}) {
    const Session session({.device = name, .log_device_placement = true});
    CHECK(cost_of([&] {
            CHECK(difference(session.run(third, {{x, {1.0F, 2.0F, 3.0F}}}), "[0 -2 -6]") == "");
          }).launches == 2);
    CHECK_THAT(messages.take(), ContainsSubstring("first (Square): /device:GPU:0\nsecond (Neg): /device:CPU:0\n") &&
                                    ContainsSubstring("third (AddV2): /device:GPU:0\n"));
  }
}

TEST_CASE_METHOD(OnGpu, "A scope inside a branch is enough to use the GPU", "[emulator]") {
  const Value x = placeholder(float32, {2}), pred = placeholder(boolean, {});
  const auto on_gpu = [&]() -> Value {
    const Scope scope = device("/gpu:0");
    return -x;
  };
  const Value y = square(cond(pred, on_gpu, [&]() -> Value { return x + 1; }));
  CHECK(cost_of([&] { CHECK(difference(cpu.run(y, {{x, {1.0F, 2.0F}}, {pred, true}}), "[1 4]") == ""); }).launches ==
        1);
}

TEST_CASE_METHOD(OnGpu, "A variable that is put on the CPU is updated there", "[emulator]") {
  Variable total;
  {
    const Scope on_cpu = device("/cpu:0");
    total = variable({1.0F, 2.0F});
  }
  const Operation update = assign_add(total, {1.0F, 1.0F}).operation();
  gpu.run(global_variables_initializer());
  CHECK(cost_of([&] { gpu.run(update); }).bytes_uploaded == 0);
  CHECK(difference(gpu.run(total), "[2 3]") == "");
}

TEST_CASE_METHOD(Eagerly, "Eager mode refuses a GPU rather than run on the CPU") {
  const Value x = constant(2.0F);
  const Scope on_gpu = device("/gpu:0");
  CHECK_FAILS(square(x), "eager mode runs on the CPU only");
}

TEST_CASE_METHOD(OnGpu, "Shape arithmetic stays on the host", "[emulator]") {
  const Value x = placeholder(boolean, {-1});
  const Value found = where(x);
  const std::vector<Feed> feeds = {{x, {true, false, true}}};
  const int64_t launches = cost_of([&] { gpu.run(found, feeds); }).launches;
  CHECK(cost_of([&] { CHECK(difference(gpu.run(shape(found) * 2 + 1, feeds), "int32 [5 3]") == ""); }).launches ==
        launches);
}

TEST_CASE_METHOD(OnGpu, "An op without a GPU kernel runs on the CPU, and is reported once") {
  register_op(
      {.signature = "FirstOnly(x: float32) -> (y: float32)",
       .shape = [](const OpContext&) { return std::vector{Shape()}; },
       .kernel = [](const KernelContext& op) { op.output().values<float>()[0] = op.input(0).values<float>()[0]; }});
  const Value x = placeholder(float32, {-1});
  const Value y = -add_operation({.type = "FirstOnly", .inputs = {square(x)}, .name = "pick"}).output();
  CHECK(gpu.run(y, {{x, {3.0F, 1.0F}}}).item<float>() == -9);
  CHECK_THAT(messages.take(),
             ContainsSubstring("warning: 'pick'") && ContainsSubstring("no kernel for this FirstOnly"));
  CHECK(gpu.run(y, {{x, {2.0F}}}).item<float>() == -4);
  CHECK(messages.take() == "");
}

}  // namespace
}  // namespace engine::test
