// FarmHash's Fingerprint64. Its constants and steps have no reason beyond mixing well, and must never change.
#include "kernels/cpu/text/fingerprint.h"

#include <bit>
#include <cstring>
#include <utility>

namespace engine::internal {
namespace {

using std::rotr;

constexpr uint64_t k0 = 0xc3a5c85c97cb3127, k1 = 0xb492b66fbe98f273, k2 = 0x9ae16a3b2f90404f;

template <class T = uint64_t>
uint64_t load(const char* bytes) {
  T word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

uint64_t fold(uint64_t word) { return word ^ (word >> 47); }

uint64_t mix(uint64_t u, uint64_t v, uint64_t factor) { return fold((v ^ fold((u ^ v) * factor)) * factor) * factor; }

uint64_t up_to_64_bytes(const char* first, uint64_t size) {
  if (size == 0) return k2;
  const char* end = first + size;
  const uint64_t factor = k2 + 2 * size;
  if (size < 4) {
    const uint64_t y = load<uint8_t>(first) + (load<uint8_t>(first + size / 2) << 8);
    return fold((y * k2) ^ ((size + (load<uint8_t>(end - 1) << 2)) * k0)) * k2;
  }
  if (size < 8) return mix(size + (load<uint32_t>(first) << 3), load<uint32_t>(end - 4), factor);
  if (size <= 16) {
    const uint64_t a = load(first) + k2, b = load(end - 8);
    return mix(rotr(b, 37) * factor + a, (rotr(a, 25) + b) * factor, factor);
  }
  const uint64_t a = load(first) * (size <= 32 ? k1 : k2), b = load(first + 8), c = load(end - 8) * factor;
  const uint64_t y = rotr(a + b, 43) + rotr(c, 30) + load(end - 16) * k2;
  const uint64_t z = mix(y, a + rotr(b + k2, 18) + c, factor);
  if (size <= 32) return z;
  const uint64_t e = load(first + 16) * factor, f = load(first + 24), g = (y + load(end - 32)) * factor;
  return mix(rotr(e + f, 43) + rotr(g, 30) + (z + load(end - 24)) * factor, e + rotr(f + a, 18) + g, factor);
}

using Pair = std::pair<uint64_t, uint64_t>;

Pair mix_32_bytes(const char* bytes, uint64_t a, uint64_t b) {
  const uint64_t start = a + load(bytes), sum = start + load(bytes + 8) + load(bytes + 16);
  return {sum + load(bytes + 24), rotr(b + start + load(bytes + 24), 21) + rotr(sum, 44) + start};
}

}  // namespace

uint64_t fingerprint(std::string_view bytes) {
  if (bytes.size() <= 64) return up_to_64_bytes(bytes.data(), bytes.size());
  constexpr uint64_t kSeed = 81;
  uint64_t x = kSeed * k2 + load(bytes.data()), y = kSeed * k1 + 113, z = fold(y * k2 + 113) * k2;
  Pair v, w;
  const auto absorb = [&](const char* block, uint64_t factor, uint64_t weight) {
    x = (rotr(x + y + v.first + load(block + 8), 37) * factor) ^ (w.second * weight);
    y = rotr(y + v.second + load(block + 48), 42) * factor + v.first * weight + load(block + 40);
    z = rotr(z + w.first, 33) * factor;
    v = mix_32_bytes(block, v.second * factor, x + w.first);
    w = mix_32_bytes(block + 32, z + w.second, y + load(block + 16));
    std::swap(z, x);
  };
  for (size_t at = 0; at + 64 < bytes.size(); at += 64) absorb(bytes.data() + at, k1, 1);
  const uint64_t factor = k1 + ((z & 0xff) << 1);
  w.first += (bytes.size() - 1) % 64;
  v.first += w.first;
  w.first += v.first;
  absorb(bytes.data() + bytes.size() - 64, factor, 9);
  return mix(mix(v.first, w.first, factor) + fold(y) * k0 + z, mix(v.second, w.second, factor) + x, factor);
}

}  // namespace engine::internal
