// The writers of reductions, products, normalizations and losses.
#include <algorithm>
#include <limits>

#include "engine/core/shape_math.h"
#include "engine/io/onnx/export/writers.h"
#include "engine/ops/linalg/equation.h"
#include "engine/ops/nn/window.h"

namespace engine::internal::onnx_export {
namespace {

Term reduce_as(Given node, std::string_view name, const Term& x) {
  // ONNX Runtime ignores a negative axis of an empty tensor.
  Term axes = listed(node[1]);
  if (axes.is_known() && x->shape.has_rank()) axes = where(axes < 0, axes + x->shape.rank(), axes);
  return reduce(name, x, axes, node.attr<bool>("keep_dims"));
}

Term mean(Given node) {
  if (is_floating(node[0]->dtype)) return reduce_as(node, "ReduceMean", node[0]);
  const Term count = product(gather(shape_of(node[0]), listed(node[1])));
  return reduce_as(node, "ReduceSum", wide_index(node[0])) / as_scalar(maximum(count, 1));
}

// Of no elements it is the other extreme of the type, not that of the wider one.
Term extreme(Given node, bool is_max) {
  Term result = reduce_as(node, is_max ? "ReduceMax" : "ReduceMin", node[0]);
  if (!is_integer(result->dtype) || result->dtype == node.input_type(0)) return result;
  const Term bound(Tensor(is_max ? -1e30 : 1e30).cast(node.input_type(0)));
  return is_max ? maximum(result, bound) : minimum(result, bound);
}

Term count_true(Given node, const Term& flags) { return reduce_as(node, "ReduceSum", cast(flags, int32)); }

Term arg_extreme(Given node, std::string_view name) {
  const Term x = node[0]->dtype == boolean ? cast(node[0], int32) : node[0];
  return op(name, {x}, {{"axis", node.known(1).at(0)}, {"keepdims", 0}}, int64);
}

Term sum_along(const Term& x, const Term& axis, bool exclusive, bool reverse) {
  return op("CumSum", {x, as_scalar(axis)}, {{"exclusive", exclusive}, {"reverse", reverse}});
}

// ONNX has no such op. Each round multiplies by a copy that is shifted twice as far as the last.
Term cumulative_product(Given node) {
  const Term axis = node.known(1), length = dim(node[0], node.known(1).at(0)), one = scalar(1, node[0]->dtype);
  const auto shifted = [&](const Term& x, int64_t distance) {
    const Term kept = maximum(length - distance, 0), added = length - kept;
    return node.attr<bool>("reverse") ? pad(slice(x, added, length, axis), 0, added, axis, one)
                                      : pad(slice(x, 0, kept, axis), added, 0, axis, one);
  };
  Term x = node.attr<bool>("exclusive") ? shifted(node[0], 1) : node[0];
  const int64_t most = length.is_known() ? length->known.item<int64_t>() : int64_t{1} << 32;
  for (int64_t distance = 1; distance < most; distance *= 2) x = x * shifted(x, distance);
  return x;
}

Term swap_last_axes(Given node, int index, const char* flag) {
  if (!node.attr<bool>(flag)) return node[index];
  Integers perm = first_axes(node.node().type == "MatMul" ? 2 : node.rank(index));
  std::swap(perm[perm.size() - 1], perm[perm.size() - 2]);
  return transpose(node[index], perm);
}

Term matrix_product(Given node, const char* flag_a, const char* flag_b) {
  return op("MatMul", {swap_last_axes(node, 0, flag_a), swap_last_axes(node, 1, flag_b)});
}

// ONNX wants ellipses of one rank, and older runtimes only small letters.
Term einsum(Given node) {
  Equation equation = Equation::parse(node.attr<std::string>("equation"), node.input_count());
  if (labels_in(equation.output, equation.output) != equation.output) refuse("with a label twice in its output");
  Integers spans;
  for (int i = 0; i < node.input_count(); ++i) {
    const std::string& term = equation.inputs[i];
    spans.push_back(has_label(term, Equation::kEllipsis) ? node.rank(i) - std::ssize(term) + 1 : 0);
  }
  const int64_t widest = std::ranges::max(spans);
  Terms inputs = node.inputs();
  for (int i = 0; i < node.input_count(); ++i) {
    const size_t at = equation.inputs[i].find(Equation::kEllipsis);
    if (spans[i] == 0 || spans[i] == widest) continue;
    inputs[i] = unsqueeze(inputs[i], Term(first_axes(static_cast<int>(widest - spans[i]))) + static_cast<int64_t>(at));
  }
  std::string letters;
  const auto spell = [&](std::string& term, int64_t span) {
    if (span == 0) std::erase(term, Equation::kEllipsis);
    for (char& label : term) {
      if (label == Equation::kEllipsis) continue;
      if (!has_label(letters, label)) letters += label;
      label = static_cast<char>('a' + letters.find(label));
    }
  };
  for (int i = 0; i < node.input_count(); ++i) spell(equation.inputs[i], spans[i]);
  spell(equation.output, widest);
  if (letters.size() > 26) refuse("with over 26 labels");
  return op("Einsum", inputs, {{"equation", equation.to_text()}});
}

Terms cross_entropy(const Term& logits, const Term& labels) {
  const Term logarithms = op("LogSoftmax", {logits});
  return {0 - reduce("ReduceSum", labels * logarithms, Integers{1}), op("Exp", {logarithms}) - labels};
}

Terms sparse_cross_entropy(Given node) {
  const Term labels = unsqueeze(wide_index(node[1]), 1), logarithms = op("LogSoftmax", {node[0]});
  return {0 - squeeze(op("GatherElements", {logarithms, labels}, {{"axis", 1}}), 1),
          op("Softmax", {node[0]}) - equal(labels, range(dim(node[0], 1)))};
}

Term in_top_k(Given node) {
  const Term &scores = node[0], labels = unsqueeze(wide_index(node[1]), 1);
  const Term place = minimum(maximum(labels, 0), dim(scores, 1) - 1);
  const auto count = [](const Term& flags) { return reduce("ReduceSum", cast(flags, int32), Integers{1}); };
  const Term is_finite = op("Abs", {scores}) < std::numeric_limits<double>::infinity();
  return count(scores > op("GatherElements", {scores, place}, {{"axis", 1}})) < node[2] &&
         equal(count(!is_finite), 0) && squeeze(equal(place, labels), 1);
}

Term layer_norm(Given node) {
  const bool has_scale = node.attr<int64_t>("scales") > 0, has_offset = node.attr<int64_t>("offsets") > 0;
  if (node[0]->dtype == float64) refuse("of float64");  // ONNX's statistics are float32.
  const Term scale = has_scale ? node[1] : expand(scalar(1, node[0]->dtype), dim(node[0], -1));
  return op("LayerNormalization", {node[0], scale, has_offset ? node.inputs().back() : Term()},
            {{"epsilon", node.attr<float>("epsilon")}});
}

Term bias_gradient(Given node) {
  Integers axes = first_axes(node.rank(0));
  axes.erase(has_channels_first(node, 4) ? axes.begin() + 1 : axes.end() - 1);
  return reduce("ReduceSum", node[0], axes);
}

}  // namespace

void add_reduction_writers(WriterTable& table) {
  table.formula("Sum", [](Given node) { return reduce_as(node, "ReduceSum", node[0]); });
  table.formula("Prod", [](Given node) { return reduce_as(node, "ReduceProd", node[0]); });
  table.formula("Max", [](Given node) { return extreme(node, true); });
  table.formula("Min", [](Given node) { return extreme(node, false); });
  table.formula("Mean", mean);
  table.moves("Any", [](Given node) { return count_true(node, node[0]) > 0; });
  table.moves("All", [](Given node) { return equal(count_true(node, !node[0]), 0); });
  table.computes("ArgMax", [](Given node) { return arg_extreme(node, "ArgMax"); });
  table.computes("ArgMin", [](Given node) { return arg_extreme(node, "ArgMin"); });
  table.formula("Cumsum", [](Given node) {
    return sum_along(node[0], node[1], node.attr<bool>("exclusive"), node.attr<bool>("reverse"));
  });
  table.formula("Cumprod", cumulative_product);
  table.computes("TopKV2", [](Given node) {
    if (node.output_shape()[-1] == 0) return Terms(2, slice(node[0], 0, 0, -1));  // ONNX wants at least one.
    return GraphWriter::current().add("TopK", {node[0], listed(node[1])}, {}, {node[0]->dtype, int64});
  });
  table.computes("LayerNorm", layer_norm);
  table.formula("BiasAddGrad", bias_gradient);

  table.computes("MatMul", [](Given node) { return matrix_product(node, "transpose_a", "transpose_b"); });
  table.computes("BatchMatMul BatchMatMulV2", [](Given node) { return matrix_product(node, "adj_x", "adj_y"); });
  table.formula("Einsum", einsum);

  table.formula("SoftmaxCrossEntropyWithLogits",
                [](Given node) { return cross_entropy(expand(node[0], shape_of(node[1])), node[1]); });
  table.formula("SparseSoftmaxCrossEntropyWithLogits", sparse_cross_entropy);
  table.moves("InTopKV2", in_top_k);
}

}  // namespace engine::internal::onnx_export
