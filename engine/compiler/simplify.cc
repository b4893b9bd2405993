// The rules of simplification. Most undo what gradients must do for want of shapes: broadcasts, empty sums, ones.
#include "engine/compiler/simplify.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "engine/compiler/patterns.h"
#include "engine/compiler/slice_sums.h"
#include "engine/ops/support.h"

namespace engine::internal {
namespace {

Value input(const Node& node, int index = 0) { return Access::value(node.inputs[index]); }
const Shape& shape_of(const Node& node) { return node.outputs[0].shape; }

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

// The number that input `index` repeats, if the other input of the node has the result's shape or can be given it.
std::optional<double> repeated_operand(const Node& node, int index) {
  const Tensor element = kReal.contains(node.input(index).dtype) ? repeated_element(node.inputs[index]) : Tensor();
  const bool keeps_shape = count_of(node.inputs[index]) == 1 &&
                           node.input(index).shape.rank() <= std::max(node.input(1 - index).shape.rank(), 0);
  return element.has_value() && (keeps_shape || is_static(node)) ? std::optional(element.item<double>()) : std::nullopt;
}

Value as_result(const Value& value, const Node& node) {
  return is_static(node) ? in_shape(value, shape_of(node)) : value;
}

// Rules for any shapes.

template <int kIndex, int kNeutral>
Value without_neutral_operand(const Node& node) {
  const std::optional<double> number = repeated_operand(node, kIndex);
  return number == kNeutral && !std::signbit(*number) ? as_result(input(node, 1 - kIndex), node) : Value();
}

Value square_for_power(const Node& node) {
  const bool squares = is_floating(node.outputs[0].dtype) && repeated_operand(node, 1) == 2;
  return squares ? as_result(make_op("Square", {input(node)}), node) : Value();
}

// Only a power of two has an exact reciprocal, and only a moderate one has it in every type.
Value product_for_quotient(const Node& node) {
  const std::optional<double> divisor = is_floating(node.outputs[0].dtype) ? repeated_operand(node, 1) : std::nullopt;
  int exponent = 0;
  if (!divisor || std::frexp(*divisor, &exponent) != 0.5 || std::abs(exponent) >= 14) return {};
  return as_result(make_op("Mul", {input(node), 1 / *divisor}), node);
}

Value without_idle_cast(const Node& node) {
  return node.input(0).dtype == node.outputs[0].dtype ? input(node) : Value();
}

Value without_double_negation(const Node& node) {
  const Node* inner = made_by(node.inputs[0], "Neg");
  return inner != nullptr ? input(*inner) : Value();
}

bool has_known_axes(const Node* transpose) { return transpose != nullptr && transpose->input(1).value.has_value(); }

Value fewer_transposes(const Node& node) {
  if (!has_known_axes(&node) || !node.input(0).shape.has_rank()) return {};
  std::vector<int64_t> axes = permutation_of(node);
  if (const Node* inner = made_by(node.inputs[0], "Transpose"); has_known_axes(inner)) {
    const std::vector<int64_t> first = permutation_of(*inner);
    for (int64_t& axis : axes) axis = first[axis];
    return make_op("Transpose", {input(*inner), axes});
  }
  if (is_static(node)) std::erase_if(axes, [&](int64_t axis) { return node.input(0).shape[axis] == 1; });
  return std::ranges::is_sorted(axes) ? as_result(input(node), node) : Value();
}

Value transposes_into_product(const Node& node) {
  for (const int side : {0, 1}) {
    const Node* transpose = made_by(node.inputs[side], "Transpose");
    if (!has_known_axes(transpose) || !transpose->input(0).shape.has_rank()) continue;
    std::vector<int64_t> axes = permutation_of(*transpose);
    std::swap(axes.rbegin()[0], axes.rbegin()[1]);
    // The flags conjugate complex numbers.
    if (!std::ranges::is_sorted(axes) || (node.type != "MatMul" && !kReal.contains(node.outputs[0].dtype))) continue;
    Attrs attrs = node.attrs;
    set_attr(attrs, transpose_flag(node, side), !is_transposed(node, side));
    return make_op(node.type, {input(side == 0 ? *transpose : node), side == 1 ? input(*transpose) : input(node, 1)},
                   attrs);
  }
  return {};
}

// A table of embeddings stays in 16 bits, and only the rows that are looked up are cast.
Value cast_after_gather(const Node& node) {
  const Node* cast = made_by(node.inputs[0], "Cast");
  if (cast == nullptr || (cast->input(0).dtype != float16 && cast->input(0).dtype != bfloat16)) return {};
  const Value rows = make_op("GatherV2", {input(*cast), input(node, 1), input(node, 2)},
                             {{"batch_dims", node.attr<int64_t>("batch_dims")}});
  return make_op("Cast", {rows}, {{"DstT", node.outputs[0].dtype}});
}

// Rules for known shapes.

Value broadcast_for_fill(const Node& node) { return in_shape(input(node, 1), shape_of(node)); }

Value view_for_same_elements(const Node& node) {
  return count_of(node.inputs[0]) == shape_of(node).num_elements() ? in_shape(input(node), shape_of(node)) : Value();
}

Value broadcast_for_tile(const Node& node) {
  const auto is_broadcast = [](int64_t from, int64_t to) { return from == 1 || from == to; };
  const bool broadcasts = std::ranges::equal(node.input(0).shape, shape_of(node), is_broadcast);
  return broadcasts ? in_shape(input(node), shape_of(node)) : Value();
}

Value without_idle_view(const Node& node) { return node.input(0).shape == shape_of(node) ? input(node) : Value(); }

// For a view, a transpose or a broadcast of a broadcast.
Value one_broadcast(const Node& node) {
  const Node* inner = producer(node.inputs[0], "BroadcastTo");
  if (inner == nullptr) return {};
  if (count_of(inner->inputs[0]) == 1) return in_shape(in_shape(input(*inner), Shape()), shape_of(node));
  return node.type != "BroadcastTo" ? Value() : in_shape(input(*inner), shape_of(node));
}

// An op that broadcasts by itself needs no broadcast operand, and may then have far fewer elements to compute.
Value before_broadcasting(const Node& node) {
  const auto is_repeated = [](Output operand) {
    return operand.info().value.size() > 1 && repeated_element(operand).has_value();
  };
  const auto is_broadcast = [&](Output operand) {
    return is_repeated(operand) || producer(operand, "BroadcastTo") != nullptr;
  };
  const auto* shape_rule = node.def->shape.target<decltype(&broadcast_shape)>();
  const bool broadcasts = node.inputs.size() == 1 || (shape_rule != nullptr && *shape_rule == broadcast_shape);
  if (!broadcasts || std::ranges::none_of(node.inputs, is_broadcast)) return {};
  Operands operands;
  for (const Output& operand : node.inputs) {
    if (is_repeated(operand)) {
      operands.emplace_back(repeated_element(operand));
    } else {
      operands.emplace_back(is_broadcast(operand) ? input(*operand.node) : Access::value(operand));
    }
  }
  return in_shape(make_op(node.type, operands, node.attrs), shape_of(node));
}

// The gradient of weights that every iteration of an unrolled loop uses is a sum of thin products, each of which writes
// a whole matrix. Joined along their depth, they are one product.
Value sums_of_products(const Node& node) {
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

enum class Shapes { any, known };

struct Rule {
  std::string_view op;
  Shapes shapes;
  Value (*apply)(const Node&);
};

// No op has these names, which stand for every view and every element-wise op.
constexpr std::string_view kViews = "views", kElementwise = "element-wise";

constexpr Rule kRules[] = {
    {"Mul", Shapes::any, without_neutral_operand<1, 1>},
    {"Mul", Shapes::any, without_neutral_operand<0, 1>},
    {"Sub", Shapes::any, without_neutral_operand<1, 0>},
    {"RealDiv", Shapes::any, without_neutral_operand<1, 1>},
    {"RealDiv", Shapes::any, product_for_quotient},
    {"Pow", Shapes::any, without_neutral_operand<1, 1>},
    {"Pow", Shapes::any, square_for_power},
    {"Cast", Shapes::any, without_idle_cast},
    {"GatherV2", Shapes::any, cast_after_gather},
    {"Neg", Shapes::any, without_double_negation},
    {"Transpose", Shapes::any, fewer_transposes},
    {"MatMul", Shapes::any, transposes_into_product},
    {"BatchMatMulV2", Shapes::any, transposes_into_product},
    {"Fill", Shapes::known, broadcast_for_fill},
    {"BroadcastTo", Shapes::known, view_for_same_elements},
    {"BroadcastTo", Shapes::known, one_broadcast},
    {"Transpose", Shapes::known, one_broadcast},
    {"Tile", Shapes::known, broadcast_for_tile},
    {"Slice", Shapes::known, view_for_same_elements},
    {"Sum", Shapes::known, view_for_same_elements},
    {"Mean", Shapes::known, view_for_same_elements},
    {"Prod", Shapes::known, view_for_same_elements},
    {"Max", Shapes::known, view_for_same_elements},
    {"Min", Shapes::known, view_for_same_elements},
    {"AddN", Shapes::known, sums_of_products},
    {"AddN", Shapes::known, sums_of_slices},
    {kViews, Shapes::known, without_idle_view},
    {kViews, Shapes::known, one_broadcast},
    {kElementwise, Shapes::known, before_broadcasting},
};

bool is_for(const Rule& rule, const Node& node, const KernelDef* kernel) {
  if (rule.op.data() == kViews.data()) return node.def->is_view;
  return rule.op.data() == kElementwise.data() ? kernel != nullptr && kernel->elementwise : rule.op == node.type;
}

}  // namespace

bool may_simplify(const Node& node, const KernelDef* kernel) {
  return node.effect == Effect::none && !node.inputs.empty() && node.outputs.size() == 1 &&
         kPlain.contains(node.outputs[0].dtype) && shape_of(node).num_elements() != 0 &&
         std::ranges::any_of(kRules, [&](const Rule& rule) { return is_for(rule, node, kernel); });
}

Value simplify(const Node& node, const KernelDef* kernel) {
  const bool has_known_shapes = is_static(node);
  for (const Rule& rule : kRules) {
    if (!is_for(rule, node, kernel) || (rule.shapes == Shapes::known && !has_known_shapes)) continue;
    if (Value simpler = rule.apply(node); simpler.has_value()) return simpler;
  }
  return {};
}

}  // namespace engine::internal
