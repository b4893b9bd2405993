// Rows for the ops on quantized numbers.
#include "test/ops/op_case.h"

namespace engine::test {
namespace {

// A gradient that passes straight through a rounding is not its derivative.
constexpr Derivatives kRounds = Derivatives::not_smooth;

const OpCases kIntegers = {
    {.op = "LinearQuantize",
     .inputs = {"[0 1 3 5 1000 -1000]", "2", "uint8 127"},
     .outputs = {"uint8 [127 127 129 129 255 0]"},
     .derivatives = kRounds},
    {.op = "LinearQuantize",
     .inputs = {"[[1 -20] [4 40]]", "[[1] [2]]", "int8 [[0] [1]]"},
     .outputs = {"int8 [[1 -8] [3 7]]"},
     .attrs = {{"bits", 4}},
     .derivatives = kRounds},
    {.op = "LinearQuantize",
     .inputs = {"float16 [3 60000]", "float16 1", "uint16 10001"},
     .outputs = {"uint16 [10004 65535]"},
     .derivatives = kRounds},
    {.op = "LinearQuantize", .inputs = {"1", "1", "int8 0"}, .attrs = {{"bits", 9}}, .error = "does not hold 9 bits"},
    {"LinearDequantize", {"uint8 [0 128 255]", "0.5", "uint8 128"}, {"[-64 0 63.5]"}},
    {"LinearDequantize", {"int8 [[-128 1] [2 127]]", "[[1] [2]]", "int8 [127 -1]"}, {"[[-255 2] [-250 256]]"}},
    {"LinearDequantize", {"int32 [100000 -3]", "[2 1]", "int32 0"}, {"[200000 -3]"}},
    {.op = "LinearDequantize", .inputs = {"int8 [1 2]", "[1 2 3]", "int8 0"}, .error = "cannot be broadcast"},
    {.op = "DynamicQuantize",
     .inputs = {"[-10 1 3 500]"},
     .outputs = {"uint8 [0 5 7 255]", "2", "uint8 5"},
     .derivatives = kRounds},
    {.op = "DynamicQuantize", .inputs = {"[0 0]"}, .outputs = {"uint8 [0 0]", "1", "uint8 0"}, .derivatives = kRounds},
    {.op = "DynamicQuantize", .inputs = {"[]"}, .outputs = {"uint8 []", "1", "uint8 0"}, .derivatives = kRounds},
    {"IntegerMatMul",
     {"uint8 [[255 255]]", "int8 [[127 -128] [127 -128]]", "uint8 0", "int8 0"},
     {"int32 [[64770 -65280]]"}},
    {"IntegerMatMul",
     {"int8 [[1 2] [3 4]]", "uint8 [[5 6] [7 8]]", "int8 [[1] [-1]]", "uint8 [5 8]"},
     {"int32 [[2 0] [10 -8]]"}},
    {"IntegerMatMul",
     {"int8 (2,1,1,1) [1 2]", "int8 (3,1,1) [3 4 5]", "int8 0", "int8 0"},
     {"int32 (2,3,1,1) [3 4 5 6 8 10]"}},
    {"IntegerMatMul", {"int8 (1,0) []", "int8 (0,2) []", "int8 1", "int8 2"}, {"int32 [[0 0]]"}},
    {.op = "IntegerMatMul",
     .inputs = {"int8 [[1 2]]", "int8 [[1] [2]]", "int8 [1 2]", "int8 0"},
     .error = "the first zero point has the shape [2]"},
};

Attrs layout(int bits, int columns) { return {{"bits", bits}, {"columns", columns}}; }

// The codes 1 2, 15 0 and 8 8, 9 7.
constexpr const char* kNibbles = "uint8 (2,2,1) [33 15 136 121]";
constexpr const char* kScales = "[[1 2] [0.5 -1]]";

const OpCases kBlocks = {
    {"BlockDequantize", {kNibbles, kScales}, {"[[-7 -6 14 -16] [0 0 -1 1]]"}, layout(4, 4)},
    {"BlockDequantize", {kNibbles, kScales, "uint8 [[225] [0]]"}, {"[[0 1 2] [4 4 -9]]"}, layout(4, 3)},
    {"BlockDequantize", {"uint8 (1,1) [228]", "[2]", "[0.5]"}, {"[-1 1 3 5]"}, layout(2, 4)},
    {"BlockDequantize", {"uint8 (1,2) [0 255]", "float16 [2]"}, {"float16 [-256 254]"}, layout(8, 2)},
    {.op = "BlockDequantize",
     .inputs = {kNibbles, kScales},
     .attrs = layout(4, 5),
     .error = "do not make 2 blocks of 2"},
    {.op = "BlockDequantize", .inputs = {kNibbles, "[1 2]"}, .attrs = layout(4, 4), .error = "a scale for each block"},
    {.op = "BlockDequantize", .inputs = {kNibbles, kScales}, .attrs = layout(3, 4), .error = "2, 4 or 8 bits, not 3"},
    {"BlockMatMul", {"[[1 2 3 4]]", kNibbles, kScales}, {"[[-41 1]]"}, layout(4, 4)},
    {"BlockMatMul", {"[1 2 3]", kNibbles, kScales, "uint8 [[225] [0]]"}, {"[8 -15]"}, layout(4, 3)},
    {"BlockMatMul",
     {"(2,1,2) [1 0 1 1]", "uint8 (1,1,2) [0 255]", "[[2]]", "[[0.5]]"},
     {"(2,1,1) [-1 508]"},
     layout(8, 2)},
    {"BlockMatMul", {"(1,0) []", "uint8 (2,0,16) []", "(2,0) []"}, {"[[0 0]]"}, layout(4, 0)},
    {.op = "BlockMatMul", .inputs = {"[1 2]", kNibbles, kScales}, .attrs = layout(4, 4), .error = "must be equal"},
    {.op = "BlockMatMul",
     .inputs = {"[1 2 3 4]", kNibbles, kScales, "uint8 [[1 2] [3 4]]"},
     .attrs = layout(4, 4),
     .error = "the zero points must be [2,1]"},
    {.op = "_BlockQuantize",
     .inputs = {"[[4 -2 0 2]]"},
     .outputs = {"uint8 (1,1,8) [108 170 170 170 170 170 170 170]", "[[-2]]"},
     .attrs = {{"bits", 2}}},
};

}  // namespace
}  // namespace engine::test
