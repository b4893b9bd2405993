// The elementary functions on SIMD vectors, built on Eigen's packet functions. test/math bounds their errors.
#pragma once

#include <Eigen/Core>
#include <bit>
#include <limits>
#include <numbers>
#include <type_traits>
#include <unsupported/Eigen/SpecialFunctions>

#include "kernels/cpu/simd/vector.h"
#include "kernels/scalar/functions.h"

namespace engine::ENGINE_ISA {

template <class T>
class VectorMath {
  using V = Vector<T>;
  using Packet = typename Eigen::internal::packet_traits<T>::type;
  using Bits = decltype(V{} < V{});
  using Scalar = internal::scalar::Math<T>;
  static constexpr bool kIsDouble = std::is_same_v<T, double>;
  static constexpr size_t kLanes = sizeof(V) / sizeof(T);

  static Packet packet(V x) { return std::bit_cast<Packet>(x); }
  static V vector(Packet x) { return std::bit_cast<V>(x); }
  static Bits sign_bit(V x) { return std::bit_cast<Bits>(x) & std::bit_cast<Bits>(constant(-0.0)); }
  // `x`, negated where `sign` is negative.
  static V flip_sign(V x, V sign) { return std::bit_cast<V>(std::bit_cast<Bits>(x) ^ sign_bit(sign)); }

  static bool any(Bits mask) { return Eigen::internal::predux_any(std::bit_cast<Packet>(mask)); }

  // For what the vector forms cannot do accurately.
  template <class Function, class... Vs>
  static V by_lane(Function function, V x, Vs... more) {
    for (size_t i = 0; i < kLanes; ++i) x[i] = function(x[i], more[i]...);
    return x;
  }

  // sin(x + quarter_turns * pi / 2). Eigen's own is slow under GCC, and in float64 far off near its zeros.
  static V turned_sine(V x, int quarter_turns, T (*exact)(T)) {
    // The first two parts of pi / 2 are so short that their products with up to kMostTurns are exact.
    constexpr T kParts[] = {kIsDouble ? 0x1.921fb544p0 : 0x1.92p0, kIsDouble ? 0x1.0b4611a6p-34 : 0x1.fb4p-12,
                            kIsDouble ? 0x1.3198a2e037073p-69 : 0x1.4442d2p-24};
    constexpr T kMostTurns = kIsDouble ? 0x1p20 : 0x1p13, kLeastRestPerTurn = kIsDouble ? 0x1p-64 : 0x1p-22;
    // Adding this rounds to a whole number, and leaves it in the lowest bits.
    constexpr T kRounder = kIsDouble ? 0x1.8p52 : 0x1.8p23;
    const V rounded = x * (2 * std::numbers::inv_pi_v<T>)+kRounder, turns = rounded - kRounder;
    const V rest = x - turns * kParts[0] - turns * kParts[1] - turns * kParts[2], square = rest * rest;
    V sine = constant(1), cosine = sine;
#pragma GCC unroll 8
    for (int n = kIsDouble ? 16 : 10; n > 0; n -= 2) {
      sine = 1 - sine * (square * (T(1) / (n * (n + 1))));
      cosine = 1 - cosine * (square * (T(1) / (n * (n - 1))));
    }
    const Bits quadrant = std::bit_cast<Bits>(rounded) + quarter_turns;
    const V magnitude = (quadrant & 1) != 0 ? cosine : sine * rest;
    const V result = (quadrant & 2) != 0 ? -magnitude : magnitude;
    const Bits inexact = (abs(turns) > kMostTurns) | (abs(rest) < abs(turns) * kLeastRestPerTurn);
    if (!any(inexact)) [[likely]]
      return result;
    return inexact != 0 ? by_lane(exact, x) : result;
  }

  // x times two to the power of the whole number n, for |n| up to twice the largest exponent. For float32.
  static V scaled(V x, V n) {
#ifdef EIGEN_VECTORIZE_AVX512
    return _mm512_scalef_ps(x, n);
#else
    const Bits whole = __builtin_convertvector(n, Bits), half = whole >> 1;
    return x * std::bit_cast<V>((half + 127) << 23) * std::bit_cast<V>((whole - half + 127) << 23);
#endif
  }

  // Above this, x + 1 / x is x, and x * x may overflow.
  static constexpr T kLarge = 1 << 28;

 public:
  static V constant(double value) { return splat<V>(static_cast<T>(value)); }
  static V abs(V x) { return flip_sign(x, x); }
  static V sqrt(V x) {
#pragma omp simd
    for (size_t i = 0; i < kLanes; ++i) x[i] = std::sqrt(x[i]);
    return x;
  }

