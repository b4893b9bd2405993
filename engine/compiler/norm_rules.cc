// The ways in which LayerNorm and RMSNorm are spelled out.
#include <algorithm>

#include "engine/compiler/match.h"
#include "engine/compiler/patterns.h"
#include "engine/compiler/recognize.h"
#include "engine/graph/build.h"
#include "engine/ops/nn/transformer.h"

namespace engine::internal {
namespace {

enum Name { kX, kMean, kEpsilon, kScale, kOffset, kBatchNorm };

template <int kNumerator, int kDenominator = 1>
bool is(Output value) {
  return number_in(value) == double{kNumerator} / kDenominator && value.info().shape.rank() <= 1;
}

bool is_epsilon(Output value) { return number_in(value) >= 0 && value.info().shape.rank() <= 1; }

bool is_row(Output value) {
  const Shape& shape = value.info().shape;
  return shape.rank() > 0 && shape[-1] > 1 && shape.num_elements() == shape[-1];
}

bool is_over_rows(Output mean) {
  const std::optional<double> axis = number_in(mean.node->inputs[1]);
  const int rank = mean.info().shape.rank();
  return mean.node->attr<bool>("keep_dims") && rank > 0 && (axis == -1 || axis == rank - 1);
}

template <int kNumber>
bool is_filled_with(Output value) {
  if (made_by(value, "Fill") != nullptr) return is<kNumber>(value.node->inputs[1]);
  if (made_by(value, "BroadcastTo") != nullptr) return is<kNumber>(value.node->inputs[0]);
  const Tensor& data = value.info().value;
  return data.has_value() && std::ranges::count(data.to_vector<double>(), kNumber) == data.size();
}

bool normalizes_channels(Output value) {
  const Node& node = *value.node;
  return value.index == 0 && node.attr<bool>("is_training") && node.attr<std::string>("data_format") == "NCHW";
}

Pattern row_mean(const Pattern& x) { return {"Mean", {x}, is_over_rows}; }
Pattern square(const Pattern& x) { return one_of({{"Square", {x}}, {"Mul", {x, x}}}); }
Pattern times(const Pattern& a, const Pattern& b) { return {"Mul", {a, b}}; }
Pattern plus(const Pattern& a, const Pattern& b) { return {"AddV2", {a, b}}; }
Pattern minus(const Pattern& a, const Pattern& b) { return {"Sub", {a, b}}; }
Pattern over(const Pattern& a, const Pattern& b) { return {"RealDiv", {a, b}}; }

// Of a variance, or for RMSNorm of a mean square.
Pattern root(const Pattern& variance) { return {"Sqrt", {plus(variance, any(kEpsilon, is_epsilon))}}; }
Pattern inverse_root(const Pattern& variance) {
  const Pattern sum = plus(variance, any(kEpsilon, is_epsilon));
  return one_of({{"Rsqrt", {sum}},
                 {"Reciprocal", {root(variance)}},
                 over({.test = is<1>}, root(variance)),
                 {"Pow", {sum, {.test = is<-1, 2>}}}});
}
Pattern divided_by_root(const Pattern& x, const Pattern& variance) {
  return one_of({over(x, root(variance)), times(x, inverse_root(variance))});
}

struct Patterns {
  Pattern x = any(kX), scale = any(kScale, is_row), offset = any(kOffset, is_row);
  Pattern mean = row_mean(x).named(kMean), centered = minus(x, mean);
  Pattern variance = one_of({row_mean(square(centered)), row_mean({"SquaredDifference", {x, mean}}),
                             minus(row_mean(square(x)), square(mean))});
  // Keras 2 makes each row a channel of one image.
  Pattern batch_norm = {"FusedBatchNormV3",
                        {{"Reshape", {x}}, {.test = is_filled_with<1>}, {.test = is_filled_with<0>}},
                        normalizes_channels,
                        kBatchNorm};
  Pattern bare =
      one_of({divided_by_root(centered, variance), divided_by_root(x, row_mean(square(x))), {"Reshape", {batch_norm}}});
  Pattern scaled = one_of({times(bare, scale), divided_by_root(times(scale, centered), variance)});
  // As batch normalization is written: x * factor + (offset - mean * factor).
  Pattern factor = times(inverse_root(variance), scale);
  Pattern shift = one_of({minus(offset, times(mean, factor)), plus(times({"Neg", {mean}}, factor), offset)});
  Pattern with_offset = one_of({plus(scaled, offset), plus(times(x, factor), shift)});
};

const Patterns& patterns() {
  static const Patterns kPatterns;
  return kPatterns;
}

void recognize(Rewriter& rewriter, Node& last, const Pattern& pattern) {
  const std::optional<Match> found = match(pattern, {&last, 0});
  if (!found) return;
  const Output x = (*found)[kX], scale = (*found)[kScale], offset = (*found)[kOffset];
  const Node* batch_norm = (*found)[kBatchNorm].node;
  Sizes& sizes = rewriter.stage().sizes;
  const Dims dims = sizes.dims(x);
  if (dims.empty() || last.outputs[0].shape.rank() != std::ssize(dims)) return;
  if (batch_norm != nullptr) {
    const Dims image = sizes.dims(batch_norm->inputs[0]);
    if (image.size() != 4 || image[0] != 1 || image[3] != 1 || !sizes.equal(image[2], dims.back())) return;
    const auto restored = std::ranges::find(found->nodes, "Reshape", &Node::type);
    if (!sizes.equal(sizes.dims({*restored, 0}), dims)) return;
  }
  for (const Output& row : {scale, offset}) {
    if (row.node != nullptr && !sizes.assume_equal(count_of(row), dims.back())) return;
  }
  replace_pattern(rewriter, {last, {x, scale, offset}, found->nodes}, [&] {
    Values inputs = {Access::value(x)};
    for (const Output& row : {scale, offset}) {
      if (row.node == nullptr) continue;
      const Value given = Access::value(row);
      inputs.push_back(given.shape().rank() == 1 ? given : make_op("Reshape", {given, Shape{count_of(row)}}));
    }
    const auto epsilon =
        batch_norm != nullptr ? batch_norm->attr<float>("epsilon") : static_cast<float>(*number_in((*found)[kEpsilon]));
    return make_op((*found)[kMean].node != nullptr || batch_norm != nullptr ? "LayerNorm" : "RMSNorm", inputs,
                   norm_attrs(epsilon, scale.node != nullptr, offset.node != nullptr));
  });
}

}  // namespace

void recognize_norm_with_offset(Rewriter& rewriter, Node& last) { recognize(rewriter, last, patterns().with_offset); }
void recognize_scaled_norm(Rewriter& rewriter, Node& last) { recognize(rewriter, last, patterns().scaled); }
void recognize_bare_norm(Rewriter& rewriter, Node& last) { recognize(rewriter, last, patterns().bare); }

}  // namespace engine::internal
