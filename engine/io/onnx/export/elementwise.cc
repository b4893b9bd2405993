// The writers of element-wise ops. Formulas follow those of kernels/scalar.
#include <limits>
#include <numbers>

#include "engine/io/onnx/export/writers.h"
#include "engine/ops/nn/window.h"

namespace engine::internal::onnx_export {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kSeluScale = 1.0507009873554804934, kSeluScaledAlpha = 1.7580993408473768599;

// Ours, and ONNX's of the same inputs and meaning.
constexpr std::pair<const char*, const char*> kSameOps[] = {
    {"Abs", "Abs"},
    {"Acos", "Acos"},
    {"Acosh", "Acosh"},
    {"Add AddV2", "Add"},
    {"Asin", "Asin"},
    {"Asinh", "Asinh"},
    {"Atan", "Atan"},
    {"Atanh", "Atanh"},
    {"Ceil", "Ceil"},
    {"Cos", "Cos"},
    {"Cosh", "Cosh"},
    {"Div RealDiv", "Div"},
    {"Elu", "Elu"},
    {"Erf", "Erf"},
    {"Exp", "Exp"},
    {"Floor", "Floor"},
    {"Log", "Log"},
    {"LogicalAnd", "And"},
    {"LogicalNot", "Not"},
    {"LogicalOr", "Or"},
    {"Maximum", "Max"},
    {"Minimum", "Min"},
    {"Mul", "Mul"},
    {"Neg", "Neg"},
    {"Pow", "Pow"},
    {"Rint", "Round"},
    {"Inv Reciprocal", "Reciprocal"},
    {"Sigmoid", "Sigmoid"},
    {"Sign", "Sign"},
    {"Sin", "Sin"},
    {"Sinh", "Sinh"},
    {"Sqrt", "Sqrt"},
    {"Sub", "Sub"},
    {"Tan", "Tan"},
    {"Softplus", "Softplus"},
    {"Tanh", "Tanh"},
    {"Softmax", "Softmax"},
    {"Invert", "BitwiseNot"},
    {"Softsign", "Softsign"},
    {"LogSoftmax", "LogSoftmax"},
    {"BitwiseAnd", "BitwiseAnd"},
    {"BitwiseOr", "BitwiseOr"},
    {"BitwiseXor", "BitwiseXor"},
};

constexpr std::pair<const char*, const char*> kSameComparisons[] = {
    {"Less", "Less"},
    {"LessEqual", "LessOrEqual"},
    {"Greater", "Greater"},
    {"GreaterEqual", "GreaterOrEqual"},
};

const Terms& numbers(Given node) {
  if (node.input_type(0) == DType::string) refuse("of strings");
  return node.inputs();
}

// Without `incompatible_shape_error`, tensors that do not broadcast are unequal as a whole.
Term are_equal(Given node) {
  const bool is_whole =
      node.output_shape().rank() == 0 && (node.input_shape(0).rank() > 0 || node.input_shape(1).rank() > 0);
  return is_whole ? Term(Tensor(false)) : op("Equal", numbers(node), {}, boolean);
}

Term exp(const Term& x) { return op("Exp", {x}); }
Term log(const Term& x) { return op("Log", {x}); }
Term abs(const Term& x) { return op("Abs", {x}); }
Term zero_where_zero(const Term& guard, const Term& value) { return where(equal(guard, 0), 0, value); }

// Kahan's correction for the rounding of 1 + x. A difference would not do, since runtimes simplify those.
Term log1p(const Term& x) {
  const Term sum = x + 1;
  return where(equal(sum, 1), x, where(equal(sum, kInfinity), x, log(sum) * (x / (sum - 1))));
}

// exp(x) - 1 cancels near zero, where this identity does not.
Term expm1(const Term& x) {
  const Term power = exp(x);
  return where(abs(x) < 1, op("Tanh", {x * 0.5}) * (power + 1), power - 1);
}

// 1 - erf(x) has no digits left in the tail, so that takes Laplace's continued fraction.
Term erfc(const Term& x) {
  constexpr int kTerms = 24;
  Term fraction = x;
  for (int k = kTerms; k > 0; --k) fraction = x + (k / 2.0) / fraction;
  return where(x > 2, exp(0 - x * x) * std::numbers::inv_sqrtpi / fraction, 1 - op("Erf", {x}));
}

Term atan2(const Term& y, const Term& x) {
  const auto is_negative = [](const Term& value) { return minimum(value, 1 / value) < 0; };  // -0 too.
  const Term a = abs(y), b = abs(x);
  const Term angle = op("Atan", {where(equal(a, b), cast(a > 0, a->dtype), a / b)});
  const Term upper = where(is_negative(x), std::numbers::pi - angle, angle);
  return where(is_negative(y), op("Neg", {upper}), upper);
}

Term truncated_mod(const Term& x, const Term& y) {
  return is_floating(x->dtype) ? op("Mod", {x, y}, {{"fmod", 1}}) : x - x / y * y;
}

Term floor_mod(const Term& x, const Term& y) {
  if (!is_floating(x->dtype)) return op("Mod", {x, y});
  const Term rest = truncated_mod(x, y);
  return where(!equal(rest, 0) && !equal(rest > 0, y > 0), rest + y, rest);
}

Term floor_div(const Term& x, const Term& y) {
  if (is_floating(x->dtype)) return op("Floor", {x / y});
  return x / y - cast(!equal(truncated_mod(x, y), 0) && !equal(x > 0, y > 0), x->dtype);
}

Term truncated_div(const Term& x, const Term& y) {
  const Term ratio = x / y;
  return is_floating(x->dtype) ? where(ratio < 0, op("Ceil", {ratio}), op("Floor", {ratio})) : ratio;
}

// ONNX shifts only unsigned integers. The complement of a negative number shifts in zeros where it would ones.
Term shift(Given node, bool to_left) {
  const Term count = minimum(maximum(node[1], 0), static_cast<int64_t>(size_of(node.input_type(0)) * 8 - 1));
  const auto shifted = [&](const Term& x) {
    const Terms inputs = {cast(x, uint64), cast(count, uint64)};
    return cast(op("BitShift", inputs, {{"direction", to_left ? "LEFT" : "RIGHT"}}), x->dtype);
  };
  if (to_left || node.input_type(0) == uint64) return shifted(node[0]);
  return where(node[0] < 0, -1 - shifted(-1 - node[0]), shifted(node[0]));
}

// A condition that is a vector chooses rows.
Term select(Given node) {
  const int rank = node.input_shape(0).rank() == 0 ? 0 : node.output_shape().rank();
  if (rank < 0) refuse("with an input of unknown rank");
  Integers axes = first_axes(rank);
  axes.erase(axes.begin(), axes.begin() + node.rank(0));
  return where(unsqueeze(node[0], axes), node[1], node[2]);
}

Term bias_add(Given node) {
  if (node.node().find_attr("data_format") == nullptr || !has_channels_first(node, 4)) return node[0] + node[1];
  Integers column(node.rank(0) - 1, 1);
  column[0] = -1;
  return node[0] + reshape(node[1], column);
}

// The form that runtimes recognize; the lowerings serve the others.
const Terms& quantized_per_tensor(Given node) {
  const bool is_scalar = node.input_shape(1).rank() == 0 && node.input_shape(2).rank() == 0;
  const Attr* bits = node.node().find_attr("bits");
  if (!is_scalar || node.input_type(1) != float32 || size_of(node.input_type(2)) != 1 ||
      (bits != nullptr && bits->as<int64_t>() % 8 != 0)) {
    refuse("but for 8 bits and one float32 scale");
  }
  return node.inputs();
}

void add_activations(WriterTable& table) {
  table.computes("Relu",
                 [](Given node) { return is_floating(node[0]->dtype) ? op("Relu", {node[0]}) : maximum(node[0], 0); });
  table.computes("Relu6",
                 [](Given node) { return op("Clip", {node[0], cast(0, node[0]->dtype), cast(6, node[0]->dtype)}); });
  table.computes("LeakyRelu",
                 [](Given node) { return op("LeakyRelu", {node[0]}, {{"alpha", node.attr<float>("alpha")}}); });
  table.computes("Selu", [](Given node) {
    if (node[0]->dtype != float64) return op("Selu", {node[0]});  // Its constants are float32.
    return where(node[0] < 0, kSeluScaledAlpha * expm1(node[0]), kSeluScale * node[0]);
  });
  table.formula("SigmoidGrad", [](Given node) { return node[1] * node[0] * (1 - node[0]); });
  table.formula("TanhGrad", [](Given node) { return node[1] * (1 - node[0] * node[0]); });
  table.formula("ReluGrad", [](Given node) { return node[0] * (node[1] > 0); });
  table.formula("Relu6Grad", [](Given node) { return node[0] * (node[1] > 0 && node[1] < 6); });
  table.formula("LeakyReluGrad",
                [](Given node) { return where(node[1] > 0, node[0], node[0] * double{node.attr<float>("alpha")}); });
  table.formula("EluGrad", [](Given node) { return where(node[1] < 0, node[0] * (node[1] + 1), node[0]); });
  table.formula("SeluGrad",
                [](Given node) { return node[0] * where(node[1] < 0, node[1] + kSeluScaledAlpha, kSeluScale); });
  table.formula("SoftplusGrad", [](Given node) { return node[0] / (1 + exp(0 - node[1])); });
  table.formula("SoftsignGrad", [](Given node) {
    const Term divisor = 1 + abs(node[1]);
    return node[0] / (divisor * divisor);
  });
}

void add_functions(WriterTable& table) {
  table.computes("Square", [](Given node) { return node[0] * node[0]; });
  table.formula("SquaredDifference", [](Given node) {
    const Term difference = node[0] - node[1];
    return difference * difference;
  });
  table.formula("Rsqrt", [](Given node) { return op("Reciprocal", {op("Sqrt", {node[0]})}); });
  table.formula("ReciprocalGrad InvGrad",
                [](Given node) { return zero_where_zero(node[1], (0 - node[1]) * node[0] * node[0]); });
  table.formula("SqrtGrad", [](Given node) { return zero_where_zero(node[1], 0.5 * node[1] / node[0]); });
  table.formula("RsqrtGrad",
                [](Given node) { return zero_where_zero(node[1], -0.5 * (node[1] * node[0]) * (node[0] * node[0])); });
  table.formula("MulNoNan", [](Given node) { return zero_where_zero(node[1], node[0] * node[1]); });
  table.formula("DivNoNan", [](Given node) { return zero_where_zero(node[1], node[0] / node[1]); });
  table.formula("Xdivy", [](Given node) { return zero_where_zero(node[0], node[0] / node[1]); });
  table.formula("Xlogy", [](Given node) { return zero_where_zero(node[0], node[0] * log(node[1])); });
  table.formula("Xlog1py", [](Given node) { return zero_where_zero(node[0], node[0] * log1p(node[1])); });
  table.formula("Log1p", [](Given node) { return log1p(node[0]); });
  table.formula("Expm1", [](Given node) { return expm1(node[0]); });
  table.formula("Erfc", [](Given node) { return erfc(node[0]); });
  table.formula("Atan2", [](Given node) { return atan2(node[0], node[1]); });
  table.formula("TruncateMod Mod", [](Given node) { return truncated_mod(node[0], node[1]); });
  table.formula("TruncateDiv", [](Given node) { return truncated_div(node[0], node[1]); });
  table.formula("FloorMod", [](Given node) { return floor_mod(node[0], node[1]); });
  table.formula("FloorDiv", [](Given node) { return floor_div(node[0], node[1]); });
  table.formula("AddN", [](Given node) {
    Term sum = node[0];
    for (int i = 1; i < node.input_count(); ++i) sum = sum + node[i];
    return sum;
  });
}

}  // namespace

