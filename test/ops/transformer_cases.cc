// Rows for attention, the normalization of rows, rotary embedding, and writing a slice of a variable.
#include "engine/attention.h"
#include "engine/key_value_cache.h"
#include "test/ops/op_case.h"

namespace engine::test {
namespace {

using Values = std::vector<Value>;

// The scores are [0 log 3], so the weights are [0.25 0.75].
constexpr const char *kQuery = "(1,1,1,1) [1]", *kKey = "(1,1,2,1) [0 1.0986123]", *kValue = "(1,1,2,2) [4 0 8 4]";
constexpr const char *kOutput = "(1,1,1,2) [7 3]", *kStatistics = "(1,1,1,2) [1.0986123 0.75]";
constexpr const char *kFirst = "(1,1,1,2) [4 0]", *kZeros = "(1,1,1,2) [0 0]";
const Attrs kMasked = {{"masks", 1}}, kLimited = {{"lengths", 1}};

const OpCases kAttention = {
    {"Attention", {kQuery, kKey, kValue}, {kOutput, kStatistics}},
    {"Attention", {"(1,1,1,1) [2]", kKey, kValue}, {kOutput, kStatistics}, {{"scale", 0.5F}}},
    {"Attention", {kQuery, kKey, kValue, "bool [1 0]"}, {kFirst, "(1,1,1,2) [0 1]"}, kMasked},
    {"Attention", {kQuery, kKey, kValue, "[2.1972246 0]"}, {"(1,1,1,2) [5 1]", "(1,1,1,2) [2.1972246 0.75]"}, kMasked},
    {"Attention", {kQuery, kKey, kValue, "int32 1"}, {kFirst, "(1,1,1,2) [0 1]"}, kLimited},
    {"Attention", {kQuery, kKey, kValue, "bool 0"}, {kZeros, kZeros}, kMasked},
    {"Attention", {kQuery, kKey, kValue, "int32 [0]"}, {kZeros, kZeros}, kLimited},
    {.op = "Attention",
     .inputs = {"(1,2,2,1) [1 0 1 0]", "(1,2,1,1) [0 1.0986123]", "(1,2,1,2) [4 0 8 4]"},
     .outputs = {"(1,2,2,2) [4 0 4 0 7 3 6 2]"},
     .build = [](const Values& in) -> Values {
       return {nn::attention(in[0], in[1], in[2], {.causal = true, .layout = nn::HeadLayout::length_first})};
     }},
    {.op = "Attention",
     .inputs = {kQuery, "(1,1,0,1) []", "(1,1,0,2) []"},
     .outputs = {kZeros},
     .build = [](const Values& in) -> Values { return {nn::attention(in[0], in[1], in[2])}; }},
    {.op = "Attention", .inputs = {kQuery, kKey, kValue, "int32 3"}, .attrs = kLimited, .error = "the length must be"},
    {.op = "Attention", .inputs = {kQuery, kKey, kValue, "[0 0 0]"}, .attrs = kMasked, .error = "does not broadcast"},
    {.op = "Attention", .inputs = {kQuery, "(1,2,1,1) [0 0]", "(1,2,1,1) [0 0]"}, .error = "not a multiple"},
    {.op = "Attention", .inputs = {kQuery, kKey, kValue}, .attrs = {{"key_layout", "LBHD"}}, .error = "cannot be"},
    {"AttentionGrad",
     {kQuery, kKey, kValue, kOutput, kStatistics, "(1,1,1,2) [1 0]"},
     {"(1,1,1,1) [0.8239592]", "(1,1,2,1) [-0.75 0.75]", "(1,1,2,2) [0.25 0 0.75 0]"}},
};

// With this epsilon, the row [1 -1] is halved.
const Attrs kEpsilon = {{"epsilon", 3.0F}};

const OpCases kNorms = {
    {"LayerNorm", {"[[3 1] [5 5]]"}, {"[[0.5 -0.5] [0 0]]"}, kEpsilon},
    {"LayerNorm", {"[3 1]", "[2 4]", "[10 20]"}, {"[11 18]"}, kEpsilon},
    {"LayerNorm", {"[3 1]", "[10 20]"}, {"[10.5 19.5]"}, {{"epsilon", 3.0F}, {"scales", 0}}},
    {.op = "LayerNorm",
     .inputs = {"(1,2,2) [3 1 1 3]", "[[2] [4]]"},
     .outputs = {"(1,2,2) [1 -1 -2 2]"},
     .build = [](const Values& in) -> Values {
       return {nn::layer_norm(in[0], {.scale = in[1], .epsilon = 3, .axis = 1})};
     }},
    {.op = "LayerNorm", .inputs = {"[3 1]", "[2]", "[1]"}, .error = "of its scale or offset"},
    {"LayerNormGrad", {"[[3 1]]", "[[1 0]]", "[2 4]"}, {"[[0.375 -0.375]]", "[0.5 0]", "[1 0]"}, kEpsilon},
    {"LayerNormGrad", {"(0,2) []", "(0,2) []"}, {"(0,2) []", "[0 0]", "[0 0]"}},
    {"RMSNorm", {"[[1 -1]]", "[2 4]"}, {"[[1 -2]]"}, {{"epsilon", 3.0F}, {"scales", 1}}},
    {"RMSNormGrad", {"[[1 -1]]", "[[1 0]]"}, {"[[0.4375 0.0625]]", "[0.5 0]", "[1 0]"}, kEpsilon},
};

const OpCases kRotations = {
    {"RotaryEmbedding", {"[[1 2 3 4 5]]", "[0 1]", "[1 0]"}, {"[[-3 2 1 4 5]]"}},
    {"RotaryEmbedding", {"[[1 2 3 4]]", "[0 1]", "[1 0]"}, {"[[-2 1 3 4]]"}, {{"interleaved", true}}},
    {"RotaryEmbedding", {"[1 2]", "[2 3]", "[4 5]"}, {"[-6 11]"}, {{"per_element", true}}},
    {.op = "RotaryEmbedding",
     .inputs = {"(1,1,2,2) [1 0 1 0]", "int32 [0 1]"},
     .outputs = {"(1,1,2,2) [1 0 0.5403023 0.841471]"},
     .build = [](const Values& in) -> Values {
       const nn::RotaryAngles angles = nn::rotary_angles(in[1], 2, {.dtype = in[0].dtype()});
       return {nn::rotary_embedding(in[0], angles.cos, angles.sin)};
     }},
    {.op = "RotaryEmbedding", .inputs = {"[1 2]", "[1 1]", "[0 0]"}, .error = "but a head has 2"},
};

Values write_into_zeros(const Values& in) {
  return {assign_slice(variable(Tensor(in[1].dtype(), {2, 3})), in[0], in[1])};
}

const OpCases kSlices = {
    {.op = "ResourceAssignSlice",
     .inputs = {"int32 [0 1]", "int32 [[1 2] [3 4]]"},
     .outputs = {"int32 [[0 1 2] [0 3 4]]"},
     .build = write_into_zeros},
    {.op = "ResourceAssignSlice",
     .inputs = {"int64 [1 2]", "int32 [[1 2]]"},
     .build = write_into_zeros,
     .error = "does not fit in the variable"},
};

}  // namespace
}  // namespace engine::test
