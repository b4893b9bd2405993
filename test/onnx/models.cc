// Writing small ONNX models in tests, and checking single nodes.
#include "test/onnx/models.h"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "engine/core/fail.h"
#include "engine/core/files.h"
#include "engine/gradients.h"
#include "engine/io/onnx/tensors.h"
#include "engine/math.h"
#include "engine/session.h"

namespace engine::test {
namespace {

using internal::text;
using Feeds = std::vector<std::pair<Value, Tensor>>;
using Kind = pb::AttributeProto;

pb::AttributeProto named(const char* name, Kind::Kind kind) {
  pb::AttributeProto proto;
  proto.set_name(name);
  proto.set_type(kind);
  return proto;
}

void declare(pb::ValueInfoProto& info, const std::string& name, DType dtype, const Shape& shape) {
  info.set_name(name);
  if (dtype == DType::invalid) return;
  pb::TensorType& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(internal::onnx::element_type(dtype)));
  if (shape.has_rank()) type.mutable_shape();
  for (const int64_t length : shape) {
    pb::Dimension& dim = *type.mutable_shape()->add_dim();
    length >= 0 ? dim.set_dim_value(length) : dim.set_dim_param(text("{}_{}", name, type.shape().dim_size()));
  }
}

Tensor run(const Session& session, const Value& fetch, const Feeds& feeds) {
  std::vector<Feed> fed;
  for (const auto& [value, tensor] : feeds) fed.push_back({value, tensor});
  return session.run(fetch, fed);
}

// A scalar to which each element matters in its own way.
Value weighted_sum(const Session& session, const Value& y, const Feeds& feeds) {
  return reduce_sum(y * random_tensor(float64, run(session, y, feeds).shape(), 7, 0.5, 1.5));
}

std::string check_gradients(const Session& session, const Value& y, const Feeds& feeds, int orders) {
  constexpr double kStep = 1e-5;
  const Value loss = weighted_sum(session, y, feeds);
  for (size_t i = 0; i < feeds.size(); ++i) {
    if (feeds[i].second.dtype() != float64) continue;
    const Value gradient = gradients(loss, {feeds[i].first}, {.missing = MissingGradient::zeros})[0];
    Tensor expected(float64, feeds[i].second.shape());
    for (int64_t element = 0; element < expected.size(); ++element) {
      for (const double sign : {1.0, -1.0}) {
        Feeds moved = feeds;
        moved[i].second = feeds[i].second.clone();
        moved[i].second.values<double>()[element] += sign * kStep;
        expected.values<double>()[element] += sign * run(session, loss, moved).item<double>() / (2 * kStep);
      }
    }
    std::string problem = difference(run(session, gradient, feeds), expected, 1e-5);
    if (problem.empty() && orders > 1) problem = check_gradients(session, gradient, feeds, orders - 1);
    if (!problem.empty()) return text("the gradient to {}: {}", feeds[i].first.name(), problem);
  }
  return "";
}

enum class Known { data, shapes, ranks, nothing };

std::string check_node(const NodeCase& node, Known known, bool derivatives) {
  OnnxGraph model;
  Names inputs, outputs;
  std::vector<std::pair<std::string, Tensor>> fed;
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    Tensor input = node.inputs[i];
    inputs.push_back(input.has_value() ? text("in{}", i) : "");
    if (!input.has_value()) continue;
    if (derivatives && is_floating(input.dtype())) input = input.cast(float64);
    if (known == Known::data || std::ranges::count(node.constants, i) > 0) {
      model.initializer(inputs.back(), input);
      continue;
    }
    const Shape lengths = known == Known::shapes ? input.shape() : Shape::unknown(input.rank());
    model.input(inputs.back(), input.dtype(), known == Known::nothing ? Shape::unknown() : lengths);
    fed.emplace_back(inputs.back(), input);
  }
  for (size_t i = 0; i < node.outputs.size(); ++i)
    outputs.push_back(node.outputs[i].has_value() ? text("out{}", i) : "");
  const Graph graph = model.node(node.op, inputs, outputs, node.attrs).import({}, node.opset);
  const Session session(graph, {.threads = 1});
  Feeds feeds;
  for (const auto& [name, tensor] : fed) feeds.emplace_back(graph.value(name), tensor);
  if (derivatives) return check_derivatives(graph.value(outputs[0]), feeds);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].empty()) continue;
    const Value output = graph.value(outputs[i]);
    const std::string problem = difference(run(session, output, feeds), node.outputs[i], node.tolerance);
    if (!problem.empty()) return text("output {}: {}", i, problem);
    if (!output.shape().is_compatible_with(node.outputs[i].shape())) return text("output {} is {}", i, output.shape());
  }
  return "";
}

}  // namespace

