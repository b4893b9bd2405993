// The table of writers, and what they share.
#include "engine/io/onnx/export/writers.h"

#include <numeric>
#include <sstream>

namespace engine::internal::onnx_export {
namespace {

// Most are differentiated through their lowerings, which so must work on unknown sizes.
constexpr std::string_view kLoweredOnUnknownSizes =
    " AccumulateNV2 AdjustContrastv2 AdjustHue AdjustSaturation BatchMatMulV3 BatchNormWithGlobalNormalization"
    " BlockLSTM CropAndResize Cross Dequantize EuclideanNorm ExtractImagePatches FakeQuantWithMinMaxArgs"
    " FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel FusedBatchNorm FusedBatchNormGrad"
    " FusedBatchNormGradV2 FusedBatchNormGradV3 FusedBatchNormV2 FusedBatchNormV3 FusedPadConv2D"
    " FusedResizeAndPadConv2D HSVToRGB ImageProjectiveTransformV2 ImageProjectiveTransformV3 InTopK L2Loss LRN"
    " LRNGrad LSTMBlockCell LinSpace MaxPoolGradGradV2 MaxPoolGradV2 MaxPoolGradWithArgmax MaxPoolV2"
    " MaxPoolWithArgmax NthElement PlaceholderWithDefault RGBToHSV ResizeArea ScaleAndTranslate"
    " ScaleAndTranslateGrad SegmentMean SparseMatMul SparseSegmentMean SparseSegmentSqrtN SparseSegmentSum"
    " SparseTensorDenseMatMul SparseToDense TensorStridedSliceUpdate VariableShape ";

}  // namespace

void refuse(std::string_view what) { fail(ErrorCode::unimplemented, "{}", what); }

int WriterContext::rank(int index) const {
  if (!input_shape(index).has_rank()) refuse("with an input of unknown rank");
  return input_shape(index).rank();
}

Integers WriterContext::known(int index) const {
  const std::optional<Integers> numbers = integers(index);
  if (!numbers) refuse(text("with input {} computed by the run", index));
  return *numbers;
}

void WriterTable::add(std::string_view ops, Widening widening, const Write& write) {
  std::istringstream names{std::string(ops)};
  for (std::string name; names >> name;) writers_[name] = {write, widening};
}

const Writer* WriterTable::find(const std::string& op) const {
  const auto found = writers_.find(op);
  return found == writers_.end() ? nullptr : &found->second;
}

const WriterTable& writers() {
  static const WriterTable kTable = [] {
    WriterTable table;
    add_elementwise_writers(table);
    add_reduction_writers(table);
    add_array_writers(table);
    add_indexing_writers(table);
    add_window_writers(table);
    add_resize_writers(table);
    return table;
  }();
  return kTable;
}

bool lowers_unknown_sizes(const Node& node) {
  return kLoweredOnUnknownSizes.find(text(" {} ", node.type)) != std::string_view::npos;
}

Integers first_axes(int count) {
  Integers axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Term positions(const Term& sizes) { return reshape(range(product(sizes)), sizes); }

Term add_at(const Term& sizes, const Term& flat_positions, const Term& values) {
  const Terms inputs = {zeros(product(sizes), values->dtype), reshape(flat_positions, Integers{-1}),
                        reshape(values, Integers{-1})};
  return reshape(op("ScatterElements", inputs, {{"reduction", "add"}}), sizes);
}

}  // namespace engine::internal::onnx_export
