// Whole models as ONNX files, which our own importer runs. test/interop has ONNX Runtime run them too.
#include <cstdlib>

#include "test/io/support.h"

namespace engine::test {
namespace {

using namespace layers;
using Values = std::vector<Value>;

// Checks the outputs, and their gradients with respect to the input and the weights, for two sizes of what is open.
void check_export(const std::string& name, const Shape& shape, const std::function<Values(const Value&)>& build) {
  INFO(name);
  const Graph graph;
  const Scope scope = graph.as_default();
  set_random_seed(1);
  const Value x = placeholder(float32, shape, "x");
  const Values ys = build(x);
  Values sources = {x};
  std::ranges::copy(trainable_variables(), std::back_inserter(sources));
  const Values slopes = gradients(reduce_sum(sin(ys[0])), sources, {.missing = MissingGradient::zeros});
  const Session session;
  session.run(global_variables_initializer());

  const ScratchFolder folder;
  const char* kept = std::getenv("ENGINE_TEST_EXPORTS");
  for (const auto& [suffix, results] : {std::pair("", ys), {"-gradients", slopes}}) {
    for (const int64_t size : {5, 8}) {
      INFO(suffix << " with sizes of " << size);
      const std::string stem =
          (kept != nullptr ? kept : folder.path("")) + '/' + name + suffix + '-' + std::to_string(size);
      OnnxOptions options;
      for (const Value& result : results)
        options.outputs.emplace_back(result, "y" + std::to_string(options.outputs.size()));
      write_onnx(session, stem + ".onnx", options);
      Shape sizes;
      for (const int64_t dim : shape) sizes.push_back(dim < 0 ? size + sizes.rank() : dim);
      NamedTensors data = {{"x", random_tensor(float32, sizes, 1)}};
      const Graph read = read_file(stem + ".onnx");
      CHECK(read.value("x").shape() == shape);
      const Session reader(read);
      for (const OnnxValue& output : options.outputs) {
        data[output.name] = session.run(output.value, {{x, data["x"]}});
        CHECK(difference(reader.run(read.value(output.name), {{"x", data["x"]}}), data[output.name], 1e-4) == "");
      }
      write_npz(data, stem + ".npz");
    }
  }
}

TEST_CASE("Feed-forward and convolutional layers are written as ONNX", "[onnx_models]") {
  check_export("dense", {-1, 4}, [](const Value& x) -> Values {
    return {nn::softmax(Dense(3)(LayerNorm()(Dropout(0.5)(nn::gelu(Dense(6)(x)), Mode::inference))))};
  });
  for (const Shape& shape : {Shape{-1, 9, 8, 2}, Shape{-1, -1, -1, 2}}) {
    check_export(shape[1] < 0 ? "any-images" : "images", shape, [](const Value& x) -> Values {
      const Value first = Conv2D(4, {3, 3}, {.strides = {2, 2}, .padding = nn::Padding::same})(x);
      const Value pooled =
          nn::max_pool(nn::relu(BatchNorm()(first, Mode::inference)), {.ksize = {2}, .padding = nn::Padding::same});
      const Value grouped = nn::conv2d(pooled, variable(random_tensor(float32, {2, 2, 2, 6}, 2)),
                                       {.padding = nn::Padding::same, .dilations = {2}});
      const Value deep = nn::depthwise_conv2d(grouped, variable(random_tensor(float32, {1, 2, 6, 2}, 3)),
                                              {.strides = {2}, .padding = nn::Padding::same});
      return {nn::avg_pool(image::resize(deep, {5, 4}), {.ksize = {3}, .strides = {2}, .padding = nn::Padding::same})};
    });
  }
}

TEST_CASE("Recurrent layers and attention are written as ONNX", "[onnx_models]") {
  for (const Shape& shape : {Shape{-1, 3, 4}, Shape{-1, -1, 4}}) {
    const std::string length = shape[1] < 0 ? "-looped" : "-unrolled";
    check_export("lstm" + length, shape,
                 [](const Value& x) -> Values { return {LSTM(3, {.return_sequences = true})(x)}; });
    check_export("gru" + length, shape, [](const Value& x) -> Values {
      return {GRU(3).run(x, {.lengths = range(index(engine::shape(x), {0})) % 4}).output};
    });
  }
  check_export("attention", {-1, -1, 4}, [](const Value& x) -> Values {
    const Value tokens = Embedding(4, 4)(argmax(x, -1));
    return {MultiHeadAttention(2, 3, {.causal = true})(x + tokens)};
  });
}

TEST_CASE("Branches and loops are written as ONNX", "[onnx_models]") {
  check_export("branches", {-1, 2}, [](const Value& x) -> Values {
    const Variable scale = variable(1.5F, "scale");
    Value chosen = cond(size(x) > 12, [&] { return exp(x) * scale; }, [&] { return tanh(x * x); });
    const Value y = switch_case(
        size(x) % 3,
        std::vector<Branch>{[&] { return -chosen; }, [&] { return square(sin(chosen)); }, [&] { return chosen; }});
    return {gradients(y, {x})[0], y};
  });
  check_export("branch-in-loop", {-1}, [](const Value& x) -> Values {
    const auto step = [&](const Values& state) -> Values {
      return {state[0] + 1,
              cond(equal(state[0] % 2, 0), [&] { return cos(state[1] * x); }, [&] { return sin(state[1]); })};
    };
    return {while_loop([&](const Values& state) { return state[0] < size(x) - 5; }, step, {0, x})[1]};
  });
  check_export("loop-in-loop", {-1, -1}, [](const Value& x) -> Values {
    const auto add = [](const Value& sum, const Value& next) { return tanh(sum + next); };
    return {map_fn([&](const Value& row) { return scan(add, row, {}, {.reverse = true}); }, x)};
  });
  check_export("second-derivative", {-1, 3}, [](const Value& x) -> Values {
    return {
        gradients(scan([](const Value& state, const Value& row) { return sin(state * row); }, x, ones({3})), {x})[0]};
  });
}

}  // namespace
}  // namespace engine::test