  // Eigen's tests every vector for extreme arguments, which costs as much as the rest does in float32.
  static V exp(V x) {
    if constexpr (kIsDouble) {
      return vector(Eigen::internal::pexp(packet(x)));
    } else {
      // The first part of log(2) is so short that its products are exact. Adding kRounder rounds to a whole number.
      constexpr T kParts[] = {0x1.62e4p-1, 0x1.7f7d1cp-20}, kRounder = 0x1.8p23, kBeyondRange = 128;
      // With x first, both keep a NaN.
      x = vector(Eigen::internal::pmax(packet(x), packet(constant(-kBeyondRange))));
      x = vector(Eigen::internal::pmin(packet(x), packet(constant(kBeyondRange))));
      const V doublings = (x * std::numbers::log2e_v<T> + kRounder) - kRounder;
      const V rest = x - doublings * kParts[0] - doublings * kParts[1];
      // A minimax fit for |rest| up to log(2) / 2, with a relative error under 1e-8.
      V series = constant(0.00138145592F);
#pragma GCC unroll 8
      for (const T term : {0.00836873613F, 0.041668389F, 0.166665211F, 0.49999994F, 1.0F, 1.0F})
        series = series * rest + term;
      return scaled(series, doublings);
    }
  }
  // Near 0, where exp(x) - 1 cancels, the Taylor series takes over.
  static V expm1(V x) {
    V series = constant(1);
#pragma GCC unroll 16
    for (int n = kIsDouble ? 16 : 9; n > 1; --n) series = 1 + series * (x * (T(1) / n));
    return abs(x) < T(0.7) ? x * series : exp(x) - 1;
  }
  static V log(V x) { return vector(Eigen::internal::plog(packet(x))); }
  static V log1p(V x) { return vector(Eigen::internal::generic_log1p(packet(x))); }
  // Most powers in models are squares and cubes, or their derivatives, which are far cheaper as products.
  static V pow(V x, V y) {
    const V product = y == 3 ? x * x * x : y == 2 ? x * x : y == 1 ? x : constant(1);
    const Bits general = (y != 3) & (y != 2) & (y != 1) & (y != 0);
    if (!any(general)) return product;
    // Eigen's float64 power is dozens of units off for large results.
    return general == 0 ? product
           : kIsDouble  ? by_lane(Scalar::pow, x, y)
                        : vector(Eigen::internal::generic_pow(packet(x), packet(y)));
  }
  // Eigen gives NaN for an infinite float64.
  static V erf(V x) { return abs(x) > 10 ? flip_sign(constant(1), x) : vector(Eigen::internal::perf(packet(x))); }
  static V erfc(V x) { return vector(Eigen::internal::perfc(packet(x))); }

  static V sin(V x) { return turned_sine(x, 0, Scalar::sin); }
  static V cos(V x) { return turned_sine(x, 1, Scalar::cos); }
  static V tan(V x) { return sin(x) / cos(x); }
  static V atan(V x) { return vector(Eigen::internal::patan(packet(x))); }
  static V asin(V x) { return atan(x / sqrt((1 - x) * (1 + x))); }
  static V acos(V x) { return 2 * atan(sqrt((1 - x) / (1 + x))); }
  static V atan2(V y, V x) {
    const V rise = abs(y), run = abs(x);
    // The quotient of two zeros or two infinities would be NaN.
    const V angle = atan(rise != run ? rise / run : rise == 0 ? V{} : constant(1));
    return flip_sign(sign_bit(x) != 0 ? constant(std::numbers::pi) - angle : angle, y);
  }

  static V tanh(V x) {
    if (!kIsDouble) return vector(Eigen::internal::ptanh(packet(x)));
    // Eigen's float64 form is less accurate near 1.
    const V excess = expm1(2 * (abs(x) > 20 ? constant(20) : abs(x)));
    return flip_sign(excess / (excess + 2), x);
  }
  // exp(x) overflows before these two do, so they square exp(x / 2).
  static V sinh(V x) {
    const V half = expm1(abs(x) / 2), root = half + 1;
    const V magnitude =
        root == std::numeric_limits<T>::infinity() ? root : (half + half / root) / 2 * (root + 1 / root);
    return abs(x) < T(1) / kLarge ? x : flip_sign(magnitude, x);  // Half of a tiny x may be flushed to zero.
  }
  static V cosh(V x) {
    const V root = exp(abs(x) / 2);
    return root / 2 * root + T(0.5) / (root * root);
  }
  static V asinh(V x) {
    const V a = abs(x);
    const V logarithm = log1p(a > kLarge ? a - 1 : a + a * a / (1 + sqrt(1 + a * a)));
    return flip_sign(a > kLarge ? logarithm + std::numbers::ln2_v<T> : logarithm, x);
  }
  static V acosh(V x) {
    const V excess = x - 1;
    const V logarithm = log1p(x > kLarge ? excess : excess + sqrt(excess) * sqrt(x + 1));
    return x > kLarge ? logarithm + std::numbers::ln2_v<T> : logarithm;
  }
  static V atanh(V x) { return flip_sign(log1p(2 * abs(x) / (1 - abs(x))) / 2, x); }
};

}  // namespace engine::ENGINE_ISA

namespace engine::internal::scalar {

template <>
struct Math<ENGINE_ISA::Vector<float>> : ENGINE_ISA::VectorMath<float> {};
template <>
struct Math<ENGINE_ISA::Vector<double>> : ENGINE_ISA::VectorMath<double> {};

}  // namespace engine::internal::scalar
