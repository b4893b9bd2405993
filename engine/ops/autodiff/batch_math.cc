// The batching rules of element-wise ops, reductions, products, decompositions and random numbers.
#include <algorithm>
#include <climits>

#include "engine/math.h"
#include "engine/ops/array/dimensions.h"
#include "engine/ops/autodiff/batching.h"
#include "engine/ops/linalg/equation.h"
#include "kernels/scalar/element_ops.h"

namespace engine::internal {
namespace {

// Broadcasting lines axes up from the last, so the batched operands only need the rank of the result.
Values broadcasting(const BatchContext& context) {
  if (context.input_count() == 1) return context.rebuild();
  // Such a comparison gives one answer for operands that do not broadcast.
  const Attr* is_strict = context.node().find_attr("incompatible_shape_error");
  if (is_strict != nullptr && !is_strict->as<bool>()) return {};
  int most = 0;
  bool is_known = true;
  for (int i = 0; i < context.input_count(); ++i) {
    most = std::max(most, context.rank(i));
    is_known &= context.rank(i) >= 0;
  }
  Value run_time_most;
  for (int i = 0; i < context.input_count() && !is_known; ++i) {
    const Value own = rank(context.input(i)) + (context.is_batched(i) ? 0 : 1);
    run_time_most = i == 0 ? own : maximum(run_time_most, own);
  }
  std::vector<std::pair<int, Value>> changed;
  for (int i = 0; i < context.input_count(); ++i) {
    if (!context.is_batched(i)) continue;
    const Value& x = context.input(i);
    if (is_known) {
      changed.emplace_back(i, with_example_rank(x, most));
    } else {
      const Value dims = concat({ones({run_time_most - rank(x)}, int32), example_shape(x)}, 0);
      changed.emplace_back(i, reshape(x, prepend(context.count(), dims)));
    }
  }
  return context.rebuild(changed);
}

Values along_axes(const BatchContext& context) { return context.rebuild({{1, shifted(context.input(1))}}); }

// The old Select, whose condition may be a scalar or choose whole rows.
Values select_rows(const BatchContext& context) {
  Value condition = context.stacked(0);
  for (int have = context.rank(0); have < context.rank(1); ++have) condition = expand_dims(condition, -1);
  return {where(condition, context.input(1), context.input(2))};
}

// The examples get a label of their own. Einsum's lowering then makes one product of a shared operand.
Values contract(const BatchContext& context, Equation equation) {
  const std::string unused = labels_not_in("zyxwvutsrqponmlkjihgfedcbaZYXWVUTSRQPONMLKJIHGFEDCBA", equation.to_text());
  if (unused.empty()) return {};
  for (int i = 0; i < context.input_count(); ++i) {
    if (context.is_batched(i)) equation.inputs[i].insert(0, 1, unused[0]);
  }
  equation.output.insert(0, 1, unused[0]);
  return {make_op("Einsum", context.inputs(), {{"equation", equation.to_text()}})};
}

BatchRule product(const char* transpose_a, const char* transpose_b, const char* batch) {
  const auto apply = [=](const BatchContext& context) {
    const std::string front = batch;
    if (!front.empty() && is_complex(context.input_type(0))) return broadcasting(context);  // Adjoints conjugate.
    return contract(context, {.inputs = {front + (context.attr<bool>(transpose_a) ? "ki" : "ik"),
                                         front + (context.attr<bool>(transpose_b) ? "jk" : "kj")},
                              .output = front + "ij"});
  };
  return {.apply = apply, .any_rank = true};
}

// Examples that share the matrix are more right-hand sides, so it is factored once.
Values solve(const BatchContext& context) {
  if (!context.only({0, 1})) return {};
  const int most = std::max(context.rank(0), context.rank(1));
  if (context.is_batched(0)) {
    return context.rebuild(
        {{0, with_example_rank(context.input(0), most)}, {1, with_example_rank(context.stacked(1), most)}});
  }
  const Value solutions = context.rebuild({{1, merge_examples(context.input(1), context.rank(1) - 1)}})[0];
  return {split_examples(solutions, most - 1, context.count())};
}

// Without the vectors, the outputs after the first are empty stand-ins.
BatchRule spectrum(const char* has_vectors) {
  return {[=](const BatchContext& context) {
    Values results = context.rebuild();
    for (size_t i = 1; i < results.size() && !context.attr<bool>(has_vectors); ++i) {
      results[i] = repeated(results[i], context.count());
    }
    return results;
  }};
}

Values sample(const BatchContext& context) {
  return context.only({}) ? context.rebuild({{0, prepend(context.count(), context.input(0))}}) : Values();
}

}  // namespace

void add_math_batch_rules(BatchRules& rules) {
  const BatchRule element_wise = {.apply = broadcasting, .any_rank = true}, same_shapes = leading_axes(INT_MAX);
#define ENGINE_ROW(op, ...) #op,
  for (const std::string_view op : {ENGINE_ELEMENT_OPS(ENGINE_ROW)}) {
    // TensorFlow does not broadcast the operands of these.
    rules.add({op}, op.ends_with("Grad") ? same_shapes : element_wise);
  }
#undef ENGINE_ROW
  rules.add({"Add",
             "Div",
             "Mod",
             "Greater",
             "GreaterEqual",
             "Inv",
             "Round",
             "Cast",
             "Bitcast",
             "Identity",
             "Snapshot",
             "StopGradient",
             "PreventGradient",
             "DeepCopy",
             "GuaranteeConst",
             "ZerosLike",
             "OnesLike",
             "CheckNumerics",
             "CheckNumericsV2",
             "Bucketize",
             "Real",
             "Imag",
             "Angle",
             "Conj",
             "Complex",
             "ComplexAbs",
             "AsString",
             "StringToNumber",
             "StringLength",
             "StringLower",
             "StringStrip",
             "StringToHashBucketFast"},
            element_wise);
  rules.add({"AddN", "InvGrad", "ApproximateEqual", "Cross"}, same_shapes);
  rules.add({"Select"}, {select_rows});
  rules.add({"ClipByValue"}, {[](const BatchContext& context) {
              if (context.only({0}) && context.rank(1) == 0 && context.rank(2) == 0) return context.rebuild();
              const Value x = context.stacked(0);
              const auto bound = [&](int i) {
                return broadcast_to(with_example_rank(context.stacked(i), context.rank(0)), shape(x));
              };
              return context.rebuild({{0, x}, {1, bound(1)}, {2, bound(2)}});
            }});
  rules.add({"Sum", "Mean", "Prod", "Max", "Min", "All", "Any", "EuclideanNorm", "ArgMax", "ArgMin", "Cumsum",
             "Cumprod", "ReverseV2", "ExpandDims"},
            {.apply = along_axes, .any_rank = true});
  rules.add({"L2Loss"}, {[](const BatchContext& context) -> Values {
              return {reduce_sum(square(context.input()), range(1, context.rank(0) + 1)) / 2};
            }});

  rules.add({"MatMul"}, product("transpose_a", "transpose_b", ""));
  rules.add({"BatchMatMul", "BatchMatMulV2"}, product("adj_x", "adj_y", "."));
  rules.add({"Einsum"}, {.apply =
                             [](const BatchContext& context) {
                               const auto& equation = context.attr<std::string>("equation");
                               return contract(context, Equation::parse(equation, context.inputs().size()));
                             },
                         .any_rank = true});
  rules.add({"MatrixSolve", "MatrixTriangularSolve", "MatrixSolveLs"}, {.apply = solve, .keeps_op = true});
  rules.add({"Svd"}, spectrum("compute_uv"));
  rules.add({"SelfAdjointEigV2"}, spectrum("compute_v"));
  rules.add({"Cholesky", "Lu", "Qr", "MatrixInverse", "MatrixDeterminant", "LogMatrixDeterminant", "PseudoInverse",
             "TopK", "TopKV2", "NthElement"},
            leading_axes(1));
  rules.add(
      {"FFT", "FFT2D", "FFT3D", "IFFT", "IFFT2D", "IFFT3D", "RFFT", "RFFT2D", "RFFT3D", "IRFFT", "IRFFT2D", "IRFFT3D"},
      leading_axes(1));

  BatchRule rounding = leading_axes(1);
  rounding.keeps_op = true;
  rules.add({"FakeQuantWithMinMaxArgs", "FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel",
             "LinearQuantize", "LinearDequantize", "BlockMatMul"},
            rounding);
  rules.add({"DynamicQuantize", "IntegerMatMul"},
            {.apply = [](const BatchContext&) { return Values(); }, .keeps_op = true});

  rules.add({"RandomUniform", "RandomUniformInt", "RandomStandardNormal", "TruncatedNormal"}, {sample});
}

}  // namespace engine::internal
