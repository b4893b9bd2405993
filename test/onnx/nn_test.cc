// The values and the derivatives of ONNX's ops of neural networks, with every way of knowing their inputs.
#include <cctype>

#include "engine/io/onnx/tensors.h"
#include "test/onnx/nn_cases.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

namespace onnx = internal::onnx;
namespace pb = proto::onnx;

enum class Knowledge { shapes, ranks, constants };

template <class T, class List>
bool copy_list(const Attr& value, List& list) {
  if (!value.is<std::vector<T>>()) return false;
  for (const T& element : value.as<std::vector<T>>()) *list.Add() = element;
  return true;
}

void write_attribute(const Attr& value, pb::AttributeProto& proto) {
  using Kind = pb::AttributeProto;
  if (value.is<int64_t>()) {
    proto.set_type(Kind::INT);
    proto.set_i(value.as<int64_t>());
  } else if (value.is<float>()) {
    proto.set_type(Kind::FLOAT);
    proto.set_f(value.as<float>());
  } else if (value.is<std::string>()) {
    proto.set_type(Kind::STRING);
    proto.set_s(value.as<std::string>());
  } else if (copy_list<int64_t>(value, *proto.mutable_ints())) {
    proto.set_type(Kind::INTS);
  } else if (copy_list<float>(value, *proto.mutable_floats())) {
    proto.set_type(Kind::FLOATS);
  } else if (copy_list<std::string>(value, *proto.mutable_strings())) {
    proto.set_type(Kind::STRINGS);
  }
}

// A case as a model, whose inputs are x0, x1... and whose outputs are y0, y1...
struct OneNode {
  OneNode(const NnCase& row, Knowledge knowledge, DType floats = float32) {
    pb::ModelProto model;
    model.set_ir_version(10);
    model.add_opset_import()->set_version(row.opset);
    pb::NodeProto& node = *model.mutable_graph()->add_node();
    const size_t dot = row.op.rfind('.');
    node.set_op_type(row.op.substr(dot + 1));
    if (dot != std::string::npos) {
      node.set_domain(row.op.substr(0, dot));
      model.add_opset_import()->set_domain(node.domain());
      model.mutable_opset_import(1)->set_version(1);
    }
    for (const auto& [name, value] : row.attrs) {
      pb::AttributeProto& attribute = *node.add_attribute();
      attribute.set_name(name);
      write_attribute(value, attribute);
    }
    for (const std::string& text : row.inputs) {
      const std::string name = text.empty() ? "" : "x" + std::to_string(node.input_size());
      node.add_input(name);
      if (text.empty()) continue;
      const bool is_typed = std::isalpha(static_cast<unsigned char>(text[0])) != 0;
      const Tensor tensor = is_typed ? parse_tensor(text) : parse_tensor(text).cast(floats);
      if (knowledge == Knowledge::constants && node.input_size() > 1) {
        pb::TensorProto& initializer = *model.mutable_graph()->add_initializer();
        initializer.set_name(name);
        onnx::set_tensor(initializer, tensor);
        continue;
      }
      if (!is_typed) differentiable.emplace_back(name, feeds.size());
      feeds.push_back({name, tensor});
      pb::ValueInfoProto& input = *model.mutable_graph()->add_input();
      input.set_name(name);
      pb::TensorType& type = *input.mutable_type()->mutable_tensor_type();
      type.set_elem_type(static_cast<int32_t>(onnx::element_type(tensor.dtype())));
      pb::ShapeProto& shape = *type.mutable_shape();
      for (const int64_t length : tensor.shape()) {
        pb::Dimension& dimension = *shape.add_dim();
        if (knowledge != Knowledge::ranks || is_typed) dimension.set_dim_value(length);
      }
    }
    for (const std::string& text : row.outputs) {
      const std::string name = text.empty() && row.error.empty() ? "" : "y" + std::to_string(node.output_size());
      node.add_output(name);
      if (name.empty()) continue;
      model.mutable_graph()->add_output()->set_name(name);
      outputs.emplace_back(name, text);
    }
    graph = import_graph_def(model.SerializeAsString());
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
