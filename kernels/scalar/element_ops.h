// The element-wise ops. A row here is all that one needs to run on the CPU and the GPU, alone and in fused chains.
#pragma once

// Each row has the op, its formula, the Domain of its last operand, its Cost, and its Passing.
#define ENGINE_ELEMENT_OPS(ROW) ENGINE_ARITHMETIC_OPS(ROW) ENGINE_FUNCTION_OPS(ROW)

// The compiler vectorizes these formulas by itself.
#define ENGINE_ARITHMETIC_OPS(ROW)                                            \
  ROW(AddV2, Add, wrapping_numbers, cheap, registers)                         \
  ROW(Sub, Sub, wrapping_numbers, cheap, registers)                           \
  ROW(Mul, Mul, wrapping_numbers, cheap, registers)                           \
  ROW(Square, Square, wrapping_numbers, cheap, registers)                     \
  ROW(SquaredDifference, SquaredDifference, signed_numbers, cheap, registers) \
  ROW(Maximum, Maximum, numbers, cheap, registers)                            \
  ROW(Minimum, Minimum, numbers, cheap, registers)                            \
  ROW(Neg, Neg, signed_numbers, cheap, registers)                             \
  ROW(Abs, Abs, signed_numbers, cheap, tiles)                                 \
  ROW(Sign, Sign, signed_numbers, cheap, tiles)                               \
  ROW(Floor, Floor, floats, cheap, tiles)                                     \
  ROW(Ceil, Ceil, floats, cheap, tiles)                                       \
  ROW(Rint, Round, floats, cheap, tiles)                                      \
  ROW(Reciprocal, Reciprocal, floats, cheap, tiles)                           \
  ROW(ReciprocalGrad, ReciprocalGrad, floats, cheap, tiles)                   \
  ROW(Sqrt, Sqrt, floats, cheap, registers)                                   \
  ROW(SqrtGrad, SqrtGrad, floats, cheap, tiles)                               \
  ROW(Rsqrt, Rsqrt, floats, cheap, registers)                                 \
  ROW(RsqrtGrad, RsqrtGrad, floats, cheap, tiles)                             \
  ROW(MulNoNan, MulNoNan, floats, cheap, tiles)                               \
  ROW(DivNoNan, DivNoNan, floats, cheap, tiles)                               \
  ROW(Xdivy, Xdivy, floats, cheap, tiles)                                     \
  ROW(RealDiv, Div, numbers, cheap, registers)                                \
  ROW(TruncateDiv, TruncateDiv, numbers, division, tiles)                     \
  ROW(TruncateMod, TruncateMod, numbers, division, tiles)                     \
  ROW(FloorDiv, FloorDiv, numbers, division, tiles)                           \
  ROW(FloorMod, FloorMod, numbers, division, tiles)                           \
  ROW(SigmoidGrad, SigmoidGrad, floats, cheap, registers)                     \
  ROW(TanhGrad, TanhGrad, floats, cheap, registers)                           \
  ROW(Relu, Relu, numbers, cheap, registers)                                  \
  ROW(ReluGrad, ReluGrad, numbers, cheap, registers)                          \
  ROW(Relu6, Relu6, numbers, cheap, registers)                                \
  ROW(Relu6Grad, Relu6Grad, numbers, cheap, tiles)                            \
  ROW(LeakyRelu, LeakyRelu, floats, cheap, tiles)                             \
  ROW(LeakyReluGrad, LeakyReluGrad, floats, cheap, tiles)                     \
  ROW(EluGrad, EluGrad, floats, cheap, tiles)                                 \
  ROW(SeluGrad, SeluGrad, floats, cheap, tiles)                               \
  ROW(Softsign, Softsign, floats, cheap, tiles)                               \
  ROW(SoftsignGrad, SoftsignGrad, floats, cheap, tiles)                       \
  ROW(Equal, Equal, wrapping_numbers, cheap, tiles)                           \
  ROW(NotEqual, NotEqual, wrapping_numbers, cheap, tiles)                     \
  ROW(Less, Less, numbers, cheap, tiles)                                      \
  ROW(LessEqual, LessEqual, numbers, cheap, tiles)                            \
  ROW(IsNan, IsNan, floats, cheap, tiles)                                     \
  ROW(IsInf, IsInf, floats, cheap, tiles)                                     \
  ROW(IsFinite, IsFinite, floats, cheap, tiles)                               \
  ROW(SelectV2, Select, wrapping_numbers, cheap, tiles)                       \
  ROW(LogicalAnd, And, booleans, cheap, tiles)                                \
  ROW(LogicalOr, Or, booleans, cheap, tiles)                                  \
  ROW(LogicalNot, Not, booleans, cheap, tiles)                                \
  ROW(BitwiseAnd, And, wide_integers, cheap, tiles)                           \
  ROW(BitwiseOr, Or, wide_integers, cheap, tiles)                             \
  ROW(BitwiseXor, Xor, wide_integers, cheap, tiles)                           \
  ROW(Invert, Invert, wide_integers, cheap, tiles)                            \
  ROW(LeftShift, LeftShift, integers, cheap, tiles)                           \
  ROW(RightShift, RightShift, integers, cheap, tiles)

