// The writers of convolutions and pooling, and of their gradients. ONNX takes the channels first; runtimes cancel the
// transposes between one window and the next.
#include <algorithm>
#include <limits>

#include "engine/io/onnx/export/writers.h"
#include "engine/ops/nn/window.h"

namespace engine::internal::onnx_export {
namespace {

// The attributes of a node along its spatial axes.
class Geometry {
 public:
  explicit Geometry(Given node)
      : node_(node),
        rank_(static_cast<int>(node.attr<Integers>("strides").size())),
        is_first_(has_channels_first(node, rank_)) {}

  int count() const { return rank_ - 2; }
  Term axes() const { return Term(first_axes(count())) + 2; }
  bool is_depthwise() const { return node_.node().type.starts_with("Depthwise"); }

  Integers spatial(const char* name, int per_axis = 1, int side = 0, int64_t fallback = 1) const {
    const Attr* found = node_.node().find_attr(name);
    Integers values(count(), fallback);
    for (int i = 0; i < count() && found != nullptr && !found->as<Integers>().empty(); ++i) {
      values[i] = found->as<Integers>().at((i + (is_first_ ? 2 : 1)) * per_axis + side);
    }
    return values;
  }

  Term to_onnx(const Term& x) const { return transpose(x, order()); }
  // For the shape that an input lists, of which `known` is what the shape rule could tell.
  Term sizes_to_onnx(const Term& sizes, const Shape& known, int begin, int end) const {
    const Integers all = order(), picked(all.begin() + begin, all.begin() + end);
    Integers numbers;
    for (const int64_t axis : picked) numbers.push_back(known[axis]);
    return std::ranges::count(numbers, -1) == 0 ? Term(numbers) : gather(listed(sizes), picked);
  }
  Term from_onnx(const Term& x) const {
    Integers perm = first_axes(rank_);
    if (!is_first_) std::rotate(perm.begin() + 1, perm.begin() + 2, perm.end());
    return transpose(x, perm);
  }

  // A filter as [outputs, inputs of a group, taps...].
  Term filter_to_onnx(const Term& filter) const {
    Integers perm = {rank_ - 1, rank_ - 2};
    for (int axis = 0; axis < count(); ++axis) perm.push_back(axis);
    if (!is_depthwise()) return transpose(filter, perm);
    const Shape& shape = filter->shape;
    const Term grouped = reshape(filter, join({dims(filter, 0, 2), 1, -1}));
    return transpose(grouped.with_shape({shape[0], shape[1], 1, -1}), perm);
  }

  int64_t channels(const Shape& images) const { return images[order()[1]]; }

  int64_t groups(const Shape& input, const Shape& filter) const {
    const int64_t channels = this->channels(input);
    if (is_depthwise() && std::max(channels, filter[2]) > 0) return std::max(channels, filter[2]);
    if (is_depthwise()) refuse("with an unknown number of channels");
    // Where the run alone tells the channels, it also refuses any but the filter's.
    return channels > 0 && filter[-2] > 0 ? channels / filter[-2] : 1;
  }

  Term extent(const Term& taps) const { return (taps - 1) * spatial("dilations") + 1; }

  // The padding before and after each axis.
  std::pair<Term, Term> margins(const Term& sizes, const Term& taps) const {
    if (node_.attr<std::string>("padding") != "SAME") {
      return {spatial("explicit_paddings", 2, 0, 0), spatial("explicit_paddings", 2, 1, 0)};
    }
    const Integers strides = spatial("strides");
    const Term last_start = strides == Integers(count(), 1) ? Term(1) : sizes - (sizes - 1) / strides * strides;
    const Term total = maximum(extent(taps) - last_start, 0), before = total / 2;
    return {before, total - before};
  }

  // Puts the padding into `attrs` if ONNX's op can do it, and otherwise into `x`.
  Term pad_for(const Term& x, const Term& taps, Attrs& attrs, const Term& value = {}) const {
    const auto [before, after] = margins(dims(x, 2), taps);
    if (const Term amounts = join({before, after}); amounts.is_known()) {
      attrs.emplace_back("pads", amounts->known.to_vector<int64_t>());
      return x;
    }
    // ONNX Runtime's own rule takes no dilation, and goes wrong where a window is shorter than the stride.
    if (taps.is_known() && spatial("dilations") == Integers(count(), 1) &&
        std::ranges::count((taps < spatial("strides"))->known.to_vector<int64_t>(), 1) == 0) {
      attrs.emplace_back("auto_pad", "SAME_UPPER");
      return x;
    }
    return pad(x, before, after, axes(), value);
  }

