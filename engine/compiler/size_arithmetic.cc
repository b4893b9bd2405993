// The elements of the small integer tensors that programs compute from shapes, as sizes. Booleans are 0 and 1.
#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "engine/compiler/patterns.h"
#include "engine/compiler/sizes.h"
#include "engine/compiler/substitute.h"
#include "engine/graph/builtins.h"

namespace engine::internal {
namespace {

using Elements = std::optional<Dims>;

Size less_equal(const Size& a, const Size& b) {
  if ((b - a).is_never_negative()) return 1;
  return (a - b - 1).is_never_negative() ? 0 : Size::unknown();
}

Size larger(const Size& a, const Size& b) {
  if (less_equal(a, b) == 1) return b;
  return less_equal(b, a) == 1 ? a : Size::unknown();
}

Size is_equal(Sizes& sizes, const Size& a, const Size& b) {
  if (sizes.equal(a, b)) return 1;
  if (less_equal(a, b) == 0 || less_equal(b, a) == 0) return 0;
  // In ONNX's reshapes a zero stands for the old length, so each computed length is tested for it.
  return (a == 0 || b == 0) && sizes.assume_nonzero(a + b) ? 0 : Size::unknown();
}

Size select(Sizes& sizes, const Size& condition, const Size& a, const Size& b) {
  if (condition.number()) return condition == 0 ? b : a;
  return sizes.equal(a, b) ? a : Size::unknown();
}

Size quotient(Sizes& /*sizes*/, const Dims& x) {
  if (x[1].number().value_or(0) <= 0) return Size::unknown();
  return x[0].number().value_or(-1) >= 0 ? *x[0].number() / *x[1].number() : x[0] / x[1];
}

Size remainder(Sizes& sizes, const Dims& x) { return x[0] - quotient(sizes, x) * x[1]; }

// From one element of each input.
using Formula = Size (*)(Sizes&, const Dims&);

const std::unordered_map<std::string_view, Formula>& formulas() {
  static const std::unordered_map<std::string_view, Formula> kFormulas = {
      {"AddV2", [](Sizes&, const Dims& x) { return x[0] + x[1]; }},
      {"Sub", [](Sizes&, const Dims& x) { return x[0] - x[1]; }},
      {"Mul", [](Sizes&, const Dims& x) { return x[0] * x[1]; }},
      {"Neg", [](Sizes&, const Dims& x) { return x[0] * -1; }},
      {"Abs", [](Sizes&, const Dims& x) { return larger(x[0], x[0] * -1); }},
      {"Maximum", [](Sizes&, const Dims& x) { return larger(x[0], x[1]); }},
      {"Minimum", [](Sizes&, const Dims& x) { return x[0] + x[1] - larger(x[0], x[1]); }},
      {"FloorDiv", quotient},
      {"TruncateDiv", quotient},
      {"FloorMod", remainder},
      {"TruncateMod", remainder},
      {"Equal", [](Sizes& s, const Dims& x) { return is_equal(s, x[0], x[1]); }},
      {"NotEqual", [](Sizes& s, const Dims& x) { return Size(1) - is_equal(s, x[0], x[1]); }},
      {"Less", [](Sizes&, const Dims& x) { return Size(1) - less_equal(x[1], x[0]); }},
      {"LessEqual", [](Sizes&, const Dims& x) { return less_equal(x[0], x[1]); }},
      {"LogicalNot", [](Sizes&, const Dims& x) { return Size(1) - x[0]; }},
      {"LogicalAnd", [](Sizes& s, const Dims& x) { return select(s, x[0], x[1], 0); }},
      {"LogicalOr", [](Sizes& s, const Dims& x) { return select(s, x[0], 1, x[1]); }},
      {"SelectV2", [](Sizes& s, const Dims& x) { return select(s, x[0], x[1], x[2]); }},
      {"Cast", [](Sizes&, const Dims& x) { return x[0]; }},
  };
  return kFormulas;
}

Elements by_formula(Sizes& sizes, const Node& node, Formula formula) {
  const TensorInfo& output = node.outputs[0];
  if (!is_small(output) || (node.type == "Cast" && output.dtype == boolean)) return std::nullopt;
  std::vector<Dims> inputs;
  for (const Output& input : node.inputs) {
    Elements elements = sizes.elements(input);
    if (!elements || (elements->size() != 1 && std::ssize(*elements) != output.shape.num_elements())) return {};
    inputs.push_back(*std::move(elements));
  }
  Dims results;
  for (int64_t i = 0; i < output.shape.num_elements(); ++i) {
    Dims operands;
    for (const Dims& input : inputs) operands.push_back(input[input.size() == 1 ? 0 : i]);
    const Size result = formula(sizes, operands);
    // The kernel would have wrapped round.
    const bool overflows = output.dtype == int32 && result.number() && !std::in_range<int32_t>(*result.number());
    results.push_back(overflows ? Size::unknown() : result);
  }
  return results;
}

// The op's own kernel moves the elements' numbers.
Elements by_kernel(const Sizes& sizes, const Node& node, int index) {
  if (node.def->type_variables.empty() || !std::ranges::all_of(node.outputs, is_small)) return std::nullopt;
  const std::string& element_type = node.def->type_variables[0].name;
  const std::vector<const ArgDef*> args = input_args(*node.def, node.attrs, node.inputs.size());
  Dims pool = {0};  // A kernel pads with zeros.
  Node stand_ins, numbered = node;
  for (size_t i = 0; i < args.size(); ++i) {
    Tensor input = node.input(i).value;
    if (args[i]->type_attr == element_type) {
      const Elements elements = sizes.elements(node.inputs[i]);
      if (!elements) return std::nullopt;
      input = Tensor::uninitialized(int64, node.input(i).shape);
      std::iota(input.values<int64_t>().begin(), input.values<int64_t>().end(), pool.size());
      pool.insert(pool.end(), elements->begin(), elements->end());
    }
    if (!input.has_value()) return std::nullopt;
    stand_ins.outputs.push_back(describe(std::move(input)));
    numbered.inputs[i] = {&stand_ins, static_cast<int>(i)};
  }
  set_attr(numbered.attrs, element_type, int64);
  for (TensorInfo& output : numbered.outputs) output = {.dtype = int64, .shape = output.shape};
  kBuiltins.fold(numbered);
  if (!numbered.outputs[index].value.has_value()) return std::nullopt;
  Dims moved;
  for (const int64_t number : numbered.outputs[index].value.values<int64_t>()) moved.push_back(pool.at(number));
  return moved;
}

Elements product_of(const Elements& factors) {
  if (!factors) return std::nullopt;
  return Dims{std::accumulate(factors->begin(), factors->end(), Size(1), std::multiplies())};
}

Elements shape_of(const Sizes& sizes, Output value) {
  return value.info().shape.has_rank() ? Elements(sizes.dims(value)) : std::nullopt;
}

}  // namespace

Elements output_elements(Sizes& sizes, const Node& node, int index) {
  const auto listed = [&](int input) { return sizes.elements(node.inputs[input]); };
  if (const auto formula = formulas().find(node.type); formula != formulas().end())
    return by_formula(sizes, node, formula->second);
  if (node.def->is_view) return listed(0);
  if (node.def->moves_elements) return by_kernel(sizes, node, index);
  if (node.type == "Shape" || node.type == "ShapeN") return shape_of(sizes, node.inputs[index]);
  if (node.type == "Size") return product_of(shape_of(sizes, node.inputs[0]));
  if (node.type == "Prod" && node.outputs[0].shape.num_elements() == 1) return product_of(listed(0));
  if (node.inputs.size() != 2 || !listed(0) || !listed(1)) return std::nullopt;
  if (node.type == "BroadcastArgs") return broadcast_dims(sizes, *listed(0), *listed(1));
  if (node.type == "BroadcastGradientArgs" && sizes.equal(*listed(0), *listed(1))) return Dims();
  return std::nullopt;
}

}  // namespace engine::internal