// These call Math, which has forms for whole vectors, or else a series for each element.
#define ENGINE_FUNCTION_OPS(ROW)                                  \
  ROW(Exp, Exp, floats, vector_function, registers)               \
  ROW(Expm1, Expm1, floats, vector_function, tiles)               \
  ROW(Log, Log, floats, vector_function, tiles)                   \
  ROW(Log1p, Log1p, floats, vector_function, tiles)               \
  ROW(Xlogy, Xlogy, floats, vector_function, tiles)               \
  ROW(Xlog1py, Xlog1py, floats, vector_function, tiles)           \
  ROW(Pow, AnyPow, signed_numbers, division, tiles)               \
  ROW(Erf, Erf, floats, vector_function, registers)               \
  ROW(Erfc, Erfc, floats, vector_function, tiles)                 \
  ROW(Sigmoid, Sigmoid, floats, vector_function, registers)       \
  ROW(Elu, Elu, floats, vector_function, tiles)                   \
  ROW(Selu, Selu, floats, vector_function, tiles)                 \
  ROW(Softplus, Softplus, floats, vector_function, tiles)         \
  ROW(SoftplusGrad, SoftplusGrad, floats, vector_function, tiles) \
  ROW(Lgamma, Lgamma, floats, scalar_function, tiles)             \
  ROW(Digamma, Digamma, floats, scalar_function, tiles)           \
  ROW(Polygamma, Polygamma, floats, scalar_function, tiles)       \
  ROW(Sin, Sin, floats, vector_function, tiles)                   \
  ROW(Cos, Cos, floats, vector_function, tiles)                   \
  ROW(Tan, Tan, floats, vector_function, tiles)                   \
  ROW(Asin, Asin, floats, vector_function, tiles)                 \
  ROW(Acos, Acos, floats, vector_function, tiles)                 \
  ROW(Atan, Atan, floats, vector_function, tiles)                 \
  ROW(Atan2, Atan2, floats, vector_function, tiles)               \
  ROW(Sinh, Sinh, floats, vector_function, tiles)                 \
  ROW(Cosh, Cosh, floats, vector_function, tiles)                 \
  ROW(Tanh, Tanh, floats, vector_function, registers)             \
  ROW(Asinh, Asinh, floats, vector_function, tiles)               \
  ROW(Acosh, Acosh, floats, vector_function, tiles)               \
  ROW(Atanh, Atanh, floats, vector_function, tiles)

namespace engine::internal {

// The types that an op has code for. The compiler widens narrower ones. Those that take floats come first.
enum class Domain {
  floats,
  signed_numbers,
  numbers,
  wrapping_numbers,  // Signs make no difference to the bits, so uint64 shares the code of int64.
  booleans,
  wide_integers,
  integers,  // Each width by itself, since how far a number can be shifted depends on it.
};

// Rough times for one float32, in picoseconds. They decide when work is worth sharing among threads.
enum class Cost { cheap = 200, vector_function = 700, division = 3'000, scalar_function = 30'000 };

// How a fused chain on the CPU hands the op its operand. Registers are for what optimizers, normalizations and gates
// are made of. For the others a pass over a tile costs little more, and each link adds to the library's size.
enum class Passing { tiles, registers };

enum class ElementOpId {
#define ENGINE_ROW(op, ...) op,
  ENGINE_ELEMENT_OPS(ENGINE_ROW)
#undef ENGINE_ROW
};

}  // namespace engine::internal