  // Spreads `grad` over the padded input, and cuts the input out of that.
  Term spread(const Term& grad, const Term& filter, const Term& sizes, int64_t groups) const {
    Attrs attrs = {{"strides", spatial("strides")}, {"dilations", spatial("dilations")}, {"group", groups}};
    const Term taps = dims(filter, 2), before = margins(sizes, taps).first;
    const Term surplus = (dims(grad, 2) - 1) * spatial("strides") + extent(taps) - before - sizes;
    const Term missing = maximum(0 - surplus, 0), cropped = join({before, maximum(surplus, 0)});
    if (!surplus.is_known()) {
      return slice(pad(op("ConvTranspose", {grad, filter}, attrs), Integers(count(), 0), missing, axes()), before,
                   before + sizes, axes());
    }
    attrs.emplace_back("pads", cropped->known.to_vector<int64_t>());
    attrs.emplace_back("output_padding", missing->known.to_vector<int64_t>());
    return op("ConvTranspose", {grad, filter}, attrs);
  }

 private:
  Integers order() const {
    Integers perm = first_axes(rank_);
    if (!is_first_) std::rotate(perm.begin() + 1, perm.end() - 1, perm.end());
    return perm;
  }

  Given node_;
  int rank_;
  bool is_first_;
};

const Term& floats(const Term& x) {
  if (!is_floating(x->dtype)) refuse("of integers");
  return x;
}

Term convolve(Given node) {
  const Geometry geometry(node);
  const Term filter = geometry.filter_to_onnx(node[1]);
  Attrs attrs = {{"strides", geometry.spatial("strides")},
                 {"dilations", geometry.spatial("dilations")},
                 {"group", geometry.groups(node.input_shape(0), node.input_shape(1))}};
  const Term taps = dims(filter, 2), x = geometry.pad_for(geometry.to_onnx(floats(node[0])), taps, attrs);
  if (taps.is_known()) attrs.emplace_back("kernel_shape", taps->known.to_vector<int64_t>());
  return geometry.from_onnx(op("Conv", {x, filter}, attrs));
}

Term convolve_to_input(Given node) {
  const Geometry geometry(node);
  const Term sizes = node.input_shape(0)[0] == 2
                         ? listed(node[0])
                         : geometry.sizes_to_onnx(node[0], node.output_shape(), 2, geometry.count() + 2);
  const int64_t groups = geometry.groups(node.output_shape(), node.input_shape(1));
  const Term grad = geometry.from_onnx(
      geometry.spread(geometry.to_onnx(floats(node[2])), geometry.filter_to_onnx(node[1]), sizes, groups));
  // This fails the run if there turn out to be groups.
  return geometry.channels(node.output_shape()) < 0 && node.input_shape(0)[0] != 2 ? reshape(grad, listed(node[0]))
                                                                                   : grad;
}

// A convolution of the input with the gradient, over the batch, in which strides and dilations change places.
Term convolve_to_filter(Given node) {
  const Geometry geometry(node);
  const int count = geometry.count();
  const Term x = geometry.to_onnx(node[0]), sizes = listed(node[1]), taps = gather(sizes, first_axes(count));
  const int64_t groups = geometry.groups(node.input_shape(0), node.output_shape());
  const auto [before, after] = geometry.margins(dims(x, 2), taps);
  const Term padded = pad(x, before, after, geometry.axes()), space = dims(x, 2) + before + after;
  const Term per_group = dim(x, 1) / groups;
  const Term by_group = reshape(padded, join({dim(x, 0), groups, per_group, product(space)}));
  const Term images = reshape(transpose(by_group, {2, 1, 0, 3}), join({per_group, dim(x, 0) * groups, space}));
  Integers swapped = first_axes(count + 2), to_filter = first_axes(count + 2);
  std::swap(swapped[0], swapped[1]);
  std::rotate(to_filter.begin(), to_filter.begin() + 2, to_filter.end());
  const Term sums =
      op("Conv", {images, transpose(geometry.to_onnx(node[2]), swapped)},
         {{"strides", geometry.spatial("dilations")}, {"dilations", geometry.spatial("strides")}, {"group", groups}});
  return reshape(transpose(slice(sums, Integers(count, 0), taps, geometry.axes()), to_filter), sizes);
}

Attrs pool_attrs(const Geometry& geometry) {
  return {{"kernel_shape", geometry.spatial("ksize")}, {"strides", geometry.spatial("strides")}};
}

Term lowest(DType dtype) { return scalar(-std::numeric_limits<double>::infinity(), dtype); }

Term max_pool(Given node) {
  const Geometry geometry(node);
  if (is_integer(node.input_type(0)) && size_of(node.input_type(0)) == 8) refuse("of 64-bit integers");
  const Term input = is_floating(node[0]->dtype) ? node[0] : cast(node[0], float64);
  Attrs attrs = pool_attrs(geometry);
  const Term x = geometry.pad_for(geometry.to_onnx(input), geometry.spatial("ksize"), attrs, lowest(input->dtype));
  return geometry.from_onnx(op("MaxPool", {x}, attrs));
}

// Either adds input 2 at the largest element of each window, or takes it from there.
Term through_argmax(Given node, bool scatters) {
  const Geometry geometry(node);
  const Term x = geometry.to_onnx(node[0]), grad = geometry.to_onnx(node[2]), sizes = dims(x, 2);
  const auto [before, after] = geometry.margins(sizes, geometry.spatial("ksize"));
  const Term padded = pad(x, before, after, geometry.axes(), lowest(x->dtype));
  const Term places = GraphWriter::current().add("MaxPool", {padded}, pool_attrs(geometry), {x->dtype, int64})[1];
  if (!scatters) {
    return geometry.from_onnx(gather(reshape(pad(grad, before, after, geometry.axes()), Integers{-1}), places));
  }
  const Term sums = add_at(join({dims(x, 0, 2), sizes + before + after}), places, grad);
  return geometry.from_onnx(slice(sums, before, before + sizes, geometry.axes()));
}

// The share of each window that lies inside an input of these sizes.
Term shares_inside(const Geometry& geometry, const Term& sizes, DType dtype) {
  const auto [before, after] = geometry.margins(sizes, geometry.spatial("ksize"));
  const Term inside = pad(expand(scalar(1, dtype), join({1, 1, sizes})), before, after, geometry.axes());
  return op("AveragePool", {inside}, pool_attrs(geometry));
}

Term average_pool(Given node) {
  const Geometry geometry(node);
  Attrs attrs = pool_attrs(geometry);
  const size_t without_padding = attrs.size();
  const Term x = geometry.to_onnx(node[0]), padded = geometry.pad_for(x, geometry.spatial("ksize"), attrs);
  const Term means = op("AveragePool", {padded}, attrs);
  return geometry.from_onnx(attrs.size() > without_padding ? means
                                                           : means / shares_inside(geometry, dims(x, 2), x->dtype));
}

// Each channel goes through as an image of its own.
Term average_pool_gradient(Given node) {
  const Geometry geometry(node);
  const Term grad = geometry.to_onnx(node[1]), taps = geometry.spatial("ksize");
  const Term sizes = geometry.sizes_to_onnx(node[0], node.output_shape(), 2, geometry.count() + 2);
  const Term shares = grad / (shares_inside(geometry, sizes, grad->dtype) * as_scalar(product(taps)));
  Shape images = Shape::unknown(geometry.count() + 2);
  for (int axis = 2; axis < images.rank(); ++axis) images.set(axis, grad->shape[axis]);
  const Term planes = reshape(shares, join({product(dims(grad, 0, 2)), 1, dims(grad, 2)})).with_shape(images);
  const Term window = join({1, 1, taps});
  const Term ones = expand(scalar(1, grad->dtype), window).with_shape(window->known.to_vector<int64_t>());
  return geometry.from_onnx(reshape(geometry.spread(planes, ones, sizes, 1), join({dims(grad, 0, 2), sizes})));
}

}  // namespace

void add_window_writers(WriterTable& table) {
  table.computes("Conv2D Conv3D DepthwiseConv2dNative", convolve);
  table.computes("Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput", convolve_to_input);
  table.computes("Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter", convolve_to_filter);
  table.computes("MaxPool MaxPool3D", max_pool);
  table.formula("MaxPoolGrad MaxPool3DGrad", [](Given node) { return through_argmax(node, true); });
  table.formula("MaxPoolGradGrad MaxPool3DGradGrad", [](Given node) { return through_argmax(node, false); });
  table.computes("AvgPool AvgPool3D", average_pool);
  table.formula("AvgPoolGrad AvgPool3DGrad", average_pool_gradient);
}

}  // namespace engine::internal::onnx_export
