// The compiler's own SIMD vectors, which take the operators of their elements.
#pragma once

#include <cstring>

namespace engine::ENGINE_ISA {

#if defined(__AVX512F__)
inline constexpr int kVectorBytes = 64;
#elif defined(__AVX__)
inline constexpr int kVectorBytes = 32;
#else
inline constexpr int kVectorBytes = 16;
#endif

template <class T, int kBytes>
struct VectorOf {
  using Type [[gnu::vector_size(kBytes)]] = T;
};

template <class T, int kBytes = kVectorBytes>
using Vector = typename VectorOf<T, kBytes>::Type;

// Neither needs alignment.
template <class V>
V load_vector(const void* from) {
  V vector;
  std::memcpy(&vector, from, sizeof(V));
  return vector;
}

template <class V>
void store_vector(void* to, V vector) {
  std::memcpy(to, &vector, sizeof(V));
}

// Subtracting zero changes no value, not even the sign of a zero.
template <class V, class T>
V splat(T value) {
  return value - V{};
}

}  // namespace engine::ENGINE_ISA
