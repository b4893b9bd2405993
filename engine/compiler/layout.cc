// Keeps images channels-last. An op on a transposed image becomes the transpose of an op on the image, and so the
// transpose after a convolution travels on until it meets the one before the next.
#include <algorithm>
#include <numeric>

#include "engine/array.h"
#include "engine/compiler/first_stage.h"
#include "engine/compiler/patterns.h"
#include "engine/ops/array/dimensions.h"

namespace engine::internal {
namespace {

// The permutations, and so also where each axis of the result is found in the operand.
Integers to_first(int rank) {
  Integers axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::rotate(axes.begin() + 1, axes.end() - 1, axes.end());
  return axes;
}

Integers to_last(int rank) {
  Integers axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  return axes;
}

int rank_of(Output value) { return value.info().shape.rank(); }

bool slides_a_window(const Node& node) { return node.find_attr("strides") && node.find_attr("data_format"); }

bool puts_channels_first(const Node& node) {
  const Attr* format = node.find_attr("data_format");
  return format != nullptr && (*format == "NCHW" || *format == "NCDHW");
}

bool is_transposed_by(Output value, Integers (*permutation)(int)) {
  return rank_of(value) >= 3 && made_by(value, "Transpose") != nullptr && value.node->input(1).value.has_value() &&
         permutation_of(*value.node) == permutation(rank_of(value));
}

// Other transposes stay where they are: with three axes, the one that is the way back looks the same.
bool is_transposed_image(Output value) {
  constexpr size_t kMostNodes = 48;
  if (!is_transposed_by(value, to_first)) return false;
  std::vector<Output> sources = {value.node->inputs[0]};
  for (size_t next = 0; next < std::min(sources.size(), kMostNodes); ++next) {
    const Node& node = *sources[next].node;
    if (slides_a_window(node)) return true;
    if (node.type == "Transpose") continue;
    for (const Output& input : node.inputs) {
      if (rank_of(input) >= 3 && !input.info().value.has_value() && std::ranges::count(sources, input) == 0)
        sources.push_back(input);
    }
  }
  return false;
}

// An operand of an op on images of `rank`, to which it may broadcast.
Value channels_last(Output operand, int rank) {
  if (rank_of(operand) == rank && is_transposed_by(operand, to_first)) return Access::value(operand.node->inputs[0]);
  Value value = Access::value(operand);
  if (count_of(operand) == 1) return value;
  while (value.shape().rank() < rank) value = expand_dims(value, 0);
  return transpose(value, to_last(rank));
}

// A node that is being made anew, for channels-last images.
struct Remake {
  Remake(Rewriter& owner, Node& original, int image_rank)
      : rewriter(owner), node(original), rank(image_rank), inputs(to_values(node.inputs)), attrs(node.attrs) {}

  void image(int input) { inputs[input] = channels_last(node.inputs[input], rank); }
  // An input with an entry for each axis.
  void by_axis(int input) { inputs[input] = gather(inputs[input], to_last(rank)); }
  // An input that lists axes, which must be known.
  void axes(int input) {
    Integers moved = *NodeView(node).integers(input);
    for (int64_t& axis : moved) axis = to_first(rank)[wrap_axis(axis, rank)];
    inputs[input] = constant(Tensor(moved, node.input(input).shape).cast(node.input(input).dtype));
  }

  // The first `images` outputs are transposed back by `permutation`.
  void finish(size_t images, const Integers& permutation) const {
    const Values outputs = make_operation(node.type, inputs, attrs).outputs();
    for (size_t i = 0; i < outputs.size(); ++i) {
      const bool stays = i >= images || std::ranges::is_sorted(permutation);
      rewriter.replace({&node, static_cast<int>(i)},
                       Access::output(stays ? outputs[i] : transpose(outputs[i], permutation)));
    }
  }
  void finish() const { finish(node.outputs.size(), to_first(rank)); }

