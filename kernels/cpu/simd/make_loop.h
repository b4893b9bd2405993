// Turns a formula of kernels/scalar into flat loops.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <type_traits>

#include "engine/core/fail.h"
#include "kernels/cpu/simd/element_loop.h"
#include "kernels/cpu/simd/vector.h"

namespace engine::ENGINE_ISA {

// The compiler vectorizes bytes far better than booleans.
template <class T>
using Stored = std::conditional_t<std::same_as<T, bool>, uint8_t, T>;

// Room for a block of copies of one element. Its constructor leaves it uninitialized, even as a temporary.
template <class T, int kBlock>
struct alignas(kVectorBytes) Copies {
  Copies() {}
  T elements[kBlock];
};

// One input of a loop, read in blocks. A repeated input is a block of copies on which the reader stays, so that a
// single loop serves every pattern of repetition.
template <class T, int kBlock>
class BlockReader {
 public:
  BlockReader(const void* data, bool repeated, Copies<T, kBlock>&& copies)
      : data_(static_cast<const T*>(data)), step_(repeated ? 0 : kBlock) {
    if (!repeated) return;
    const T value = *data_;
#pragma omp simd
    for (int i = 0; i < kBlock; ++i) copies.elements[i] = value;
    data_ = copies.elements;
  }

  const T* block() const { return data_; }
  void advance() { data_ += step_; }

 private:
  const T* data_;
  int64_t step_;
};

// Applies a formula to single elements, and leaves vectorizing to the compiler.
template <class Formula>
struct ByElement {
  template <int kBlock, class Out, class... Ins>
  static void apply(Out* out, int64_t count, BlockReader<Ins, kBlock>... in) {
    for (; count >= kBlock; count -= kBlock, out += kBlock, (in.advance(), ...)) {
#pragma omp simd
      for (int i = 0; i < kBlock; ++i) out[i] = Formula()(in.block()[i]...);
    }
    for (int64_t i = 0; i < count; ++i) out[i] = Formula()(in.block()[i]...);
  }
};

// Applies a formula to whole vectors. The last few elements are padded to one, so that they get the same bits.
template <class Formula>
struct ByVector {
  template <int kBlock, class T, class... Ins>
  static void apply(T* out, int64_t count, BlockReader<Ins, kBlock>... in) {
    for (; count > 0; count -= kBlock, out += kBlock, (in.advance(), ...)) {
      const Vector<T> result = call(load(in.block(), count)...);
      if (count >= kBlock) [[likely]] {
        store_vector(out, result);
      } else {
        std::memcpy(out, &result, count * sizeof(T));
      }
    }
  }

 private:
  template <class... Vs>
  [[gnu::flatten]] static auto call(Vs... in) {
    return Formula()(in...);
  }

  template <class T>
  static Vector<T> load(const T* in, int64_t count) {
    if (count * sizeof(T) >= kVectorBytes) [[likely]]
      return load_vector<Vector<T>>(in);
    Vector<T> padded{};
    std::memcpy(&padded, in, count * sizeof(T));
    return padded;
  }
};

template <class Formula, class T>
void check_second_operand(const void* const* inputs, unsigned repeated, int64_t count) {
  if constexpr (std::integral<T> && requires { Formula::kRejection; }) {
    const T* const operand = static_cast<const T*>(inputs[1]);
    if (repeated & 2) count = 1;
    for (int64_t i = 0; i < count; ++i) internal::require(!Formula::rejects(operand[i]), "{}", Formula::kRejection);
  }
}

template <template <class> class By, class Formula, class Out, class... Ins>
struct Loop {
  static constexpr int kBlock = kVectorBytes / std::min({sizeof(Out), sizeof(Ins)...});

  static void run(const void* const* inputs, unsigned repeated, void* output, int64_t count) {
    check_second_operand<Formula, Out>(inputs, repeated, count);
    run_with(std::index_sequence_for<Ins...>(), inputs, repeated, static_cast<Out*>(output), count);
  }

  template <size_t... kIndex>
  static void run_with(std::index_sequence<kIndex...>, const void* const* inputs, unsigned repeated, Out* out,
                       int64_t count) {
    By<Formula>::apply(out, count, BlockReader<Ins, kBlock>(inputs[kIndex], repeated >> kIndex & 1, {})...);
  }
};

// Rough times for one float32, in picoseconds.
inline constexpr int kCheap = 200, kVectorFunction = 700, kScalarDivision = 3'000, kScalarFunction = 30'000;

// The loop of a formula whose operands, however many it takes, are all of type T. `As` is the type that it computes
// in: where signs make no difference, uint64 shares the loop of int64.
template <template <class> class By, class Formula, class T, class As = Stored<T>>
constexpr ElementLoop make_loop(int picoseconds) {
  const auto with_operands = [&]<class... Ins>(Ins...) -> ElementLoop {
    constexpr bool kIsTest = std::same_as<std::invoke_result_t<Formula, Ins...>, bool>;
    return {&Loop<By, Formula, std::conditional_t<kIsTest, uint8_t, As>, Ins...>::run, dtype_of<T>,
            kIsTest ? boolean : dtype_of<T>, static_cast<float>(picoseconds * sizeof(T)) / 4000};
  };
  if constexpr (std::invocable<Formula, As>) {
    return with_operands(As());
  } else if constexpr (std::invocable<Formula, As, As>) {
    return with_operands(As(), As());
  } else {
    return with_operands(As(), As(), As());
  }
}

// The loops of a formula for common sets of types, for the tables of ops.
template <class Formula, int kCost, class... Ts>
inline constexpr std::array kLoops = {make_loop<ByElement, Formula, Ts>(kCost)...};

template <class Formula, int kCost = kCheap>
inline constexpr auto& kFloatLoops = kLoops<Formula, kCost, float, double>;

template <class Formula, int kCost = kCheap>
inline constexpr auto& kSignedLoops = kLoops<Formula, kCost, float, double, int32_t, int64_t>;

template <class Formula, int kCost = kCheap>
inline constexpr auto& kNumberLoops = kLoops<Formula, kCost, float, double, int32_t, int64_t, uint64_t>;

// For a formula that gives signed and unsigned integers the same bits.
template <class Formula>
inline constexpr std::array kSignlessLoops = {
    make_loop<ByElement, Formula, float>(kCheap), make_loop<ByElement, Formula, double>(kCheap),
    make_loop<ByElement, Formula, int32_t>(kCheap), make_loop<ByElement, Formula, int64_t>(kCheap),
    make_loop<ByElement, Formula, uint64_t, int64_t>(kCheap)};

// For a formula that calls Math; it needs kernels/cpu/simd/vector_math.h.
template <class Formula>
inline constexpr std::array kVectorLoops = {make_loop<ByVector, Formula, float>(kVectorFunction),
                                            make_loop<ByVector, Formula, double>(kVectorFunction)};

}  // namespace engine::ENGINE_ISA
