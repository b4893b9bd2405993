// Cancelling through the C interface.
#include <unistd.h>

#include <array>
#include <filesystem>
#include <thread>

#include "engine/c_api.h"
#include "engine/control_flow.h"
#include "engine/graph_files.h"
#include "engine/math.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

TEST_CASE_METHOD(InGraph, "engine_call_cancel ends the run in progress, and not the next") {
  using Values = std::vector<Value>;
  identity(while_loop([](const Values& v) { return v[0] >= 0; }, [](const Values& v) { return v; }, {0.0F})[0],
           "endless");
  identity(constant(1.0F), "quick");
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("cancel" + std::to_string(getpid()) + ".pb");
  write_graph(graph, path);
  engine_model* model = nullptr;
  engine_call* call = nullptr;
  REQUIRE(engine_model_load(path.c_str(), nullptr, &model) == ENGINE_OK);
  REQUIRE(engine_call_new(model, &call) == ENGINE_OK);
  const auto run = [&](const char* fetch) {
    return engine_call_run(call, std::array<const char*, 2>{fetch, nullptr}.data(), nullptr);
  };
  {
    const std::jthread canceller([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::yield()) engine_call_cancel(call);
    });
    CHECK(run("endless") == ENGINE_CANCELLED);
  }
  engine_call_cancel(call);
  CHECK(run("quick") == ENGINE_OK);
  engine_call_free(call);
  engine_model_free(model);
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace engine::test