OnnxAttr::OnnxAttr(const char* name, int64_t value) : proto(named(name, Kind::INT)) { proto.set_i(value); }

OnnxAttr::OnnxAttr(const char* name, double value) : proto(named(name, Kind::FLOAT)) {
  proto.set_f(static_cast<float>(value));
}

OnnxAttr::OnnxAttr(const char* name, const char* value) : proto(named(name, Kind::STRING)) { proto.set_s(value); }

OnnxAttr::OnnxAttr(const char* name, DType value)
    : OnnxAttr(name, static_cast<int>(internal::onnx::element_type(value))) {}

OnnxAttr::OnnxAttr(const char* name, std::initializer_list<int> values) : proto(named(name, Kind::INTS)) {
  for (const int value : values) proto.add_ints(value);
}

OnnxAttr::OnnxAttr(const char* name, std::initializer_list<double> values) : proto(named(name, Kind::FLOATS)) {
  for (const double value : values) proto.add_floats(static_cast<float>(value));
}

OnnxAttr::OnnxAttr(const char* name, const Names& values) : proto(named(name, Kind::STRINGS)) {
  for (const std::string& value : values) proto.add_strings(value);
}

OnnxAttr::OnnxAttr(const char* name, const Tensor& value) : proto(named(name, Kind::TENSOR)) {
  internal::onnx::set_tensor(*proto.mutable_t(), value);
}

OnnxAttr::OnnxAttr(const char* name, const OnnxGraph& value) : proto(named(name, Kind::GRAPH)) {
  *proto.mutable_g() = value.proto;
}

OnnxGraph& OnnxGraph::input(const std::string& name, DType dtype, const Shape& shape) {
  declare(*proto.add_input(), name, dtype, shape);
  return *this;
}

OnnxGraph& OnnxGraph::initializer(const std::string& name, const TensorText& value) {
  pb::TensorProto& tensor = *proto.add_initializer();
  tensor.set_name(name);
  internal::onnx::set_tensor(tensor, value);
  return *this;
}

OnnxGraph& OnnxGraph::node(const std::string& op, const Names& inputs, const Names& outputs, const OnnxAttrs& attrs) {
  pb::NodeProto& node = *proto.add_node();
  const size_t dot = op.rfind('.');
  node.set_op_type(op.substr(dot + 1));
  if (dot != std::string::npos) node.set_domain(op.substr(0, dot));
  node.mutable_input()->Assign(inputs.begin(), inputs.end());
  node.mutable_output()->Assign(outputs.begin(), outputs.end());
  for (const OnnxAttr& attr : attrs) *node.add_attribute() = attr.proto;
  return *this;
}

OnnxGraph& OnnxGraph::output(const std::string& name, DType dtype, const Shape& shape) {
  declare(*proto.add_output(), name, dtype, shape);
  return *this;
}

pb::ModelProto OnnxGraph::model(int opset) const {
  pb::ModelProto model;
  model.set_ir_version(10);
  *model.mutable_graph() = proto;
  std::set<std::string> domains = {""};
  for (const pb::NodeProto& node : proto.node()) domains.insert(node.domain());
  for (const std::string& domain : domains) {
    pb::OperatorSet& set = *model.add_opset_import();
    set.set_domain(domain);
    set.set_version(domain.empty() ? opset : 1);
  }
  return model;
}

Graph OnnxGraph::import(const ImportOptions& options, int opset) const {
  const std::string bytes = model(opset).SerializeAsString();
  if (const char* folder = std::getenv("ENGINE_TEST_EXPORTS")) {  // The fuzzer's first inputs.
    internal::write_bytes(text("{}/seed-{}", folder, std::hash<std::string>()(bytes)), {bytes});
  }
  return import_graph_def(bytes, options);
}

std::string check_node(const NodeCase& node) {
  constexpr const char* kKnown[] = {"data", "shapes", "ranks", "nothing"};
  std::string problem;
  const auto check = [&](Known known, bool derivatives) {
    if (!problem.empty()) return;
    const std::string error = error_of([&] { problem = check_node(node, known, derivatives); });
    if (error != "no error") problem = error;
    if (!problem.empty()) problem = text("{}, with {} known: {}", node.op, kKnown[static_cast<int>(known)], problem);
  };
  for (const Known known : {Known::data, Known::shapes, Known::ranks}) check(known, false);
  if (node.any_rank) check(Known::nothing, false);
  if (node.smooth) check(Known::ranks, true);
  return problem;
}

std::string check_derivatives(const Value& y, const Feeds& feeds) {
  return check_gradients(Session(y.graph(), {.threads = 1}), y, feeds, 2);
}

}  // namespace engine::test
