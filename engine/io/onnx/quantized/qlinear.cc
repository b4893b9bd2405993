// ONNX Runtime's ops that stand for an ordinary one between dequantized inputs and a quantized result.
#include "engine/io/onnx/frame.h"
#include "engine/io/onnx/nn/sliding.h"
#include "engine/io/onnx/quantized/families.h"
#include "engine/math.h"
#include "engine/nn.h"
#include "engine/ops/quantized/integers.h"

namespace engine::internal::onnx {
namespace {

// The standard op `op` of `inputs`, with the node's attributes and outputs.
Outputs convert_as(const NodeContext& node, const std::string& op, const Values& inputs) {
  NodeState& own = node.state();
  pb::NodeProto proto;
  proto.set_op_type(op);
  *proto.mutable_output() = own.proto.output();
  NodeState state = {proto, own.frame, own.attributes, {}, std::vector<bool>(inputs.size()), own.outputs};
  for (const Value& input : inputs) {
    proto.add_input();
    state.inputs.push_back({input});
  }
  NodeContext stand_in(state);
  Outputs outputs = (*converters().find("", op))(stand_in);
  own.attributes = std::move(state.attributes);
  return outputs;
}

// Input `index`, whose scale and zero point follow it.
Value real_input(const NodeContext& node, int index) {
  const Value x = node.input(index);
  return linear_dequantize(x, parameter(node, index + 1), zero_point(node, index + 2, x.dtype()));
}

// With the scale and the zero point that are the inputs from `first` on. The type is that of input `like`.
Value rounded(const NodeContext& node, const Value& y, int first, int like = 0) {
  return linear_quantize(y, parameter(node, first), zero_point(node, first + 1, node.input(like).dtype()));
}

Converter as_unary(std::string op) {
  return [op = std::move(op)](NodeContext& node) -> Outputs {
    return rounded(node, convert_as(node, op, {real_input(node, 0)})[0], 3);
  };
}

Converter as_pool(std::string op) {
  return [op = std::move(op)](NodeContext& node) -> Outputs {
    if (!node.flag("channels_last")) return as_unary(op)(node);
    const int rank = node.rank(0);
    return rounded(node,
                   to_channels_last(convert_as(node, op, {to_channels_first(real_input(node, 0), rank)})[0], rank), 3);
  };
}

Outputs qlinear_softmax(NodeContext& node) {
  const Value x = real_input(node, 0);
  const int rank = node.rank(0), axis = wrap_axis(node.integer("axis", -1), rank);
  if (node.integer("opset") >= 13 || axis == rank - 1) return rounded(node, nn::softmax(x, {.axis = axis}), 3);
  // Before opset 13 the classes are all the axes from this one on.
  const Value rows = reshape(x, {product(lengths_of(x, 0, axis)), product(lengths_of(x, axis, rank))});
  return rounded(node, reshape(nn::softmax(rows), shape(x)), 3);
}

Outputs qlinear_concat(NodeContext& node) {
  Values parts;
  for (int index = 2; index < node.num_inputs(); index += 3) parts.push_back(real_input(node, index));
  return rounded(node, concat(parts, node.integer("axis")), 0, 2);
}

Outputs qlinear_reduce_mean(NodeContext& node) {
  const Integers axes = node.integers("axes");
  const ReduceOptions options = {.keepdims = node.flag("keepdims", true)};
  return rounded(node, reduce_mean(real_input(node, 0), axes.empty() ? Operand() : Operand(axes), options), 3);
}

// The weights are [directions, inputs, gates], with a scale for each direction or each gate. The states stay floats,
// which ONNX Runtime rounds at each step.
Outputs dynamic_quantize_lstm(NodeContext& node) {
  constexpr int kLstmInputs = 8;
  Values inputs;
  for (int index = 0; index < kLstmInputs; ++index) inputs.push_back(node.optional_input(index));
  for (const int index : {1, 2}) {
    const Value weights = fitted(node.input(index), Shape::unknown(3));
    const auto part = [&](int offset) {
      const Value value = parameter(node, kLstmInputs + 2 * (index - 1) + offset);
      return value.shape().rank() == 0 ? value : reshape(value, {length_of(weights, 0), 1, -1});
    };
    inputs[index] = transpose(linear_dequantize(weights, part(0), part(1)), {0, 2, 1});
  }
  return convert_as(node, "LSTM", inputs);
}

}  // namespace

void register_qlinear_converters(ConverterTable& table) {
  const auto add = [&](std::string_view op, Converter converter) {
    table.add("com.microsoft", op, std::move(converter));
  };
  add("QLinearAdd",
      [](NodeContext& node) -> Outputs { return rounded(node, real_input(node, 0) + real_input(node, 3), 6); });
  add("QLinearMul",
      [](NodeContext& node) -> Outputs { return rounded(node, real_input(node, 0) * real_input(node, 3), 6); });
  add("QLinearWhere", [](NodeContext& node) -> Outputs {
    return rounded(node, where(node.input(0), real_input(node, 1), real_input(node, 4)), 7, 1);
  });
  add("QLinearSigmoid", as_unary("Sigmoid"));
  add("QLinearLeakyRelu", as_unary("LeakyRelu"));
  add("QLinearAveragePool", as_pool("AveragePool"));
  add("QLinearGlobalAveragePool", as_pool("GlobalAveragePool"));
  add("QLinearSoftmax", qlinear_softmax);
  add("QLinearConcat", qlinear_concat);
  add("QLinearReduceMean", qlinear_reduce_mean);
  add("DynamicQuantizeLSTM", dynamic_quantize_lstm);
}

}  // namespace engine::internal::onnx
