// Rows for matrix products, Einsum and linear systems.
#include "test/ops/op_case.h"

namespace engine::test {
namespace {

constexpr const char *kA = "[[1 2 3] [4 5 6]]", *kAT = "[[1 4] [2 5] [3 6]]";
constexpr const char *kB = "[[1 0] [2 -1] [0 3]]", *kBT = "[[1 2 0] [0 -1 3]]";
constexpr const char* kAB = "[[5 7] [14 13]]";

Attrs equation(const char* text) { return {{"equation", text}}; }

const OpCases kProducts = {
    {"MatMul", {kA, kB}, {kAB}},
    {"MatMul", {kAT, kB}, {kAB}, {{"transpose_a", true}}},
    {"MatMul", {kA, kBT}, {kAB}, {{"transpose_b", true}}},
    {"MatMul", {kAT, kBT}, {kAB}, {{"transpose_a", true}, {"transpose_b", true}}},
    {"MatMul", {"float16 [[1 2]]", "float16 [[3] [4]]"}, {"float16 [[11]]"}},
    {"MatMul", {"int64 [[4000000000 1]]", "int64 [[2] [1]]"}, {"int64 [[8000000001]]"}},
    {"MatMul", {"int32 [[2147483647]]", "int32 [[2]]"}, {"int32 [[-2]]"}},
    {"MatMul", {"(2,0) []", "(0,1) []"}, {"[[0] [0]]"}},
    {"MatMul", {"(0,3) []", kB}, {"(0,2) []"}},
    {.op = "MatMul", .inputs = {kA, kA}, .error = "the inner dimensions must be equal, but are 3 and 2"},
    {.op = "MatMul", .inputs = {"[1 2 3]", kB}, .error = "must have rank 2"},
    {"BatchMatMul", {"(2,1,2) [1 2 3 4]", "(2,2,1) [1 1 2 0]"}, {"(2,1,1) [3 6]"}},
    {.op = "BatchMatMul", .inputs = {"(2,1,1) [1 2]", "(1,1,1) [1]"}, .error = "must be equal"},
    {"BatchMatMulV2", {"(2,1,3) [1 2 3 4 5 6]", kB}, {"(2,1,2) [5 7 14 13]"}},
    {"BatchMatMulV2", {"(2,1,3) [1 2 3 4 5 6]", kBT}, {"(2,1,2) [5 7 14 13]"}, {{"adj_y", true}}},
    {"BatchMatMulV2", {"(2,3,1) [1 2 3 4 5 6]", kB}, {"(2,1,2) [5 7 14 13]"}, {{"adj_x", true}}},
    {"BatchMatMulV2", {"(2,1,1,2) [1 2 3 4]", "(3,2,1) [1 0 0 1 1 1]"}, {"(2,3,1,1) [1 2 3 3 4 7]"}},
    {.op = "BatchMatMulV2", .inputs = {"(2,1,1) [1 2]", "(3,1,1) [1 2 3]"}, .error = "cannot be broadcast"},
    {"BatchMatMulV3", {"int8 [[100 100]]", "int8 [[2] [3]]"}, {"int32 [[500]]"}, {{"Tout", int32}}},
    {"BatchMatMulV3", {kA, kB}, {"float64 [[5 7] [14 13]]"}, {{"Tout", float64}}},
};

const OpCases kEinsum = {
    {"Einsum", {kA, kB}, {kAB}, equation("ij,jk->ik")},
    {"Einsum", {kAT, kBT}, {"[[5 14] [7 13]]"}, equation("ji,kj->ki")},
    {"Einsum", {kA, kBT}, {"[5 13]"}, equation("ij,ij->i")},
    {"Einsum", {"[1 2]", "[3 4 5]"}, {"[[3 4 5] [6 8 10]]"}, equation("i,j->ij")},
    {"Einsum", {kA, "[1 2]"}, {"[18 45]"}, equation("ij,k->i")},
    {"Einsum", {"2", "[1 2]"}, {"[2 4]"}, equation(",i->i")},
    {"Einsum", {kA}, {kAT}, equation("ij->ji")},
    {"Einsum", {kA}, {"21"}, equation("ij->")},
    {"Einsum", {kAB}, {"18"}, equation("ii->")},
    {"Einsum", {"(2,2,2) [1 2 3 4 5 6 7 8]"}, {"[1 8]"}, equation("iii->i")},
    {"Einsum", {"(2,2,2) [1 2 3 4 5 6 7 8]", "[1 2]"}, {"[7 22]"}, equation("iji,j->i")},
    {"Einsum", {"[1 2]"}, {"[[1 0] [0 2]]"}, equation("i->ii")},
    {"Einsum", {"(2,1,3) [1 2 3 4 5 6]", kB}, {"(2,1,2) [5 7 14 13]"}, equation("...j,jk->...k")},
    {"Einsum", {"(2,2,1) [1 3 2 4]", "(3,2) [1 0 0 1 1 1]"}, {"[[1 2 3] [3 4 7]]"}, equation("j...,...j->...")},
    {"Einsum", {kA}, {"[5 7 9]"}, equation("i...->...")},
    {"Einsum", {"int32 [1 2]", "int32 [3 4]"}, {"int32 11"}, equation("i,i->")},
    {"Einsum", {"(2,0) []", "(0,1) []"}, {"[[0] [0]]"}, equation("ij,jk->ik")},
    {.op = "Einsum", .inputs = {kA, kA}, .attrs = equation("ij,jk->ik"), .error = "labelled 'j' must be equal"},
    {.op = "Einsum", .inputs = {kA}, .attrs = equation("i->i"), .error = "must have rank 1"},
    {.op = "Einsum", .inputs = {kA}, .attrs = equation("ij->k"), .error = "which no input has"},
    {.op = "Einsum", .inputs = {kA}, .attrs = equation("i,j->i"), .error = "has 2 inputs, but 1 were given"},
    {.op = "Einsum", .inputs = {kA}, .attrs = equation("i..->i"), .error = "cannot be read from '..->i' on"},
    {.op = "Einsum", .inputs = {kA}, .attrs = equation("...i->i"), .error = "the output needs one too"},
};

const OpCases kSystems = {
    {"MatrixSolve", {"[[0 2] [4 1]]", "[[4 2] [6 -3]]"}, {"[[1 -1] [2 1]]"}},
    {"MatrixSolve", {"[[0 4] [2 1]]", "[[4] [6]]"}, {"[[1] [2]]"}, {{"adjoint", true}}},
    {"MatrixSolve", {"(2,1,1) [2 4]", "(2,1,1) [1 1]"}, {"(2,1,1) [0.5 0.25]"}},
    {"MatrixSolve", {"float64 [[1 2 3] [0 1 4] [5 6 0]]", "float64 [[14] [14] [17]]"}, {"float64 [[1] [2] [3]]"}},
    {.op = "MatrixSolve", .inputs = {"[[1 2] [2 4]]", "[[1] [1]]"}, .error = "singular"},
    {.op = "MatrixSolve", .inputs = {kA, "[[1] [1]]"}, .error = "rows and columns must be equal"},
    {"MatrixInverse", {"[[1 2] [3 4]]"}, {"[[-2 1] [1.5 -0.5]]"}},
    {"MatrixInverse", {"[[1 3] [2 4]]"}, {"[[-2 1] [1.5 -0.5]]"}, {{"adjoint", true}}},
};

}  // namespace
}  // namespace engine::test
