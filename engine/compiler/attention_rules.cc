// Spelled-out attention: two products round a softmax, with the scales, masks, transposes and repeats beside them.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/array.h"
#include "engine/compiler/patterns.h"
#include "engine/compiler/recognize.h"
#include "engine/graph/build.h"
#include "engine/math.h"
#include "engine/ops/linalg/equation.h"
#include "engine/ops/nn/transformer.h"

namespace engine::internal {
namespace {

// Where a tensor has its batch (if it has four axes), its heads, its length and its size.
using Axes = std::vector<int64_t>;

bool is_length_first(const Axes& axes) { return axes == Axes{0, 2, 1, 3}; }

Axes inverse_of(const Axes& axes) {
  Axes inverse(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) inverse[axes[i]] = static_cast<int64_t>(i);
  return inverse;
}

const Node* known_transpose(Output value) {
  const Node* node = made_by(value, "Transpose");
  return node != nullptr && node->input(1).value.has_value() ? node : nullptr;
}

// A product of two tensors of rank 3 or 4, in Einstein's notation.
std::optional<Equation> equation_of(Output value) {
  const Node& node = *value.node;
  const int rank = value.info().shape.rank();
  const auto has_that_rank = [&](Output input) { return input.info().shape.rank() == rank; };
  if (rank < 3 || rank > 4 || node.inputs.size() != 2 || !std::ranges::all_of(node.inputs, has_that_rank)) return {};
  if (made_by(value, "BatchMatMulV2") != nullptr) {
    const std::string batch = rank == 4 ? "ab" : "a";
    return Equation{{batch + (is_transposed(node, 0) ? "km" : "mk"), batch + (is_transposed(node, 1) ? "nk" : "kn")},
                    batch + "mn"};
  }
  if (made_by(value, "Einsum") == nullptr) return {};
  Equation equation = Equation::parse(node.attr<std::string>("equation"), 2);
  const auto is_plain = [&](const std::string& term) {
    return !has_label(term, Equation::kEllipsis) && labels_in(term, term) == term;
  };
  return std::ranges::all_of(equation.inputs, is_plain) ? std::optional(std::move(equation)) : std::nullopt;
}

// Empty unless `term` has just these labels.
Axes axes_in(const std::string& term, const std::string& labels) {
  if (!std::ranges::is_permutation(term, labels)) return {};
  Axes axes;
  for (const char label : labels) axes.push_back(static_cast<int64_t>(term.find(label)));
  return axes;
}

// If `value` is another times a number, moves on to that one and multiplies `scale` by the number.
bool take_scale(Output& value, double& scale) {
  const bool divides = made_by(value, "RealDiv") != nullptr;
  if (!divides && made_by(value, "Mul") == nullptr) return false;
  const std::vector<Output>& inputs = value.node->inputs;
  const int side = divides || number_in(inputs[1]) ? 1 : 0;
  const double number = number_in(inputs[side]).value_or(0), scaled = divides ? scale / number : scale * number;
  if (!std::isnormal(static_cast<float>(scaled)) || inputs[1 - side].info().shape.rank() != value.info().shape.rank())
    return false;
  scale = scaled;
  value = inputs[1 - side];
  return true;
}

struct Heads {
  Size length(const Sizes& sizes, int axis_from_end) const { return sizes.dims(value)[axes.end()[axis_from_end]]; }

  bool take_transpose() {
    const Node* transpose = known_transpose(value);
    if (transpose == nullptr) return false;
    const Axes permutation = permutation_of(*transpose);
    for (int64_t& axis : axes) axis = permutation[axis];
    value = transpose->inputs[0];
    return true;
  }

  // Grouped heads are spelled out by giving each an axis of 1, broadcasting that, and joining it with the heads.
  bool take_repeats(const Sizes& sizes) {
    if (made_by(value, "Reshape") == nullptr) return false;
    const Output repeated = value.node->inputs[0];
    if (made_by(repeated, "BroadcastTo") == nullptr && made_by(repeated, "Tile") == nullptr) return false;
    const Output spread = repeated.node->inputs[0];
    if (spread.info().value.has_value() || spread.node->def == nullptr || !spread.node->def->is_view) return false;
    const int64_t head = axes.end()[-3];
    const Output source = spread.node->inputs[0];
    Dims dims = sizes.dims(source), result = dims;
    const Dims wide = sizes.dims(repeated);
    if (dims.size() != axes.size() || wide.size() != axes.size() + 1) return false;
    result[head] = result[head] * wide[head + 1];
    dims.insert(dims.begin() + head + 1, 1);
    const bool is_spread = sizes.equal(dims, sizes.dims(spread));
    dims[head + 1] = wide[head + 1];
    if (!is_spread || !sizes.equal(dims, wide) || !sizes.equal(result, sizes.dims(value))) return false;
    value = source;
    return true;
  }

