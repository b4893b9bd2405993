// Element-wise arithmetic, comparisons, reductions, scans and sorting. Binary functions broadcast as NumPy does.
#pragma once

#include <cmath>  // Or else `sqrt(2.0)` would build a node.
#include <concepts>
#include <string>
#include <string_view>
#include <vector>

#include "engine/operand.h"

namespace engine {

/// x + y. Strings are joined.
Value add(const Operand& x, const Operand& y, std::string_view name = {});
/// The sum of values of one shape.
Value add_n(const Operands& inputs, std::string_view name = {});
/// x - y.
Value subtract(const Operand& x, const Operand& y, std::string_view name = {});
/// x * y.
Value multiply(const Operand& x, const Operand& y, std::string_view name = {});
/// x / y. Integers give floats: float32 for up to 16 bits, and float64 for more.
Value divide(const Operand& x, const Operand& y, std::string_view name = {});
/// The quotient rounded down, and its remainder, which has the sign of y. An integer divisor of zero fails.
Value floordiv(const Operand& x, const Operand& y, std::string_view name = {});
Value floormod(const Operand& x, const Operand& y, std::string_view name = {});
/// The quotient rounded toward zero, and its remainder, which has the sign of x. An integer divisor of zero fails.
Value truncatediv(const Operand& x, const Operand& y, std::string_view name = {});
Value truncatemod(const Operand& x, const Operand& y, std::string_view name = {});
/// x to the power y. A negative integer exponent fails.
Value pow(const Operand& x, const Operand& y, std::string_view name = {});
/// The larger or smaller of each pair; NaN if either is. On a tie the gradient goes to x.
Value maximum(const Operand& x, const Operand& y, std::string_view name = {});
Value minimum(const Operand& x, const Operand& y, std::string_view name = {});
/// (x - y)².
Value squared_difference(const Operand& x, const Operand& y, std::string_view name = {});
/// The angle of the point (x, y), in [-pi, pi].
Value atan2(const Operand& y, const Operand& x, std::string_view name = {});
/// x / y and x * y, but 0 wherever y is 0.
Value divide_no_nan(const Operand& x, const Operand& y, std::string_view name = {});
Value multiply_no_nan(const Operand& x, const Operand& y, std::string_view name = {});
/// x / y, x * log(y) and x * log(1 + y), but 0 wherever x is 0.
Value xdivy(const Operand& x, const Operand& y, std::string_view name = {});
Value xlogy(const Operand& x, const Operand& y, std::string_view name = {});
Value xlog1py(const Operand& x, const Operand& y, std::string_view name = {});

/// The magnitude, -x, and the sign as -1, 0 or 1.
Value abs(const Operand& x, std::string_view name = {});
Value negative(const Operand& x, std::string_view name = {});
Value sign(const Operand& x, std::string_view name = {});
/// Rounding up, down, and to the nearest integer, with ties to the even one.
Value ceil(const Operand& x, std::string_view name = {});
Value floor(const Operand& x, std::string_view name = {});
Value round(const Operand& x, std::string_view name = {});
/// 1 / x, x², the square root, and its reciprocal.
Value reciprocal(const Operand& x, std::string_view name = {});
Value square(const Operand& x, std::string_view name = {});
Value sqrt(const Operand& x, std::string_view name = {});
Value rsqrt(const Operand& x, std::string_view name = {});
/// The exponential and the natural logarithm, and exp(x) - 1 and log(1 + x), which stay accurate near 0.
Value exp(const Operand& x, std::string_view name = {});
Value log(const Operand& x, std::string_view name = {});
Value expm1(const Operand& x, std::string_view name = {});
Value log1p(const Operand& x, std::string_view name = {});
/// Trigonometric functions, in radians, and their inverses.
Value sin(const Operand& x, std::string_view name = {});
Value cos(const Operand& x, std::string_view name = {});
Value tan(const Operand& x, std::string_view name = {});
Value sec(const Operand& x, std::string_view name = {});
Value asin(const Operand& x, std::string_view name = {});
Value acos(const Operand& x, std::string_view name = {});
Value atan(const Operand& x, std::string_view name = {});
/// Hyperbolic functions and their inverses.
Value sinh(const Operand& x, std::string_view name = {});
Value cosh(const Operand& x, std::string_view name = {});
Value tanh(const Operand& x, std::string_view name = {});
Value asinh(const Operand& x, std::string_view name = {});
Value acosh(const Operand& x, std::string_view name = {});
Value atanh(const Operand& x, std::string_view name = {});
/// 1 / (1 + exp(-x)).
Value sigmoid(const Operand& x, std::string_view name = {});
/// The error function, and 1 - erf(x).
Value erf(const Operand& x, std::string_view name = {});
Value erfc(const Operand& x, std::string_view name = {});
/// The logarithm of the gamma function's magnitude, its derivative, and the derivative of that of whole order `n`.
Value lgamma(const Operand& x, std::string_view name = {});
Value digamma(const Operand& x, std::string_view name = {});
Value polygamma(const Operand& n, const Operand& x, std::string_view name = {});

/// `x` in another type, or `x` itself if it has that type. Floats truncate and saturate to integers; integers wrap.
Value cast(const Operand& x, DType dtype, std::string_view name = {});

/// Element-wise comparisons, which give booleans. `equal` and `not_equal` take strings and booleans too.
Value equal(const Operand& x, const Operand& y, std::string_view name = {});
Value not_equal(const Operand& x, const Operand& y, std::string_view name = {});
Value less(const Operand& x, const Operand& y, std::string_view name = {});
Value less_equal(const Operand& x, const Operand& y, std::string_view name = {});
Value greater(const Operand& x, const Operand& y, std::string_view name = {});
Value greater_equal(const Operand& x, const Operand& y, std::string_view name = {});
/// Which floats are NaN, infinite, or neither.
Value is_nan(const Operand& x, std::string_view name = {});
Value is_inf(const Operand& x, std::string_view name = {});
Value is_finite(const Operand& x, std::string_view name = {});
/// Element-wise logic on booleans.
Value logical_and(const Operand& x, const Operand& y, std::string_view name = {});
Value logical_or(const Operand& x, const Operand& y, std::string_view name = {});
Value logical_xor(const Operand& x, const Operand& y, std::string_view name = {});
Value logical_not(const Operand& x, std::string_view name = {});
/// `x` where `condition` holds and `y` elsewhere. All three broadcast.
Value where(const Operand& condition, const Operand& x, const Operand& y, std::string_view name = {});

/// Logic on the bits of integers.
Value bitwise_and(const Operand& x, const Operand& y, std::string_view name = {});
Value bitwise_or(const Operand& x, const Operand& y, std::string_view name = {});
Value bitwise_xor(const Operand& x, const Operand& y, std::string_view name = {});
Value invert(const Operand& x, std::string_view name = {});
/// `x` shifted by `y` bits, which is first clamped to [0, width - 1]. Signed numbers keep their sign to the right.
Value left_shift(const Operand& x, const Operand& y, std::string_view name = {});
Value right_shift(const Operand& x, const Operand& y, std::string_view name = {});

/// The options of every reduction.
struct ReduceOptions {
  /// Keeps each reduced axis, with length 1.
  bool keepdims = false;
  std::string name = {};
};

/// Reductions over one axis, a list of axes, or, if `axis` is left out, all. A negative axis counts from the end.
Value reduce_sum(const Operand& x, const Operand& axis = {}, const ReduceOptions& options = {});
Value reduce_mean(const Operand& x, const Operand& axis = {}, const ReduceOptions& options = {});
Value reduce_prod(const Operand& x, const Operand& axis = {}, const ReduceOptions& options = {});
Value reduce_max(const Operand& x, const Operand& axis = {}, const ReduceOptions& options = {});
Value reduce_min(const Operand& x, const Operand& axis = {}, const ReduceOptions& options = {});
Value reduce_all(const Operand& x, const Operand& axis = {}, const ReduceOptions& options = {});
Value reduce_any(const Operand& x, const Operand& axis = {}, const ReduceOptions& options = {});
/// log(sum(exp(x))), without overflow.
Value reduce_logsumexp(const Operand& x, const Operand& axis = {}, const ReduceOptions& options = {});
/// The mean squared distance from the mean, and its square root.
Value reduce_variance(const Operand& x, const Operand& axis = {}, const ReduceOptions& options = {});
Value reduce_std(const Operand& x, const Operand& axis = {}, const ReduceOptions& options = {});

/// What `moments` gives.
struct Moments {
  Value mean;
  Value variance;
};

/// `reduce_mean` and `reduce_variance` together.
Moments moments(const Operand& x, const Operand& axis = {}, const ReduceOptions& options = {});

/// The options of `argmax` and `argmin`.
struct ArgOptions {
  DType output_type = int64;
  std::string name = {};
};

/// The index of the first largest or smallest element along `axis`, which is 0 if left out.
Value argmax(const Operand& x, const Operand& axis = {}, const ArgOptions& options = {});
Value argmin(const Operand& x, const Operand& axis = {}, const ArgOptions& options = {});

/// What `top_k` gives.
struct TopK {
  Value values;
  Value indices;
};

/// The `k` largest elements along the last axis, largest first, and their int32 indices. Ties keep their order.
TopK top_k(const Operand& x, const Operand& k, std::string_view name = {});

/// The options of `cumsum` and `cumprod`.
struct CumulativeOptions {
  /// Leaves each element out of its own result.
  bool exclusive = false;
  /// Runs from the end of the axis.
  bool reverse = false;
  std::string name = {};
};

/// Running sums and products along `axis`, which is 0 if left out.
Value cumsum(const Operand& x, const Operand& axis = {}, const CumulativeOptions& options = {});
Value cumprod(const Operand& x, const Operand& axis = {}, const CumulativeOptions& options = {});

/// Row i of the result reduces the rows of `data` whose id is i. The ids are sorted, and the last one sets the number
/// of rows. An empty segment gives 0, or 1 for a product.
Value segment_sum(const Operand& data, const Operand& segment_ids, std::string_view name = {});
Value segment_mean(const Operand& data, const Operand& segment_ids, std::string_view name = {});
Value segment_prod(const Operand& data, const Operand& segment_ids, std::string_view name = {});
Value segment_max(const Operand& data, const Operand& segment_ids, std::string_view name = {});
Value segment_min(const Operand& data, const Operand& segment_ids, std::string_view name = {});

/// The same for ids in any order, whose shape begins that of `data`. Rows with a negative id are dropped. The maximum
/// of an empty segment is the type's lowest finite number, and its minimum the highest.
Value unsorted_segment_sum(const Operand& data, const Operand& segment_ids, const Operand& num_segments,
                           std::string_view name = {});
Value unsorted_segment_mean(const Operand& data, const Operand& segment_ids, const Operand& num_segments,
                            std::string_view name = {});
Value unsorted_segment_prod(const Operand& data, const Operand& segment_ids, const Operand& num_segments,
                            std::string_view name = {});
Value unsorted_segment_max(const Operand& data, const Operand& segment_ids, const Operand& num_segments,
                           std::string_view name = {});
Value unsorted_segment_min(const Operand& data, const Operand& segment_ids, const Operand& num_segments,
                           std::string_view name = {});

/// `num` evenly spaced numbers from the scalar `start` to the scalar `stop`, both included.
Value linspace(const Operand& start, const Operand& stop, const Operand& num, std::string_view name = {});

/// `x`, limited to [low, high].
Value clip_by_value(const Operand& x, const Operand& low, const Operand& high, std::string_view name = {});
/// `x`, scaled down so that its Euclidean norm over `axes`, or over all of them, is at most `clip_norm`.
Value clip_by_norm(const Operand& x, const Operand& clip_norm, const Operand& axes = {}, std::string_view name = {});
/// The Euclidean norm of all the elements of `values`. Empty Values are skipped.
Value global_norm(const std::vector<Value>& values, std::string_view name = {},
                  std::source_location where = ENGINE_CALLER);

/// What `clip_by_global_norm` gives.
struct Clipped {
  std::vector<Value> values;
  /// The norm before clipping.
  Value global_norm;
};

/// `values`, all scaled by one factor so that their global norm is at most `clip_norm`. Empty Values stay empty. If
/// the norm is not finite, every element becomes NaN.
Clipped clip_by_global_norm(const std::vector<Value>& values, const Operand& clip_norm, std::string_view name = {});

namespace internal {

// One side of each operator must be a Value or an Operand, so that numbers, Tensors and strings keep their own meaning.
class SymbolicOperand : public Operand {
 public:
  template <std::derived_from<Value> T>
  SymbolicOperand(const T& value, std::source_location where = ENGINE_CALLER) : Operand(value, where) {}
  template <std::same_as<Operand> T>
  SymbolicOperand(const T& operand) : Operand(operand) {}
};

class ConcreteOperand : public Operand {
 public:
  template <class T>
    requires(!std::derived_from<T, Value> && std::constructible_from<Operand, const T&, std::source_location>)
  ConcreteOperand(const T& data, std::source_location where = ENGINE_CALLER) : Operand(data, where) {}
};

}  // namespace internal

/// `negative`, `add`, `subtract`, `multiply`, `divide`, `floormod` and the four orderings, where at least one side is
/// a Value, and the logical ops on Values. `equal` compares their elements, and `Value::same_as` their identity.
Value operator!(const internal::SymbolicOperand& x);
Value operator-(const internal::SymbolicOperand& x);
Value operator+(const internal::SymbolicOperand& x, const Operand& y);
Value operator-(const internal::SymbolicOperand& x, const Operand& y);
Value operator*(const internal::SymbolicOperand& x, const Operand& y);
Value operator/(const internal::SymbolicOperand& x, const Operand& y);
Value operator%(const internal::SymbolicOperand& x, const Operand& y);
Value operator<(const internal::SymbolicOperand& x, const Operand& y);
Value operator<=(const internal::SymbolicOperand& x, const Operand& y);
Value operator>(const internal::SymbolicOperand& x, const Operand& y);
Value operator>=(const internal::SymbolicOperand& x, const Operand& y);
Value operator&&(const internal::SymbolicOperand& x, const internal::SymbolicOperand& y);
Value operator||(const internal::SymbolicOperand& x, const internal::SymbolicOperand& y);
Value operator+(const internal::ConcreteOperand& x, const internal::SymbolicOperand& y);
Value operator-(const internal::ConcreteOperand& x, const internal::SymbolicOperand& y);
Value operator*(const internal::ConcreteOperand& x, const internal::SymbolicOperand& y);
Value operator/(const internal::ConcreteOperand& x, const internal::SymbolicOperand& y);
Value operator%(const internal::ConcreteOperand& x, const internal::SymbolicOperand& y);
Value operator<(const internal::ConcreteOperand& x, const internal::SymbolicOperand& y);
Value operator<=(const internal::ConcreteOperand& x, const internal::SymbolicOperand& y);
Value operator>(const internal::ConcreteOperand& x, const internal::SymbolicOperand& y);
Value operator>=(const internal::ConcreteOperand& x, const internal::SymbolicOperand& y);

}  // namespace engine
