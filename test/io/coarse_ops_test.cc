// Coarse ops are exported as their composites.
#include "engine/array.h"
#include "engine/control_flow.h"
#include "engine/gradients.h"
#include "engine/graph_files.h"
#include "engine/key_value_cache.h"
#include "engine/math.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

TEST_CASE_METHOD(InGraph, "A file holds no coarse op, in a loop's body or in its gradient, and gives the same values") {
  const Value x = placeholder(float32, {-1, -1, -1, 4}, "x");
  const auto block = [](const Value& in) {
    const nn::RotaryAngles angles = nn::rotary_angles(range(index(shape(in), {2})), 4);
    const Value turned = nn::rotary_embedding(nn::layer_norm(in), angles.cos, angles.sin);
    return nn::attention(turned, nn::rms_norm(in), in, {.causal = true});
  };
  const auto goes_on = [](const std::vector<Value>& state) { return state[0] < 2; };
  const auto body = [&](const std::vector<Value>& state) { return std::vector{state[0] + 1, block(state[1])}; };
  const Value y = while_loop(goes_on, body, {0, block(x)})[1];
  const Value grad = gradients(square(y), {x})[0];

  const std::string file = as_graph_def(graph, GraphFormat::pbtxt);
  for (const char* op : {"Attention", "LayerNorm", "RMSNorm", "RotaryEmbedding"}) {
    CHECK(file.find(std::string("op: \"") + op) == std::string::npos);
  }
  const Graph imported = import_graph_def(file);
  const Tensor input = random_tensor(float32, {2, 2, 5, 4}, 1);
  for (const Value& value : {y, grad}) {
    CHECK(difference(Session(imported).run(imported.value(value.name()), {{"x", input}}),
                     session.run(value, {{x, input}})) == "");
  }
}

TEST_CASE_METHOD(InGraph, "An exported cache keeps its contents from run to run, and refuses to overflow") {
  const nn::KeyValueCache cache({.capacity = 2, .size = 1});
  const Value value = placeholder(float32, {}, "value"), query = zeros({1, 1, 1, 1});
  identity(cache.attend(query, query, query + value), "mean");
  const std::string file = as_graph_def(graph, GraphFormat::pbtxt);
  CHECK(file.find("op: \"ResourceAssignSlice") == std::string::npos);

  const Graph imported = import_graph_def(file);
  const Scope inside = imported.as_default();
  const Session other;
  other.run(global_variables_initializer());
  CHECK(other.run(imported.value("mean:0"), {{"value", 2.0F}}).item<float>() == 2);
  CHECK(other.run(imported.value("mean:0"), {{"value", 4.0F}}).item<float>() == 3);
  CHECK_FAILS(other.run(imported.value("mean:0"), {{"value", 4.0F}}), "too full");
}

}  // namespace
}  // namespace engine::test