  Value in_known_layout(const Value& x, nn::HeadLayout& layout) const {
    layout = is_length_first(axes) ? nn::HeadLayout::length_first : nn::HeadLayout::heads_first;
    const Value ordered = is_length_first(axes) || std::ranges::is_sorted(axes) ? x : transpose(x, axes);
    return axes.size() == 3 ? expand_dims(ordered, 0) : ordered;
  }

  Output value;
  Axes axes;
};

struct Attention {
  // Takes the softmax off the weights.
  bool take_weights(Output weights) {
    take_cast(weights);
    if (const Node* select = made_by(weights, "SelectV2")) {
      const Node* test = made_by(select->inputs[0], "IsNan");
      if (test == nullptr || test->inputs[0] != select->inputs[2] || number_in(select->inputs[1]) != 0) return false;
      softmax = SoftmaxKind::nan_to_zero;
      weights = select->inputs[2];
    }
    if (made_by(weights, "Softmax") == nullptr || weights.info().shape.rank() != std::ssize(value.axes)) return false;
    inner.push_back(weights.node);
    Output scores = weights.node->inputs[0];
    take_cast(scores);
    return take_scores(scores);
  }

  // Models of 16 bits compute the softmax in 32, as the op does.
  static void take_cast(Output& value) {
    if (made_by(value, "Cast") != nullptr && is_floating(value.node->input(0).dtype)) value = value.node->inputs[0];
  }

  bool take_scores(Output scores) {
    constexpr size_t kMostMasks = 3;
    while (take_scale(scores, scale)) {
    }
    const std::vector<Output>& inputs = scores.node->inputs;
    const bool adds = made_by(scores, "AddV2") != nullptr && visible.node == nullptr && added.size() < kMostMasks;
    const bool selects = made_by(scores, "SelectV2") != nullptr && visible.node == nullptr && added.empty();
    if (!adds && !selects) return take_product(scores);
    for (const int side : {0, 1}) {
      Attention rest = *this;
      if (adds) {
        rest.added.emplace_back(inputs[1 - side], scale);
      } else {
        // Beside a score of any likely size, such a number has a weight of exactly zero.
        constexpr double kHidden = -1e9;
        const double fill = number_in(inputs[2 - side]).value_or(0);
        if (!(fill * scale <= kHidden)) continue;
        rest.visible = inputs[0];
        rest.is_inverted = side == 1;
        rest.hides_finitely = std::isfinite(fill);
      }
      if (!rest.take_scores(inputs[selects ? 1 + side : side])) continue;
      *this = std::move(rest);
      return true;
    }
    return false;
  }

  bool take_product(Output scores) {
    const std::optional<Equation> equation = equation_of(scores);
    if (!equation || equation->output.size() != value.axes.size()) return false;
    const std::string &labels = equation->output, batch = labels.substr(0, labels.size() - 2);
    const int side = has_label(equation->inputs[0], labels.back()) ? 1 : 0;
    const std::string depth = labels_not_in(equation->inputs[side], labels);
    query = {scores.node->inputs[side], axes_in(equation->inputs[side], batch + labels.end()[-2] + depth)};
    key = {scores.node->inputs[1 - side], axes_in(equation->inputs[1 - side], batch + labels.back() + depth)};
    inner.push_back(scores.node);
    return !query.axes.empty() && !key.axes.empty() && scores.info().dtype == value.value.info().dtype;
  }

  // The op does not broadcast its batch, nor grow its scores to fit a mask.
  bool fits(Sizes& sizes) const {
    const auto same = [&](const Heads& a, const Heads& b, int axis) {
      return sizes.assume_equal(a.length(sizes, axis), b.length(sizes, axis));
    };
    if (query.axes.size() == 4 && !(same(query, key, -4) && same(key, value, -4))) return false;
    if (!same(key, value, -3) || (key.length(sizes, -3) != 1 && !same(query, key, -3))) return false;
    // Einsum would broadcast even these.
    if (!same(query, key, -1) || (key.length(sizes, -2) == 1) != (value.length(sizes, -2) == 1)) return false;
    const Dims scores = sizes.dims({inner.back(), 0});
    const auto fits_scores = [&](const Size& a, const Size& b) { return a == 1 || sizes.assume_equal(a, b); };
    return std::ranges::all_of(masks(), [&](Output mask) {
      const Dims dims = sizes.dims(mask);
      return mask.info().shape.has_rank() && dims.size() <= scores.size() &&
             std::equal(dims.rbegin(), dims.rend(), scores.rbegin(), fits_scores);
    });
  }

  void take_operands(const Sizes& sizes) {
    const auto take_all = [&](Heads& heads, bool with_scale) {
      while (heads.take_transpose() || (with_scale && take_scale(heads.value, scale))) {
      }
    };
    take_all(query, true);
    take_all(key, true);
    take_all(value, false);
    Heads shared_key = key, shared_value = value;
    if (!shared_key.take_repeats(sizes) || !shared_value.take_repeats(sizes) ||
        !sizes.equal(shared_key.length(sizes, -3), shared_value.length(sizes, -3))) {
      return;
    }
    take_all(key = shared_key, true);
    take_all(value = shared_value, false);
  }