void add_elementwise_writers(WriterTable& table) {
  for (const auto& [ours, theirs] : kSameOps) {
    table.computes(ours, [name = theirs](Given node) { return op(name, numbers(node)); });
  }
  for (const auto& [ours, theirs] : kSameComparisons) {
    table.computes(ours, [name = theirs](Given node) { return op(name, numbers(node), {}, boolean); });
  }
  add_activations(table);
  add_functions(table);
  table.computes("Equal", are_equal);
  table.computes("NotEqual", [](Given node) { return !are_equal(node); });
  table.formula("IsNan", [](Given node) { return op("IsNaN", {node[0]}, {}, boolean); });
  table.formula("IsInf", [](Given node) { return op("IsInf", {node[0]}, {}, boolean); });
  table.formula("IsFinite", [](Given node) { return abs(node[0]) < kInfinity; });
  table.computes("LeftShift", [](Given node) { return shift(node, true); });
  table.computes("RightShift", [](Given node) { return shift(node, false); });
  table.computes("SelectV2", [](Given node) { return where(node[0], node[1], node[2]); });
  table.computes("Select", select);
  table.computes("BiasAdd BiasAddV1", bias_add);
  table.moves("LinearQuantize",
              [](Given node) { return op("QuantizeLinear", quantized_per_tensor(node), {}, node.output_type()); });
  table.moves("LinearDequantize",
              [](Given node) { return op("DequantizeLinear", quantized_per_tensor(node), {}, float32); });
  // ONNX can neither check nor print. A cast comes with the cast of every result.
  table.moves("Cast CheckNumerics CheckNumericsV2 DeepCopy EnsureShape GuaranteeConst Print",
              [](Given node) { return node[0]; });

  table.moves("VarIsInitializedOp", [](Given /*node*/) { return Term(Tensor(true)); });

  // The runtime's own generator gives other numbers.
  for (const auto& [ours, theirs] :
       {std::pair("RandomUniform", "RandomUniformLike"), {"RandomStandardNormal", "RandomNormalLike"}}) {
    table.moves(ours, [name = theirs](Given node) {
      return op(name, {zeros(listed(node[0]), node.output_type() == float64 ? float64 : float32)});
    });
  }
}

}  // namespace engine::internal::onnx_export
