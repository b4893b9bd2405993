// Turns a formula of kernels/scalar into flat loops.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <type_traits>

#include "engine/core/fail.h"
#include "kernels/cpu/simd/fused/element_loop.h"
#include "kernels/cpu/simd/packet.h"
#include "kernels/scalar/element_ops.h"
#include "kernels/scalar/logic.h"

namespace engine::ENGINE_ISA {

// The compiler vectorizes bytes far better than booleans.
template <class T>
using Stored = std::conditional_t<std::same_as<T, bool>, uint8_t, T>;

// Room for a block of copies of one element. Its constructor leaves it uninitialized, even as a temporary.
template <class T, int kBlock>
struct alignas(kPacketBytes) Copies {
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
      const Packet<T> result = call(load(in.block(), count)...);
      if (count >= kBlock) [[likely]] {
        store_packet(out, result);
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
  static Packet<T> load(const T* in, int64_t count) {
    if (count * sizeof(T) >= kPacketBytes) [[likely]]
      return load_packet(in);
    Packet<T> padded{};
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
  static constexpr int kBlock = kPacketBytes / std::min({sizeof(Out), sizeof(Ins)...});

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

// The loop of a formula whose operands, however many it takes, are of type T. It computes in `As`.
template <template <class> class By, class Formula, class T, class As = Stored<T>>
constexpr ElementLoop make_loop(internal::Cost cost) {
  const auto with_operands = [&]<class... Ins>(Ins...) -> ElementLoop {
    constexpr bool kIsTest = std::same_as<std::invoke_result_t<Formula, Ins...>, bool>;
    return {&Loop<By, Formula, std::conditional_t<kIsTest, uint8_t, As>, Ins...>::run, dtype_of<T>,
            kIsTest ? boolean : dtype_of<T>, static_cast<float>(cost) * sizeof(T) / 4000};
  };
  if constexpr (std::same_as<Formula, internal::scalar::Select>) {
    return with_operands(uint8_t(), As(), As());
  } else if constexpr (std::invocable<Formula, As>) {
    return with_operands(As());
  } else if constexpr (std::invocable<Formula, As, As>) {
    return with_operands(As(), As());
  } else {
    return with_operands(As(), As(), As());
  }
}

// A loop for each type of the domain. `By` is for the floats.
template <template <class> class By, class Formula, internal::Domain kDomain>
constexpr auto make_loops(internal::Cost cost) {
  using internal::Domain;
  const auto with_integers = [cost]<class... Ts>(Ts...) {
    if constexpr (kDomain >= Domain::booleans) {
      return std::array{make_loop<ByElement, Formula, Ts>(cost)...};
    } else {
      constexpr bool kWraps = kDomain == Domain::wrapping_numbers;
      return std::array{
          make_loop<By, Formula, float>(cost), make_loop<By, Formula, double>(cost),
          make_loop<ByElement, Formula, Ts, std::conditional_t<kWraps && sizeof(Ts) == 8, int64_t, Stored<Ts>>>(
              cost)...};
    }
  };
  if constexpr (kDomain == Domain::floats) {
    return with_integers();
  } else if constexpr (kDomain == Domain::signed_numbers) {
    return with_integers(int32_t(), int64_t());
  } else if constexpr (kDomain == Domain::booleans) {
    return with_integers(bool());
  } else if constexpr (kDomain == Domain::integers) {
    return with_integers(int8_t(), int16_t(), int32_t(), int64_t(), uint8_t(), uint16_t(), uint32_t(), uint64_t());
  } else if constexpr (std::same_as<Formula, internal::scalar::Select>) {
    return with_integers(int32_t(), int64_t(), uint64_t(), bool());
  } else {
    return with_integers(int32_t(), int64_t(), uint64_t());
  }
}

template <template <class> class By, class Formula, internal::Domain kDomain, internal::Cost kCost>
inline constexpr std::array kLoops = make_loops<By, Formula, kDomain>(kCost);

// The entry for a row of kernels/scalar/element_ops.h.
template <template <class> class By, class Formula, internal::Domain kDomain, internal::Cost kCost>
constexpr ElementOp make_element_op(std::string_view name) {
  if constexpr (kCost == internal::Cost::scalar_function) {
    return {name, kLoops<ByElement, Formula, kDomain, kCost>};
  } else if constexpr (requires { Formula::kAttribute; }) {
    return {name, kLoops<By, Formula, kDomain, kCost>, Formula::kAttribute};
  } else {
    return {name, kLoops<By, Formula, kDomain, kCost>};
  }
}

}  // namespace engine::ENGINE_ISA
