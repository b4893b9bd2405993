// Single ONNX nodes of neural networks.
#include "test/onnx/nn_cases.h"

namespace engine::test {
namespace {

using Cases = std::vector<NnCase>;

constexpr const char* kLine = "(1,1,5) [1 2 3 4 5]";
constexpr const char* kSquare = "(1,1,2,2) [1 2 3 4]";
constexpr const char* kNine = "(1,1,3,3) [1 2 3 4 5 6 7 8 9]";

Cases convolutions() {
  return {
      {"Conv", {}, {kNine, "(1,1,2,2) [1 0 0 2]", "[10]"}, {"(1,1,2,2) [21 24 30 33]"}},
      {"Conv", {{"auto_pad", "SAME_LOWER"}, {"strides", {2}}}, {kLine, "(1,1,2) [10 1]"}, {"(1,1,3) [1 23 45]"}},
      {"Conv", {{"auto_pad", "SAME_UPPER"}, {"strides", {2}}}, {kLine, "(1,1,2) [10 1]"}, {"(1,1,3) [12 34 50]"}},
      {"Conv", {{"dilations", {3}}, {"pads", {1, 0}}}, {kLine, "(1,1,2) [10 1]"}, {"(1,1,3) [3 14 25]"}},
      {"Conv", {{"group", 2}}, {"(1,2,1,1) [1 10]", "(4,1,1,1) [1 2 3 4]"}, {"(1,4,1,1) [1 2 30 40]"}},
      {"Conv", {{"group", 2}}, {"(1,4,1,1,1) [1 2 3 4]", "(2,2,1,1,1) [1 10 10 1]"}, {"(1,2,1,1,1) [21 34]"}},
      {"Conv", {}, {"(1,2,1) [1 2]", "(2,1,1) [1 2]"}, {""}, 22, "the weights and the groups need 1"},
      {"Conv", {{"strides", {0}}}, {kLine, "(1,1,1) [1]"}, {""}, 22, "strides must be at least 1"},
      {"ConvTranspose",
       {{"strides", {2}}, {"pads", {1, 0}}, {"output_padding", {1}}},
       {"(1,1,2) [1 10]", "(1,1,3) [1 2 3]"},
       {"(1,1,5) [2 13 20 30 0]"}},
      {"ConvTranspose",
       {{"strides", {2}}, {"output_shape", {6}}},
       {"(1,1,2) [1 10]", "(1,1,3) [1 2 3]", "[1]"},
       {"(1,1,6) [2 3 14 21 31 1]"}},
      {"ConvTranspose",
       {{"group", 2}, {"pads", {0, 0, 0, 0, 0, 1}}},
       {"(1,2,1,1,1) [1 10]", "(2,1,1,1,2) [1 2 3 4]"},
       {"(1,2,1,1,1) [1 30]"}},
      {"DeformConv", {}, {kSquare, "(1,1,1,1) [2]", "(1,2,2,2) [.5 0 0 .5 .5 0 0 0]"}, {"(1,1,2,2) [5 4 6 4]"}},
      {"CausalConvWithState",
       {},
       {"(1,1,2) [2 3]", "(1,1,2) [10 1]", "", "(1,1,1) [1]"},
       {"(1,1,2) [12 23]", "(1,1,1) [3]"},
       29},
  };
}

Cases pools() {
  const auto window = [](OnnxAttrs attrs) {
    attrs.push_back({"kernel_shape", {2}});
    return attrs;
  };
  return {
      {"MaxPool", window({{"strides", {2}}, {"ceil_mode", 1}}), {kLine}, {"(1,1,3) [2 4 5]"}},
      // No window begins in the padding at the end.
      {"MaxPool", window({{"strides", {3}}, {"ceil_mode", 1}, {"pads", {1, 1}}}), {kLine}, {"(1,1,2) [1 4]"}},
      {"MaxPool",
       window({{"dilations", {2}}, {"pads", {1, 0}}}),
       {"(1,1,4) [-1 -2 -3 -4]"},
       {"(1,1,3) [-2 -1 -2]", "int64 (1,1,3) [1 0 1]"}},
      {"MaxPool",
       {{"kernel_shape", {2, 2}}, {"storage_order", 1}},
       {"uint8 (1,2,2,2) [1 7 7 4 0 0 0 0]"},
       {"uint8 (1,2,1,1) [7 0]", "int64 (1,2,1,1) [2 4]"}},
      {"AveragePool", window({{"strides", {2}}, {"pads", {1, 0}}}), {kLine}, {"(1,1,3) [1 2.5 4.5]"}},
      {"AveragePool",
       {{"kernel_shape", {3}}, {"strides", {2}}, {"pads", {1, 0}}, {"ceil_mode", 1}, {"count_include_pad", 1}},
       {kLine},
       {"(1,1,3) [1 3 4.5]"}},
      {"AveragePool", window({{"dilations", {3}}}), {kLine}, {"(1,1,2) [2.5 3.5]"}},
      {"LpPool", window({{"strides", {2}}}), {"(1,1,4) [3 -4 5 12]"}, {"(1,1,2) [5 13]"}},
      {"GlobalAveragePool", {}, {kSquare}, {"(1,1,1,1) [2.5]"}},
      {"GlobalMaxPool", {}, {kLine}, {"(1,1,1) [5]"}},
      {"GlobalLpPool", {{"p", 3}}, {"(1,1,3) [3 -4 5]"}, {"(1,1,1) [6]"}},
      {"MaxUnpool", window({{"strides", {2}}}), {"(1,1,2) [5 6]", "int64 (1,1,2) [1 2]"}, {"(1,1,4) [0 5 6 0]"}},
  };
}

Cases normalizations() {
  const OnnxAttrs exact = {{"epsilon", 0.0}};
  return {
      {"BatchNormalization", exact, {"(1,2,1) [3 5]", "[2 3]", "[10 20]", "[1 2]", "[4 9]"}, {"(1,2,1) [12 23]"}},
      {"BatchNormalization",
       {{"epsilon", 0.0}, {"training_mode", 1}, {"momentum", 0.75}},
       {"[[2] [6]]", "[3]", "[1]", "[0]", "[8]"},
       {"[[-2] [4]]", "[1]", "[7]"}},
      {"InstanceNormalization", exact, {"(1,2,2) [1 3 9 1]", "[2 3]", "[0 10]"}, {"(1,2,2) [-2 2 13 7]"}},
      {"GroupNormalization",
       {{"epsilon", 0.0}, {"num_groups", 1}},
       {"(1,2,1) [1 5]", "[2 3]", "[0 10]"},
       {"(1,2,1) [-2 13]"}},
      {"GroupNormalization",
       {{"epsilon", 0.0}, {"num_groups", 1}},
       {"(1,2,1) [1 5]", "[2]", "[10]"},
       {"(1,2,1) [8 12]"},
       18},
      {"LayerNormalization", exact, {"[[1 5]]", "[2 3]", "[0 10]"}, {"[[-2 13]]", "[[3]]", "[[.5]]"}},
      {"RMSNormalization", exact, {"[[1 7]]", "[5 10]"}, {"[[1 14]]"}},
      {"LpNormalization", {}, {"[[3 4]]"}, {"[[.6 .8]]"}},
      {"LpNormalization", {}, {"float32 [[3e30 4e30] [0 0]]"}, {"[[.6 .8] [0 0]]"}},
      {"MeanVarianceNormalization", {{"axes", {1}}}, {"[[1 5]]"}, {"[[-1 1]]"}},
      {"LRN", {{"size", 2}, {"alpha", 2.0}, {"beta", 1.0}, {"bias", 0.0}}, {"(1,2,1,1) [1 2]"}, {"(1,2,1,1) [.2 .5]"}},
      {"LRN", {{"size", 3}, {"alpha", 3.0}, {"beta", 1.0}, {"bias", 0.0}}, {"(1,2,1,1) [1 2]"}, {"(1,2,1,1) [.2 .4]"}},
      {"Softmax", {{"axis", 1}}, {"(1,2,2) [1 1 1 1]"}, {"(1,2,2) [.5 .5 .5 .5]"}},
      {"Softmax", {}, {"(1,2,2) [1 1 1 1]"}, {"(1,2,2) [.25 .25 .25 .25]"}, 11},
      {"LogSoftmax", {}, {"[2 2]"}, {"[-.693147 -.693147]"}},
      {"Hardmax", {{"axis", 0}}, {"float32 [[1 4] [2 4]]"}, {"[[0 1] [1 0]]"}},
      {"NegativeLogLikelihoodLoss",
       {{"ignore_index", -9}},
       {"[[-1 -2] [-3 -4] [-5 -6]]", "int64 [1 -9 0]", "[3 1]"},
       {"4.25"}},
      {"NegativeLogLikelihoodLoss", {}, {"[[-1 -2]]", "int64 [2]"}, {""}, 22, "is not in [0, 2)"},
      {"SoftmaxCrossEntropyLoss",
       {{"reduction", "none"}},
       {"[[2 2]]", "int64 [1]"},
       {"[.693147]", "[[-.693147 -.693147]]"}},
  };
}

// With activations that change nothing, the recurrences can be followed by eye.
Cases recurrences() {
  const auto linear = [](int count, OnnxAttrs attrs = {}) {
    attrs.emplace_back("activations", Names(count, "Affine"));
    return attrs;
  };
  return {
      {"RNN", {}, {"(1,1,1) [1]", "(1,1,1) [.5]", "(1,1,1) [1]"}, {"(1,1,1,1) [.462117]", "(1,1,1) [.462117]"}},
      {"RNN",
       linear(2, {{"direction", "bidirectional"}}),
       {"(3,1,1) [1 2 3]", "(2,1,1) [1 1]", "(2,1,1) [10 10]", "", "int32 [2]"},
       {"(3,2,1,1) [1 21 12 2 0 0]", "(2,1,1) [12 21]"}},
      {"RNN",
       linear(1, {{"layout", 1}, {"clip", 5.0}}),
       {"(1,2,1) [1 2]", "(1,1,1) [1]", "(1,1,1) [10]"},
       {"(1,2,1,1) [1 5]", "(1,1,1) [5]"}},
      {"RNN", {}, {"(0,1,1) []", "(1,1,1) [1]", "(1,1,1) [1]"}, {"(0,1,1,1) []", "(1,1,1) [0]"}},
      {"GRU",
       linear(2),
       {"(1,1,1) [1]", "(1,3,1) [.5 2 1]", "(1,3,1) [0 0 3]", "[[0 0 0 0 0 5]]", "", "(1,1,1) [2]"},
       {"", "(1,1,1) [10]"}},
      {"GRU",
       linear(2, {{"linear_before_reset", 1}}),
       {"(1,1,1) [1]", "(1,3,1) [.5 2 1]", "(1,3,1) [0 0 3]", "[[0 0 0 0 0 5]]", "", "(1,1,1) [2]"},
       {"", "(1,1,1) [12.5]"}},
      {"LSTM",
       linear(3),
       {"(2,1,1) [1 1]", "(1,4,1) [1 2 3 4]", "(1,4,1) [0 0 0 1]", "", "", "", "", "[[0 1 0]]"},
       {"(2,1,1,1) [24 1680]", "(1,1,1) [1680]", "(1,1,1) [40]"}},
      {"RNN",
       {{"activations", Names{"Swish"}}},
       {"(1,1,1) [1]", "(1,1,1) [1]", "(1,1,1) [1]"},
       {""},
       22,
       "the activation 'Swish'"},
      {"RNN", {}, {"(1,1,1) [1]", "(1,1,1) [1]", "(1,1,1) [1]", "", "int32 [2]"}, {""}, 22, "sequence_lens must be"},
  };
}

Cases samplings() {
  const auto linear = [](const char* transformation) {
    return OnnxAttrs{{"mode", "linear"}, {"coordinate_transformation_mode", transformation}};
  };
  constexpr const char* kPair = "(1,1,1,2) [0 12]";
  return {
      {"Resize", {}, {kPair, "", "float32 [1 1 1 2]"}, {"(1,1,1,4) [0 0 12 12]"}},
      {"Resize", {{"nearest_mode", "round_prefer_ceil"}}, {"[1 2 3 4]", "", "", "int64 [2]"}, {"[2 4]"}},
      {"Resize", linear("half_pixel"), {kPair, "", "", "int64 [1 1 1 4]"}, {"(1,1,1,4) [0 3 9 12]"}},
      {"Resize", linear("align_corners"), {kPair, "", "float32 [1 1 1 2]"}, {"(1,1,1,4) [0 4 8 12]"}},
      {"Resize", linear("asymmetric"), {kPair, "", "float32 [1 1 1 1.6]"}, {"(1,1,1,3) [0 7.5 12]"}},
      {"Resize", linear("pytorch_half_pixel"), {kPair, "", "", "int64 [1 1 1 1]"}, {"(1,1,1,1) [0]"}},
      {"Resize", linear("tf_crop_and_resize"), {"[0 12]", "float32 [.25 1.25]", "", "int64 [3]"}, {"[3 9 0]"}},
      {"Resize", linear("half_pixel"), {"float32 [[1] [nan]]", "", "float32 [1 2]"}, {"[[1 1] [nan nan]]"}},
      {"Resize", {{"mode", "linear"}, {"antialias", 1}}, {"[0 8 16 24]", "", "float32 [.5]"}, {"[5 19]"}},
      {"Resize", {{"mode", "cubic"}}, {"[0 0 32 0]", "", "float32 [.5]"}, {"[-3 19]"}},
      {"Resize",
       {{"keep_aspect_ratio_policy", "not_larger"}, {"axes", {2, 3}}},
       {kPair, "", "", "int64 [5 4]"},
       {"(1,1,2,4) [0 0 12 12 0 0 12 12]"}},
      {"Resize", {}, {kPair, "", "", ""}, {""}, 19, "either scales or sizes"},
      // 1.5 / 0.6 - 0.5 is 2, though the scale is a little over 0.6.
      {"Resize", {{"nearest_mode", "floor"}}, {"[0 1 2 3]", "", "float32 [.6]"}, {"[0 2]"}},
      {"Upsample", {{"scales", {1.5}}}, {"[1 2]"}, {"[1 1 2]"}, 7},
      {"GridSample", {}, {kSquare, "(1,1,2,2) [0 0 1 -.5]"}, {"(1,1,1,2) [2.5 1]"}},
      {"GridSample",
       {{"padding_mode", "reflection"}, {"align_corners", 1}},
       {kSquare, "(1,1,1,2) [1.5 -1]"},
       {"(1,1,1,1) [1.75]"}},
      {"GridSample",
       {{"padding_mode", "border"}, {"mode", "nearest"}},
       {kSquare, "float32 (1,1,1,2) [-9 9]"},
       {"(1,1,1,1) [3]"}},
      {"GridSample", {{"mode", "cubic"}}, {"(1,1,4) [0 0 32 0]", "(1,1,1) [0]"}, {"(1,1,1) [19]"}},
      {"AffineGrid", {}, {"(1,2,3) [2 0 10 0 1 20]", "int64 [1 1 1 2]"}, {"(1,1,2,2) [9 20 11 20]"}},
      {"RoiAlign", {{"output_width", 2}}, {kNine, "float32 [[1 0 3 2]]", "int64 [0]"}, {"(1,1,1,2) [3.5 4.5]"}},
      {"MaxRoiPool", {{"pooled_shape", {1, 2}}}, {kNine, "float32 [[0 0 0 2 1]]"}, {"(1,1,1,2) [5 6]"}},
      {"NonMaxSuppression",
       {},
       {"float32 (1,3,4) [0 0 1 1 0 0 1 .9 5 5 6 6]", "float32 (1,2,3) [.5 .9 .7 .9 .5 0]", "int64 [9]", "float32 [.5]",
        "float32 [.1]"},
       {"int64 [[0 0 1] [0 0 2] [0 1 0]]"}},
      {"DepthToSpace", {{"blocksize", 2}}, {"(1,8,1,1) [1 2 3 4 5 6 7 8]"}, {"(1,2,2,2) [1 3 5 7 2 4 6 8]"}},
      {"DepthToSpace",
       {{"blocksize", 2}, {"mode", "CRD"}},
       {"(1,8,1,1) [1 2 3 4 5 6 7 8]"},
       {"(1,2,2,2) [1 2 3 4 5 6 7 8]"}},
      {"SpaceToDepth", {{"blocksize", 2}}, {"(1,2,2,2) [1 3 5 7 2 4 6 8]"}, {"(1,8,1,1) [1 2 3 4 5 6 7 8]"}},
      {"Col2Im", {{"pads", {1, 0}}}, {"(1,2,2) [1 2 10 20]", "int64 [2]", "int64 [2]"}, {"(1,1,2) [12 20]"}},
      {"CenterCropPad", {}, {"[[1 2 3 4]]", "int64 [2 1]"}, {"[[2] [0]]"}},
  };
}

Cases signals() {
  return {
      {"DFT", {}, {"(1,4,1) [1 2 3 4]"}, {"(1,4,2) [10 0 -2 2 -2 0 -2 -2]"}},
      {"DFT", {{"inverse", 1}, {"onesided", 1}}, {"(1,3,2) [10 0 -2 2 -2 0]"}, {"(1,4,1) [1 2 3 4]"}},
      {"DFT", {{"onesided", 1}}, {"(2,1,1) [1 2]", "int64 4", "int64 0"}, {"(3,1,2) [3 0 1 -2 -1 0]"}},
      {"STFT", {}, {"(1,4,1) [1 2 3 4]", "int64 2", "[1 10]"}, {"(1,2,2,2) [21 0 -19 0 43 0 -37 0]"}},
      {"HannWindow", {}, {"int64 4"}, {"[0 .5 1 .5]"}},
      {"HammingWindow", {{"periodic", 0}}, {"int64 3"}, {"[.0869565 1 .0869565]"}},
      {"BlackmanWindow", {}, {"int64 4"}, {"[0 .34 1 .34]"}},
      // The corners are at 0, 700 and 2100 Hz.
      {"MelWeightMatrix",
       {},
       {"int64 1", "int64 9", "int64 5000", "float32 0", "float32 4900"},
       {"(5,1) [0 1 .666667 .333333 0]"}},
  };
}

// A query of zero gives the mean of the values that it sees.
Cases transformers() {
  constexpr const char* kQueries = "(1,1,2,1) [0 0]";
  constexpr const char* kKeys = "(1,1,3,1) [1 2 3]";
  constexpr const char* kValues = "(1,1,3,1) [3 9 6]";
  return {
      {"Attention", {{"is_causal", 1}}, {kQueries, kKeys, kValues}, {"(1,1,2,1) [3 6]"}},
      {"Attention", {}, {kQueries, kKeys, kValues, "bool [[0 1] [0 0]]"}, {"(1,1,2,1) [9 0]"}},
      {"Attention", {{"is_causal", 1}}, {kQueries, kKeys, kValues, "", "", "", "int64 [1]"}, {"(1,1,2,1) [0 3]"}},
      {"Attention",
       {{"left_window_size", 0}, {"right_window_size", 1}},
       {kQueries, kKeys, kValues},
       {"(1,1,2,1) [6 7.5]"}},
      {"Attention",
       {{"is_causal", 1}, {"q_num_heads", 2}, {"kv_num_heads", 1}},
       {"(1,1,2) [0 0]", "(1,1,1) [1]", "(1,1,1) [4]", "", "(1,1,1,1) [2]", "(1,1,1,1) [8]"},
       {"(1,1,2) [6 6]", "(1,1,2,1) [2 1]", "(1,1,2,1) [8 4]"}},
      {"Attention",
       {{"softcap", 2.0}, {"qk_matmul_output_mode", 1}},
       {"(1,1,1,1) [1]", "(1,1,1,1) [1]", "(1,1,1,1) [7]"},
       {"(1,1,1,1) [7]", "", "", "(1,1,1,1) [.924234]"}},
      {"LinearAttention",
       {{"update_rule", "delta"}, {"q_num_heads", 1}, {"kv_num_heads", 1}},
       {"(1,2,1) [1 2]", "(1,2,1) [1 1]", "(1,2,1) [4 8]", "", "", "(1,2,1) [.5 .5]"},
       {"(1,2,1) [2 10]", "(1,1,1,1) [5]"},
       29},
      {"RotaryEmbedding", {}, {"(1,1,1,2) [1 2]", "[[1] [0]]", "[[0] [1]]", "int64 [[1]]"}, {"(1,1,1,2) [-2 1]"}},
      {"com.microsoft.BiasGelu", {}, {"[[0]]", "[1]"}, {"[[.841345]]"}},
      {"com.microsoft.FastGelu", {}, {"[1]"}, {"[.841192]"}},
      {"com.microsoft.QuickGelu", {}, {"[1]"}, {"[.845796]"}},
      {"com.microsoft.FusedMatMul", {{"alpha", 2.0}, {"transB", 1}}, {"[[1 2]]", "[[3 4]]"}, {"[[22]]"}},
      {"com.microsoft.SkipLayerNormalization",
       {},
       {"(1,1,2) [1 2]", "(1,1,2) [0 2]", "[2 3]", "[0 10]", "[0 1]"},
       {"(1,1,2) [-2 13]", "", "", "(1,1,2) [1 5]"}},
      {"com.microsoft.SkipSimplifiedLayerNormalization", {}, {"[[1 3]]", "[[0 4]]", "[5 10]"}, {"[[1 14]]"}},
      {"com.microsoft.EmbedLayerNormalization",
       {},
       {"int32 [[1]]", "", "[[0 0] [1 2]]", "[[0 3]]", "", "[2 3]", "[0 10]", "int32 [[1]]"},
       {"(1,1,2) [-2 13]", "int32 [1]"}},
      {"com.microsoft.RotaryEmbedding",
       {},
       {"(1,1,2) [1 2]", "int64 [1]", "[[1] [0]]", "[[0] [1]]"},
       {"(1,1,2) [-2 1]"}},
      {"com.microsoft.Attention",
       {{"num_heads", 1}},
       {"(1,3,1) [3 9 1]", "[[0 1 1]]", "[0 0 1]", "int32 [2]"},
       {"(1,3,1) [7 7 7]"}},
      {"com.microsoft.MultiHeadAttention",
       {{"num_heads", 1}},
       {"(1,1,1) [0]", "(1,3,1) [1 2 3]", "(1,3,1) [3 9 6]", "", "int32 [[0 1 1]]"},
       {"(1,1,1) [7.5]"}},
      {"com.microsoft.GroupQueryAttention",
       {{"num_heads", 2}, {"kv_num_heads", 1}},
       {"(1,1,2) [0 0]", "(1,1,1) [7]", "(1,1,1) [5]", kKeys, kValues, "int32 [1]", "int32 2"},
       {"(1,1,2) [4 4]", "(1,1,3,1) [1 7 3]", "(1,1,3,1) [3 5 6]"}},
  };
}

}  // namespace

const std::vector<NnCase>& nn_cases() {
  static const Cases kCases = [] {
    Cases all;
    for (const auto family : {convolutions, pools, normalizations, recurrences, samplings, signals, transformers}) {
      for (NnCase& row : family()) all.push_back(std::move(row));
    }
    return all;
  }();
  return kCases;
}

}  // namespace engine::test
