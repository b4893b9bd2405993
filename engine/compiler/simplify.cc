// The rules of simplification. Most undo what gradients must do for want of shapes: broadcasts, empty sums, ones.
#include "engine/compiler/simplify.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "engine/compiler/patterns.h"
#include "engine/compiler/slice_sums.h"
#include "engine/graph/build.h"

namespace engine::internal {
namespace {

Value input(const Node& node, int index = 0) { return Access::value(node.inputs[index]); }
const Shape& shape_of(const Node& node) { return node.outputs[0].shape; }

bool is_one_of(const Node& node, std::initializer_list<std::string_view> types) {
  return std::ranges::find(types, node.type) != types.end();
}

// `value` reshaped if it has the elements for that, and otherwise broadcast.
Value in_shape(const Value& value, const Shape& shape) {
  if (value.shape() == shape) return value;
  return make_op(value.shape().num_elements() == shape.num_elements() ? "Reshape" : "BroadcastTo", {value, shape});
}

// The one element that a constant repeats; unset if it is not such a constant.
Tensor repeated_element(Output value) {
  const Tensor& data = value.info().value;
  if (!kPlain.contains(data.dtype()) || data.size() == 0) return {};
  const size_t width = size_of(data.dtype());
  const auto* bytes = static_cast<const std::byte*>(data.data());
  return std::memcmp(bytes, bytes + width, data.byte_size() - width) == 0 ? Tensor::wrap(data.dtype(), Shape(), bytes)
                                                                          : Tensor();
}

// Zeros match only with their sign.
bool holds_only(Output value, double number) {
  const Tensor element = repeated_element(value);
  return element.has_value() && element.item<double>() == number &&
         std::signbit(element.item<double>()) == std::signbit(number);
}

Value broadcasts_and_views(const Node& node) {
  const int64_t count = shape_of(node).num_elements();
  const Shape& from = node.input(0).shape;
  if (node.type == "Fill") return in_shape(input(node, 1), shape_of(node));
  if (is_one_of(node, {"BroadcastTo", "Tile", "Slice", "Sum", "Mean", "Prod", "Max", "Min"}) &&
      from.num_elements() == count) {
    return in_shape(input(node), shape_of(node));
  }
  if (node.type == "Tile" &&
      std::ranges::equal(from, shape_of(node), [](int64_t a, int64_t b) { return a == 1 || a == b; })) {
    return in_shape(input(node), shape_of(node));
  }
  if (node.def->is_view && from == shape_of(node)) return input(node);
  const Node* broadcast =
      node.def->is_view || node.type == "BroadcastTo" ? producer(node.inputs[0], "BroadcastTo") : nullptr;
  if (broadcast == nullptr) return {};
  if (broadcast->input(0).shape.num_elements() == 1)
    return in_shape(in_shape(input(*broadcast), Shape()), shape_of(node));
  return node.def->is_view ? Value() : in_shape(input(*broadcast), shape_of(node));
}

Value identities(const Node& node) {
  const auto operand = [&](int index) { return in_shape(input(node, index), shape_of(node)); };
  if (is_one_of(node, {"Mul", "RealDiv", "Pow"}) && holds_only(node.inputs[1], 1)) return operand(0);
  if (node.type == "Mul" && holds_only(node.inputs[0], 1)) return operand(1);
  if (node.type == "Sub" && holds_only(node.inputs[1], 0)) return operand(0);
  if (node.type == "Cast" && node.input(0).dtype == node.outputs[0].dtype) return operand(0);
  if (node.type == "Neg" && producer(node.inputs[0], "Neg") != nullptr) return input(*node.inputs[0].node);
  if (!is_floating(node.outputs[0].dtype)) return {};
  if (node.type == "Pow" && holds_only(node.inputs[1], 2))
    return in_shape(make_op("Square", {input(node)}), shape_of(node));
  if (const Tensor divisor = node.type == "RealDiv" ? repeated_element(node.inputs[1]) : Tensor();
      divisor.has_value()) {
    // Only a power of two has an exact reciprocal, and only a moderate one has it in every type.
    int exponent = 0;
    if (std::frexp(divisor.item<double>(), &exponent) == 0.5 && std::abs(exponent) < 14) {
      return in_shape(make_op("Mul", {input(node), 1 / divisor.item<double>()}), shape_of(node));
    }
  }
  return {};
}

// An op that broadcasts by itself needs no broadcast operand, and may then have far fewer elements to compute.
Value before_broadcasting(const Node& node, const KernelTable& kernels) {
  const bool broadcasts =
      node.inputs.size() == 1 || is_one_of(node, {"AddV2", "Sub", "Mul", "RealDiv", "Maximum", "Minimum", "Pow",
                                                  "SquaredDifference", "DivNoNan", "SelectV2"});
  if (!broadcasts || !is_elementwise(node, kernels)) return {};
  Operands operands;
  bool changed = false;
  for (const Output& operand : node.inputs) {
    const Node* broadcast = producer(operand, "BroadcastTo");
    const Tensor element = operand.info().value.size() > 1 ? repeated_element(operand) : Tensor();
    operands.push_back(element.has_value()
                           ? Operand(element)
                           : Operand(Access::value(broadcast != nullptr ? broadcast->inputs[0] : operand)));
    changed |= element.has_value() || broadcast != nullptr;
  }
  return changed ? in_shape(make_op(node.type, operands, node.attrs), shape_of(node)) : Value();
}

std::vector<int64_t> permutation_of(const Node& transpose) {
  std::vector<int64_t> axes = *NodeView(transpose).integers(1);
  for (int64_t& axis : axes) axis += axis < 0 ? std::ssize(axes) : 0;
  return axes;
}

Value transposes(const Node& node) {
  if (node.type != "Transpose") return {};
  std::vector<int64_t> axes = permutation_of(node);
  if (const Node* inner = producer(node.inputs[0], "Transpose")) {
    const std::vector<int64_t> first = permutation_of(*inner);
    for (int64_t& axis : axes) axis = first[axis];
    return make_op("Transpose", {input(*inner), axes});
  }
  std::erase_if(axes, [&](int64_t axis) { return node.input(0).shape[axis] == 1; });
  return std::ranges::is_sorted(axes) ? in_shape(input(node), shape_of(node)) : Value();
}

Value transposes_into_products(const Node& node) {
  if (!is_one_of(node, {"MatMul", "BatchMatMulV2"})) return {};
  for (const int side : {0, 1}) {
    const Node* transpose = producer(node.inputs[side], "Transpose");
    if (transpose == nullptr) continue;
    std::vector<int64_t> axes = permutation_of(*transpose);
    std::swap(axes.rbegin()[0], axes.rbegin()[1]);
    if (!std::ranges::is_sorted(axes)) continue;
    const char* flag =
        node.type == "MatMul" ? (side == 0 ? "transpose_a" : "transpose_b") : (side == 0 ? "adj_x" : "adj_y");
    Attrs attrs = node.attrs;
    set_attr(attrs, flag, !node.attr<bool>(flag));
    return make_op(node.type, {input(side == 0 ? *transpose : node), side == 1 ? input(*transpose) : input(node, 1)},
                   attrs);
  }
  return {};
}

// The gradient of weights that every iteration of an unrolled loop uses is a sum of thin products, each of which writes
// a whole matrix. Joined along their depth, they are one product.
Value sums_of_products(const Node& node) {
  if (node.type != "AddN") return {};
  Operands lefts, rights, others;
  for (const Output& term : node.inputs) {
    const Node* product = producer(term, "MatMul");
    if (product != nullptr && product->attr<bool>("transpose_a") && !product->attr<bool>("transpose_b") &&
        product->input(0).shape.num_elements() + product->input(1).shape.num_elements() <
            2 * shape_of(node).num_elements()) {
      lefts.emplace_back(input(*product, 0));
      rights.emplace_back(input(*product, 1));
    } else {
      others.emplace_back(Access::value(term));
    }
  }
  if (lefts.size() < 3) return {};
  lefts.emplace_back(0);
  rights.emplace_back(0);
  others.emplace_back(
      make_op("MatMul", {make_op("ConcatV2", lefts), make_op("ConcatV2", rights)}, {{"transpose_a", true}}));
  return make_op("AddN", others);
}

}  // namespace

Value simplify(const Node& node, const KernelTable& kernels) {
  if (node.effect != Effect::none || node.inputs.empty() || node.outputs.size() != 1 ||
      !kPlain.contains(node.outputs[0].dtype) || shape_of(node).num_elements() <= 0 || !is_static(node)) {
    return {};
  }
  for (const auto rule :
       {broadcasts_and_views, identities, transposes, transposes_into_products, sums_of_products, sums_of_slices}) {
    if (Value simpler = rule(node); simpler.has_value()) return simpler;
  }
  return before_broadcasting(node, kernels);
}

}  // namespace engine::internal
