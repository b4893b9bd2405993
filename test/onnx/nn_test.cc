// The values and the derivatives of ONNX's ops of neural networks, with every way of knowing their inputs.
#include <cctype>

#include "engine/gradients.h"
#include "engine/math.h"
#include "test/onnx/nn_cases.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

enum class Knowledge { shapes, ranks, constants };

// A case as a model, whose inputs are x0, x1... and whose outputs are y0, y1...
struct OneNode {
  OneNode(const NnCase& row, Knowledge knowledge, DType floats = float32) {
    OnnxGraph model;
    Names input_names, output_names;
    for (const std::string& text : row.inputs) {
      const std::string name = text.empty() ? "" : "x" + std::to_string(input_names.size());
      input_names.push_back(name);
      if (text.empty()) continue;
      const bool is_typed = std::isalpha(static_cast<unsigned char>(text[0])) != 0;
      const Tensor tensor = is_typed ? parse_tensor(text) : parse_tensor(text).cast(floats);
      if (knowledge == Knowledge::constants && input_names.size() > 1) {
        model.initializer(name, tensor);
        continue;
      }
      if (!is_typed) differentiable.emplace_back(name, feeds.size());
      feeds.push_back({name, tensor});
      const bool has_shape = knowledge != Knowledge::ranks || is_typed;
      model.input(name, tensor.dtype(), has_shape ? tensor.shape() : Shape::unknown(tensor.rank()));
    }
    for (const std::string& text : row.outputs) {
      output_names.push_back(text.empty() && row.error.empty() ? "" : "y" + std::to_string(output_names.size()));
      if (!output_names.back().empty()) outputs.emplace_back(output_names.back(), text);
    }
    graph = model.node(row.op, input_names, output_names, row.attrs).import({}, row.opset);
  }

  Graph graph;
  std::vector<Feed> feeds;
  // The names of the inputs, with their places among the feeds, and those of the outputs, with their values.
  std::vector<std::pair<std::string, size_t>> differentiable;
  std::vector<std::pair<std::string, std::string>> outputs;
};

Tensor moved(const Tensor& from, const Tensor& direction, double step) {
  Tensor result = from.clone();
  for (int64_t i = 0; i < from.size(); ++i) result.values<double>()[i] += step * direction.values<double>()[i];
  return result;
}

// Compares the slope of `y` in a random direction with central differences, and gives it.
Value check_slope(const OneNode& model, const Value& y, uint32_t seed) {
  constexpr double kStep = 1e-6;
  std::vector<Feed> ahead = model.feeds, behind = model.feeds;
  Operands terms;
  for (const auto& [name, place] : model.differentiable) {
    const Tensor& at = model.feeds[place].tensor;
    const Tensor direction = random_tensor(float64, at.shape(), ++seed);
    ahead[place].tensor = moved(at, direction, kStep);
    behind[place].tensor = moved(at, direction, -kStep);
    terms.emplace_back(
        reduce_sum(gradients(y, {model.graph.value(name)}, {.missing = MissingGradient::zeros})[0] * direction));
  }
  Value slope = add_n(terms);
  const Session session(model.graph);
  const double rise = session.run(y, ahead).item<double>() - session.run(y, behind).item<double>();
  CHECK(difference(session.run(slope, model.feeds), Tensor(rise / (2 * kStep)), 1e-5) == "");
  return slope;
}

TEST_CASE("ONNX's neural-network ops give the specified values, whatever is known of their inputs") {
  for (const NnCase& row : nn_cases()) {
    if (!row.error.empty()) continue;
    for (const Knowledge knowledge : {Knowledge::shapes, Knowledge::ranks, Knowledge::constants}) {
      CAPTURE(row.op, row.outputs, knowledge);
      CHECK_NOTHROW([&] {
        const OneNode model(row, knowledge);
        const Session session(model.graph);
        for (const auto& [name, expected] : model.outputs) {
          const Value output = model.graph.value(name);
          CHECK(difference(session.run(output, model.feeds), expected.c_str()) == "");
          CHECK(output.shape().has_rank());
        }
      }());
    }
  }
}

TEST_CASE("ONNX's neural-network ops keep 16-bit floats") {
  for (const NnCase& row : nn_cases()) {
    if (!row.error.empty() || row.outputs[0].empty()) continue;
    CAPTURE(row.op, row.outputs);
    CHECK_NOTHROW([&] {
      const OneNode model(row, Knowledge::shapes, float16);
      if (model.differentiable.empty()) return;
      const Tensor actual = Session(model.graph).run(model.graph.value("y0"), model.feeds);
      CHECK(difference(actual, parse_tensor(row.outputs[0]).cast(float16)) == "");
    }());
  }
}

TEST_CASE("ONNX's neural-network ops have first and second derivatives") {
  for (const NnCase& row : nn_cases()) {
    if (!row.error.empty()) continue;
    CAPTURE(row.op, row.outputs);
    CHECK_NOTHROW([&] {
      OneNode model(row, Knowledge::ranks, float64);
      if (model.differentiable.empty()) return;
      const Scope scope = model.graph.as_default();
      // Off the ties and the pixels' centres, where there is no slope.
      uint32_t seed = 0;
      for (const auto& [name, place] : model.differentiable) {
        Tensor& tensor = model.feeds[place].tensor;
        tensor = moved(tensor, random_tensor(float64, tensor.shape(), ++seed), 0.1);
      }
      Operands terms;
      for (const auto& [name, expected] : model.outputs) {
        const Value output = model.graph.value(name);
        if (output.dtype() != float64) continue;
        const Tensor weights = random_tensor(float64, parse_tensor(expected).shape(), ++seed);
        terms.emplace_back(reduce_sum(square(output + weights) * weights));
      }
      check_slope(model, check_slope(model, add_n(terms), 100), 200);
    }());
  }
}

TEST_CASE("A neural-network op that cannot be right fails the run with the cause") {
  for (const NnCase& row : nn_cases()) {
    if (row.error.empty()) continue;
    CAPTURE(row.op);
    const OneNode model(row, Knowledge::shapes);
    const std::string message = error_of([&] { Session(model.graph).run(model.graph.value("y0"), model.feeds); });
    CAPTURE(message);
    CHECK(message.find(row.error) != std::string::npos);
  }
}

}  // namespace
}  // namespace engine::test
