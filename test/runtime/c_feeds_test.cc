// Feeding through the C interface.
#include <unistd.h>

#include <array>
#include <filesystem>

#include "engine/c_api.h"
#include "engine/engine.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

TEST_CASE_METHOD(InGraph, "A result that is fed back keeps its value through every later run") {
  add(placeholder(float32, {-1}, "x"), 1, "y");
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("feeds" + std::to_string(getpid()) + ".pb");
  write_graph(graph, path);
  engine_model* model = nullptr;
  engine_call* call = nullptr;
  REQUIRE(engine_model_load(path.c_str(), nullptr, &model) == ENGINE_OK);
  REQUIRE(engine_call_new(model, &call) == ENGINE_OK);
  const float start = 5;
  const int64_t length = 1;
  engine_tensor tensor = {ENGINE_FLOAT32, 1, &length, &start, sizeof(start)};
  const auto run = [&] {
    REQUIRE(engine_call_run(call, std::array<const char*, 2>{"y", nullptr}.data(), nullptr) == ENGINE_OK);
    REQUIRE(engine_call_fetch(call, "y", &tensor) == ENGINE_OK);
    return *static_cast<const float*>(tensor.data);
  };
  for (const float expected : {6.0F, 7.0F, 8.0F}) {
    REQUIRE(engine_call_feed(call, "x", &tensor) == ENGINE_OK);
    for (int again = 0; again < 3; ++again) CHECK(run() == expected);
  }
  engine_call_free(call);
  engine_model_free(model);
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace engine::test
