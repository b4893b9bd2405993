// Writing small ONNX models in tests, and checking single nodes.
#pragma once

#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "engine/graph_files.h"
#include "proto/onnx.pb.h"
#include "test/support/tensors.h"

namespace engine::test {

namespace pb = proto::onnx;

using Names = std::vector<std::string>;

struct OnnxGraph;

struct OnnxAttr {
  OnnxAttr(const char* name, int value) : OnnxAttr(name, int64_t{value}) {}
  OnnxAttr(const char* name, int64_t value);
  OnnxAttr(const char* name, double value);
  OnnxAttr(const char* name, const char* value);
  // The number of the type.
  OnnxAttr(const char* name, DType value);
  OnnxAttr(const char* name, std::initializer_list<int> values);
  OnnxAttr(const char* name, std::initializer_list<double> values);
  OnnxAttr(const char* name, const Names& values);
  OnnxAttr(const char* name, const Tensor& value);
  OnnxAttr(const char* name, const OnnxGraph& value);

  pb::AttributeProto proto;
};

using OnnxAttrs = std::vector<OnnxAttr>;

struct OnnxGraph {
  OnnxGraph& input(const std::string& name, DType dtype, const Shape& shape);
  OnnxGraph& initializer(const std::string& name, const TensorText& value);
  // An op such as "com.microsoft.Gelu" is of that domain.
  OnnxGraph& node(const std::string& op, const Names& inputs, const Names& outputs, const OnnxAttrs& attrs = {});
  OnnxGraph& output(const std::string& name, DType dtype = DType::invalid, const Shape& shape = Shape::unknown());

  // It imports version 1 of every other domain that its nodes use.
  pb::ModelProto model(int opset = 21) const;
  Graph import(const ImportOptions& options = {}, int opset = 21) const;

  pb::GraphProto proto;
};

struct NodeCase {
  const char* op;
  // An unset Tensor() leaves an input out.
  std::vector<TensorText> inputs;
  std::vector<TensorText> outputs;
  OnnxAttrs attrs = {};
  int opset = 21;
  // Inputs that are always initializers.
  std::vector<int> constants = {};
  // Whether it also works when the file declares no ranks.
  bool any_rank = true;
  // Whether to check first and second derivatives by central differences, in float64.
  bool smooth = false;
  double tolerance = -1;
};

// Empty if the node gives its outputs when the inputs are initializers, and when they are fed with known shapes, with
// unknown lengths and with unknown ranks. Otherwise it says what went wrong.
std::string check_node(const NodeCase& node);

// Empty if the gradient of a weighted sum of `y`, and the gradient of a weighted sum of that, agree with central
// differences for each float64 feed.
std::string check_derivatives(const Value& y, const std::vector<std::pair<Value, Tensor>>& feeds);

}  // namespace engine::test
