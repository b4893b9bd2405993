// The writers of image resizing and its gradients. ONNX's Resize finds positions with other roundings, which matter
// for the nearest pixel and for the steps of bicubic weights, so those follow kernels/common/resize_taps.cc.
#include "engine/io/onnx/export/writers.h"

namespace engine::internal::onnx_export {
namespace {

// Along one axis.
struct Resampling {
  Given node;
  Term original, resized;

  bool has(const char* flag) const { return node.attr<bool>(flag); }
  bool is(std::string_view method) const { return node.node().type.find(method) != std::string::npos; }
  Term pixel(const Term& position) const { return minimum(maximum(wide_index(position), 0), original - 1); }

  Term positions() const {
    const Term inset = has("align_corners") ? wide_index(resized > 1) : Term(0);
    const Term scale = cast(original - inset, float32) / cast(resized - inset, float32);
    return (cast(range(resized), float32) + (has("half_pixel_centers") ? 0.5 : 0.0)) * scale;
  }

  Term nearest() const { return pixel(op("Floor", {positions() + (has("align_corners") ? 0.5 : 0.0)})); }

  // [resized, original]: how much each pixel counts in each new one.
  Term weights() const {
    const auto at = [&](const Term& pixels, const Term& weight) {
      return unsqueeze(weight, 1) * equal(unsqueeze(pixels, 1), range(original));
    };
    if (is("Nearest")) return at(nearest(), expand(scalar(1, float32), resized));
    const Term position = positions() - (has("half_pixel_centers") ? 0.5 : 0.0), whole = op("Floor", {position});
    if (is("Bilinear")) return at(pixel(whole), 1 - (position - whole)) + at(pixel(whole + 1), position - whole);
    const Term fraction = op("Round", {(position - whole) * 1024}) / 1024;
    const double a = has("half_pixel_centers") ? -0.5 : -0.75;
    Term sum;
    for (int tap = -1; tap <= 2; ++tap) {
      const Term d = tap <= 0 ? fraction - tap : tap - fraction, place = wide_index(whole + tap);
      const Term weight =
          tap == 0 || tap == 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : ((a * d - 5 * a) * d + 8 * a) * d - 4 * a;
      const Term part = at(has("half_pixel_centers") ? place : pixel(place), weight);
      sum = sum.has_value() ? sum + part : part;
    }
    return sum / reduce("ReduceSum", sum, Integers{1}, true);
  }
};

// Multiplies the rows and columns of input 0 by the weights that take it to `sizes`, or back from those.
Term resample(Given node, const Term& sizes, bool is_gradient) {
  const DType dtype = node[0]->dtype == float32 || !is_gradient ? float32 : float64;
  const auto weights = [&](int axis) {
    const Term own = dim(node[0], axis + 1), other = gather(sizes, Integers{axis});
    return cast(is_gradient ? transpose(Resampling{node, other, own}.weights(), {1, 0})
                            : Resampling{node, own, other}.weights(),
                dtype);
  };
  const Term rows = op("MatMul", {weights(0), transpose(cast(node[0], dtype), {0, 3, 1, 2})});
  return transpose(op("MatMul", {rows, transpose(weights(1), {1, 0})}), {0, 2, 3, 1});
}

Term resize_op(Given node, const Term& x, const Attrs& attrs) {
  const Terms inputs = {
      transpose(x, {0, 3, 1, 2}), {}, {}, join({dim(x, 0), dim(x, 3), gather(listed(node[1]), Integers{0, 1})})};
  return transpose(op("Resize", inputs, attrs), {0, 2, 3, 1});
}

Term bilinear(Given node) {
  const char* mode = node.attr<bool>("align_corners")        ? "align_corners"
                     : node.attr<bool>("half_pixel_centers") ? "half_pixel"
                                                             : "asymmetric";
  return resize_op(node, cast(node[0], float32), {{"mode", "linear"}, {"coordinate_transformation_mode", mode}});
}

Term nearest(Given node) {
  const auto doubles = [&](int axis) {
    const int64_t from = node.input_shape(0)[axis], to = node.output_shape()[axis];
    return from > 0 && to > 0 && to % from == 0 && (to / from & (to / from - 1)) == 0;
  };
  // A power of two leaves nothing to round.
  if (doubles(1) && doubles(2) && !node.attr<bool>("align_corners") && node[0]->dtype == float32) {
    return resize_op(
        node, node[0],
        {{"mode", "nearest"}, {"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}});
  }
  Term x = node[0];
  for (const int axis : {1, 2}) {
    x = gather(x, Resampling{node, dim(node[0], axis), gather(listed(node[1]), Integers{axis - 1})}.nearest(), axis);
  }
  return x;
}

}  // namespace

void add_resize_writers(WriterTable& table) {
  table.moves("ResizeBilinear", bilinear);
  table.moves("ResizeNearestNeighbor", nearest);
  table.moves("ResizeBicubic", [](Given node) { return resample(node, listed(node[1]), false); });
  table.moves("ResizeBilinearGrad ResizeBicubicGrad",
              [](Given node) { return resample(node, dims(node[1], 1, 3), true); });
  table.formula("ResizeNearestNeighborGrad", [](Given node) { return resample(node, listed(node[1]), true); });
}

}  // namespace engine::internal::onnx_export
