// The element-wise ops. A row here is all that one needs to run on the GPU, alone and in fused chains.
#pragma once

// The op, its formula in kernels/scalar, and the Domain of its last operand.
#define ENGINE_ELEMENT_OPS(ROW)                      \
  ROW(AddV2, Add, numbers)                           \
  ROW(Sub, Sub, numbers)                             \
  ROW(Mul, Mul, numbers)                             \
  ROW(Square, Square, numbers)                       \
  ROW(SquaredDifference, SquaredDifference, numbers) \
  ROW(Maximum, Maximum, numbers)                     \
  ROW(Minimum, Minimum, numbers)                     \
  ROW(RealDiv, Div, numbers)                         \
  ROW(TruncateDiv, TruncateDiv, numbers)             \
  ROW(TruncateMod, TruncateMod, numbers)             \
  ROW(FloorDiv, FloorDiv, numbers)                   \
  ROW(FloorMod, FloorMod, numbers)                   \
  ROW(Relu, Relu, numbers)                           \
  ROW(ReluGrad, ReluGrad, numbers)                   \
  ROW(Relu6, Relu6, numbers)                         \
  ROW(Relu6Grad, Relu6Grad, numbers)                 \
  ROW(Equal, Equal, numbers)                         \
  ROW(NotEqual, NotEqual, numbers)                   \
  ROW(Less, Less, numbers)                           \
  ROW(LessEqual, LessEqual, numbers)                 \
  ROW(SelectV2, Select, numbers)                     \
  ROW(Neg, Neg, signed_numbers)                      \
  ROW(Abs, Abs, signed_numbers)                      \
  ROW(Sign, Sign, signed_numbers)                    \
  ROW(Pow, AnyPow, signed_numbers)                   \
  ROW(LogicalAnd, And, integers)                     \
  ROW(LogicalOr, Or, integers)                       \
  ROW(LogicalNot, Not, integers)                     \
  ROW(BitwiseAnd, And, integers)                     \
  ROW(BitwiseOr, Or, integers)                       \
  ROW(BitwiseXor, Xor, integers)                     \
  ROW(Invert, Invert, integers)                      \
  ROW(LeftShift, LeftShift, integers)                \
  ROW(RightShift, RightShift, integers)              \
  ROW(Floor, Floor, floats)                          \
  ROW(Ceil, Ceil, floats)                            \
  ROW(Rint, Round, floats)                           \
  ROW(Reciprocal, Reciprocal, floats)                \
  ROW(ReciprocalGrad, ReciprocalGrad, floats)        \
  ROW(Sqrt, Sqrt, floats)                            \
  ROW(SqrtGrad, SqrtGrad, floats)                    \
  ROW(Rsqrt, Rsqrt, floats)                          \
  ROW(RsqrtGrad, RsqrtGrad, floats)                  \
  ROW(MulNoNan, MulNoNan, floats)                    \
  ROW(DivNoNan, DivNoNan, floats)                    \
  ROW(Xdivy, Xdivy, floats)                          \
  ROW(IsNan, IsNan, floats)                          \
  ROW(IsInf, IsInf, floats)                          \
  ROW(IsFinite, IsFinite, floats)                    \
  ROW(Sigmoid, Sigmoid, floats)                      \
  ROW(SigmoidGrad, SigmoidGrad, floats)              \
  ROW(Tanh, Tanh, floats)                            \
  ROW(TanhGrad, TanhGrad, floats)                    \
  ROW(LeakyRelu, LeakyRelu, floats)                  \
  ROW(LeakyReluGrad, LeakyReluGrad, floats)          \
  ROW(Elu, Elu, floats)                              \
  ROW(EluGrad, EluGrad, floats)                      \
  ROW(Selu, Selu, floats)                            \
  ROW(SeluGrad, SeluGrad, floats)                    \
  ROW(Softplus, Softplus, floats)                    \
  ROW(SoftplusGrad, SoftplusGrad, floats)            \
  ROW(Softsign, Softsign, floats)                    \
  ROW(SoftsignGrad, SoftsignGrad, floats)            \
  ROW(Exp, Exp, floats)                              \
  ROW(Expm1, Expm1, floats)                          \
  ROW(Log, Log, floats)                              \
  ROW(Log1p, Log1p, floats)                          \
  ROW(Xlogy, Xlogy, floats)                          \
  ROW(Xlog1py, Xlog1py, floats)                      \
  ROW(Erf, Erf, floats)                              \
  ROW(Erfc, Erfc, floats)                            \
  ROW(Lgamma, Lgamma, floats)                        \
  ROW(Digamma, Digamma, floats)                      \
  ROW(Polygamma, Polygamma, floats)                  \
  ROW(Sin, Sin, floats)                              \
  ROW(Cos, Cos, floats)                              \
  ROW(Tan, Tan, floats)                              \
  ROW(Asin, Asin, floats)                            \
  ROW(Acos, Acos, floats)                            \
  ROW(Atan, Atan, floats)                            \
  ROW(Atan2, Atan2, floats)                          \
  ROW(Sinh, Sinh, floats)                            \
  ROW(Cosh, Cosh, floats)                            \
  ROW(Asinh, Asinh, floats)                          \
  ROW(Acosh, Acosh, floats)                          \
  ROW(Atanh, Atanh, floats)

namespace engine::internal::gpu {

// Booleans count as integers.
enum class Domain { floats, integers, signed_numbers, numbers };

enum class ElementOp {
#define ENGINE_ROW(op, Formula, domain) op,
  ENGINE_ELEMENT_OPS(ENGINE_ROW)
#undef ENGINE_ROW
};

}  // namespace engine::internal::gpu