  std::vector<Output> masks() const {
    std::vector<Output> all(visible.node != nullptr ? 1 : 0, visible);
    for (const auto& [mask, factor] : added) all.push_back(mask);
    return all;
  }

  Value build() const {
    AttentionAttrs attrs = {.scale = static_cast<float>(scale), .softmax = softmax};
    AttentionInputs inputs = {query.in_known_layout(Access::value(query.value), attrs.query_layout),
                              key.in_known_layout(Access::value(key.value), attrs.key_layout),
                              value.in_known_layout(Access::value(value.value), attrs.value_layout)};
    for (const auto& [mask, factor] : added) {
      const Value term = factor == 1 ? Access::value(mask) : Access::value(mask) * factor;
      inputs.mask = inputs.mask.has_value() ? inputs.mask + term : term;
    }
    if (visible.node != nullptr) inputs.mask = is_inverted ? !Access::value(visible) : Access::value(visible);
    if (hides_finitely) {
      // A row that is hidden as a whole has equal scores. So has a query of zeros that sees every key.
      while (inputs.mask.shape().rank() < 4) inputs.mask = expand_dims(inputs.mask, 0);
      const Value sees = reduce_any(inputs.mask, -1, {.keepdims = true});
      inputs.mask = inputs.mask || !sees;
      inputs.query = where(is_length_first(query.axes) ? transpose(sees, query.axes) : sees, inputs.query, 0);
    }
    if (is_length_first(output)) attrs.output_layout = nn::HeadLayout::length_first;
    Value result = make_attention(inputs, attrs);
    if (output.size() == 3) result = squeeze(result, {0});
    return is_length_first(output) || std::ranges::is_sorted(output) ? result : transpose(result, inverse_of(output));
  }

  Heads query, key, value;
  Axes output;
  double scale = 1;
  SoftmaxKind softmax = SoftmaxKind::plain;
  std::vector<std::pair<Output, double>> added;  // Masks, and what multiplies each.
  Output visible;
  bool is_inverted = false, hides_finitely = false;
  std::vector<Node*> inner;  // The product that gives the scores is the last.
};

// With the weights as input `side` of the second product.
std::optional<Attention> match_attention(Node& product, const Equation& equation, int side) {
  const std::string &weights = equation.inputs[side], batch = weights.substr(0, weights.size() - 2);
  const std::string size = labels_not_in(equation.inputs[1 - side], weights);
  Attention attention = {
      .value = {product.inputs[1 - side], axes_in(equation.inputs[1 - side], batch + weights.back() + size)},
      .output = axes_in(equation.output, batch + weights.end()[-2] + size),
      .inner = {&product}};
  if (attention.value.axes.empty() || attention.output.empty() || !attention.take_weights(product.inputs[side]))
    return std::nullopt;
  return attention;
}

}  // namespace

void recognize_attention(Rewriter& rewriter, Node& last) {
  const Node* transpose = known_transpose({&last, 0});
  const Output mixed = transpose != nullptr ? last.inputs[0] : Output{&last, 0};
  const std::optional<Equation> equation = equation_of(mixed);
  if (!equation) return;
  std::optional<Attention> plain = match_attention(*mixed.node, *equation, 0);
  if (!plain) plain = match_attention(*mixed.node, *equation, 1);
  Sizes& sizes = rewriter.stage().sizes;
  if (!plain || !plain->fits(sizes)) return;
  if (transpose != nullptr) {
    const Axes moved = inverse_of(permutation_of(last));
    for (int64_t& axis : plain->output) axis = moved[axis];
  }
  Attention whole = *plain;
  whole.take_operands(sizes);
  // A gradient from elsewhere may reach what lies between an operand and its product.
  for (const Attention* attention : {&whole, &*plain}) {
    Found found = {last, attention->masks(), attention->inner};
    found.operands.insert(found.operands.end(), {attention->query.value, attention->key.value, attention->value.value});
    if (replace_pattern(rewriter, found, [&] { return attention->build(); })) return;
  }
}

void transpose_without_reshapes(Rewriter& rewriter, Node& reshape) {
  const Node* inner = known_transpose(reshape.inputs[0]);
  if (inner == nullptr || permutation_of(*inner) != Axes{0, 2, 1} || made_by(inner->inputs[0], "Reshape") == nullptr)
    return;
  const Sizes& sizes = rewriter.stage().sizes;
  const Output source = inner->inputs[0].node->inputs[0];
  const Dims joined = sizes.dims(inner->inputs[0]);
  Dims dims = sizes.dims(source);
  if (dims.size() != 4 || joined.size() != 3 || !sizes.equal({dims[2], dims[3]}, Dims{joined[1], joined[2]})) return;
  std::swap(dims[2], dims[3]);
  if (!sizes.equal(dims, sizes.dims({&reshape, 0}))) return;
  rewriter.replace({&reshape, 0}, Access::output(transpose(Access::value(source), {0, 1, 3, 2})));
}

}  // namespace engine::internal