  Rewriter& rewriter;
  Node& node;
  int rank;
  Values inputs;
  Attrs attrs;
};

// For ops with a data_format. The digits of `kImages` are the inputs that are images, counted from 1.
template <int kImages, bool kGivesImage = true>
void change_format(Rewriter& rewriter, Node& node) {
  const Output first = node.inputs[kImages % 10 - 1];
  const int rank = rank_of(first);
  if (!puts_channels_first(node) || rank < 3 || (!slides_a_window(node) && !is_transposed_image(first))) return;
  Remake remake(rewriter, node, rank);
  for (int rest = kImages; rest > 0; rest /= 10) {
    if (rank_of(node.inputs[rest % 10 - 1]) != rank) return;
    remake.image(rest % 10 - 1);
  }
  if (node.def->inputs[0].is_const) {
    if (count_of(node.inputs[0]) != rank) return;
    remake.by_axis(0);
  }
  set_attr(remake.attrs, "data_format", node.attr<std::string>("data_format") == "NCHW" ? "NHWC" : "NDHWC");
  for (auto& [name, value] : remake.attrs) {
    if (name != "strides" && name != "dilations" && name != "ksize" && name != "explicit_paddings") continue;
    Integers list = value.template as<Integers>();
    const auto each = std::ssize(list) / rank;
    std::rotate(list.begin() + each, list.begin() + 2 * each, list.end());
    value = list;
  }
  remake.finish(kGivesImage ? 1 : 0, to_first(rank));
}

void cancel(Rewriter& rewriter, Node& node) {
  const Node* inner = made_by(node.inputs[0], "Transpose");
  if (inner == nullptr || !inner->input(1).value.has_value() || !node.input(1).value.has_value()) return;
  const Integers first = permutation_of(*inner);
  Integers axes = permutation_of(node);
  for (int64_t& axis : axes) axis = first[axis];
  const Value source = Access::value(inner->inputs[0]);
  rewriter.replace({&node, 0}, Access::output(std::ranges::is_sorted(axes) ? source : transpose(source, axes)));
}

void through_elementwise(Rewriter& rewriter, Node& node) {
  const auto has_rank = [](Output input) { return rank_of(input) >= 0; };
  const Sizes& sizes = rewriter.stage().sizes;
  // Behind a small operand, the transpose would have more to move.
  const auto is_whole_image = [&](Output input) {
    const auto is_whole = [](const Size& a, const Size& b) { return a != 1 || b == 1; };
    return is_transposed_image(input) && std::ranges::equal(sizes.dims(input), sizes.dims({&node, 0}), is_whole);
  };
  if (node.outputs.size() != 1 || std::ranges::none_of(node.inputs, is_whole_image)) return;
  const KernelDef* kernel = rewriter.kernels().find(node.type);
  const bool is_elementwise = (kernel != nullptr && kernel->elementwise) || node.type == "AddN";
  if (!is_elementwise || !std::ranges::all_of(node.inputs, has_rank)) return;
  Remake remake(rewriter, node, rank_of({&node, 0}));
  for (int i = 0; i < std::ssize(node.inputs); ++i) remake.image(i);
  remake.finish();
}

// The inputs from 1 to `kLists` have an entry for each axis.
template <int kLists>
void through_lists(Rewriter& rewriter, Node& node) {
  if (!is_transposed_image(node.inputs[0])) return;
  Remake remake(rewriter, node, rank_of(node.inputs[0]));
  remake.image(0);
  for (int i = 1; i <= kLists; ++i) {
    if (node.input(i).shape[0] != remake.rank) return;
    remake.by_axis(i);
  }
  remake.finish();
}

void through_dynamic_quantization(Rewriter& rewriter, Node& node) {
  if (!is_transposed_image(node.inputs[0])) return;
  Remake remake(rewriter, node, rank_of(node.inputs[0]));
  remake.image(0);
  remake.finish(1, to_first(remake.rank));
}

template <int kImage, int kAxes>
void through_axes(Rewriter& rewriter, Node& node) {
  if (!is_transposed_image(node.inputs[kImage]) || !node.input(kAxes).value.has_value()) return;
  Remake remake(rewriter, node, rank_of(node.inputs[kImage]));
  remake.image(kImage);
  remake.axes(kAxes);
  remake.finish();
}

void through_concat(Rewriter& rewriter, Node& node) {
  const auto parts = std::span(node.inputs).first(node.inputs.size() - 1);
  const int rank = rank_of({&node, 0});
  if (2 * std::ranges::count_if(parts, is_transposed_image) < std::ssize(parts) ||
      std::ranges::count(parts, rank, rank_of) < std::ssize(parts) || !node.inputs.back().info().value.has_value()) {
    return;
  }
  Remake remake(rewriter, node, rank);
  for (int i = 0; i < std::ssize(parts); ++i) remake.image(i);
  remake.axes(static_cast<int>(parts.size()));
  remake.finish();
}

void through_strided_slice(Rewriter& rewriter, Node& node) {
  const auto mask = [&](const char* name) { return node.attr<int64_t>(name); };
  const int64_t entries = count_of(node.inputs[1]);
  const int rank = rank_of(node.inputs[0]);
  if (!is_transposed_image(node.inputs[0]) || entries <= 0 || mask("new_axis_mask") != 0 ||
      mask("shrink_axis_mask") != 0)
    return;
  // The entry for each axis of the old input; -1 for one that is taken whole.
  Integers entry_of;
  for (int64_t entry = 0; entry < entries; ++entry) {
    const bool is_ellipsis = (mask("ellipsis_mask") >> entry & 1) != 0;
    entry_of.insert(entry_of.end(), is_ellipsis ? rank - entries + 1 : 1, is_ellipsis ? -1 : entry);
  }
  entry_of.resize(rank, -1);
  Remake remake(rewriter, node, rank);
  remake.image(0);
  Integers picks;
  int64_t open_begins = 0, open_ends = 0;
  for (const int64_t axis : to_last(rank)) {
    const int64_t entry = entry_of[axis];
    open_begins |= (entry < 0 ? 1 : mask("begin_mask") >> entry & 1) << picks.size();
    open_ends |= (entry < 0 ? 1 : mask("end_mask") >> entry & 1) << picks.size();
    picks.push_back(entry < 0 ? entries : entry);
  }
  for (int i = 1; i <= 3; ++i) {
    const Value one = constant(Tensor(Integers{1}).cast(node.input(i).dtype));
    remake.inputs[i] = gather(concat({remake.inputs[i], one}, 0), picks);
  }
  remake.attrs = {{"begin_mask", open_begins}, {"end_mask", open_ends}};
  remake.finish();
}

void through_reduction(Rewriter& rewriter, Node& node) {
  if (!is_transposed_image(node.inputs[0]) || !node.input(1).value.has_value()) return;
  Remake remake(rewriter, node, rank_of(node.inputs[0]));
  remake.image(0);
  remake.axes(1);
  if (node.attr<bool>("keep_dims")) return remake.finish();
  const Integers gone = remake.inputs[1].static_value()->to_vector<int64_t>();
  Integers kept = to_first(remake.rank);
  std::erase_if(kept, [&](int64_t axis) { return std::ranges::count(gone, axis) > 0; });
  Integers permutation;
  for (const int64_t axis : kept)
    permutation.push_back(std::ranges::count_if(kept, [&](int64_t a) { return a < axis; }));
  remake.finish(1, permutation);
}

// For a view that keeps the batch and the channels, as those round a convolution of one axis do.
void through_view(Rewriter& rewriter, Node& node) {
  if (!is_transposed_image(node.inputs[0])) return;
  const Sizes& sizes = rewriter.stage().sizes;
  const Dims from = sizes.dims(node.inputs[0]), to = sizes.dims({&node, 0});
  if (to.size() < 2 || !sizes.equal(from[0], to[0]) || !sizes.equal(from[1], to[1])) return;
  const int rank = static_cast<int>(to.size());
  Remake remake(rewriter, node, static_cast<int>(from.size()));
  remake.image(0);
  if (node.type == "Reshape") {
    remake.inputs[1] = gather(remake.inputs[1], to_last(rank));
  } else if (node.type == "ExpandDims") {
    const std::optional<int> axis = listed_axis(NodeView(node), 1, rank);
    if (axis.value_or(0) < 2) return;
    remake.inputs[1] = constant(Tensor(*axis - 1).cast(node.input(1).dtype));
  } else {
    Integers axes = node.attr<Integers>("squeeze_dims");
    for (int64_t& axis : axes) axis = wrap_axis(axis, remake.rank) - 1;
    if (axes.empty() || std::ranges::min(axes) < 1) return;
    set_attr(remake.attrs, "squeeze_dims", axes);
  }
  remake.finish(1, to_first(rank));
}

}  // namespace

void cancel_layouts(Rewriter& rewriter) {
  rewriter.apply({
      {"Conv2D", change_format<1>},
      {"Conv2DBackpropInput", change_format<3>},
      {"Conv2DBackpropFilter", change_format<13, false>},
      {"Conv3D", change_format<1>},
      {"Conv3DBackpropInputV2", change_format<3>},
      {"Conv3DBackpropFilterV2", change_format<13, false>},
      {"DepthwiseConv2dNative", change_format<1>},
      {"DepthwiseConv2dNativeBackpropInput", change_format<3>},
      {"DepthwiseConv2dNativeBackpropFilter", change_format<13, false>},
      {"MaxPool", change_format<1>},
      {"MaxPoolGrad", change_format<123>},
      {"AvgPool", change_format<1>},
      {"AvgPoolGrad", change_format<2>},
      {"MaxPool3D", change_format<1>},
      {"AvgPool3D", change_format<1>},
      {"FusedBatchNormV3", change_format<1>},
      {"FusedBatchNormGradV3", change_format<12>},
      {"BiasAdd", change_format<1>},
      {"BiasAddGrad", change_format<1, false>},
      {"Transpose", cancel},
      {"Pad", through_lists<1>},
      {"PadV2", through_lists<1>},
      {"MirrorPad", through_lists<1>},
      {"Tile", through_lists<1>},
      {"Slice", through_lists<2>},
      {"StridedSlice", through_strided_slice},
      {"ConcatV2", through_concat},
      {"Split", through_axes<1, 0>},
      {"SplitV", through_axes<0, 2>},
      {"ReverseV2", through_axes<0, 1>},
      {"Sum", through_reduction},
      {"Mean", through_reduction},
      {"Max", through_reduction},
      {"Min", through_reduction},
      {"Reshape", through_view},
      {"ExpandDims", through_view},
      {"Squeeze", through_view},
      {"DynamicQuantize", through_dynamic_quantization},
      {"", through_elementwise},
  });
}

bool may_change_layouts(std::span<const Node* const> nodes) {
  const auto has = [&](const auto& test) {
    return std::ranges::any_of(nodes, [&](const Node* node) { return test(*node); });
  };
  return has(slides_a_window) &&
         has([](const Node& node) { return node.type == "Transpose" || puts_channels_first(node); });
}

}  // namespace engine::internal
