// Kernels treat denormal numbers as zero, as TensorFlow's do: on many processors each one costs a hundred cycles.
#pragma once

#include <cstdint>

namespace engine::internal {

// Sets that mode on this thread, and on destruction puts back the one that it found.
class FlushDenormals {
 public:
  FlushDenormals() {
    if (!was_on()) write(found_ | kBits);
  }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals() {
    if (!was_on()) write(found_);
  }

 private:
  bool was_on() const { return (found_ & kBits) == kBits; }

#if defined(__x86_64__)
  static constexpr uint64_t kBits = 0x8040;  // MXCSR: flush to zero, and denormals are zero.
  static uint64_t read() { return __builtin_ia32_stmxcsr(); }
  static void write(uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr uint64_t kBits = 1 << 24;  // FPCR: flush to zero.
  static uint64_t read() { return __builtin_aarch64_get_fpcr(); }
  static void write(uint64_t mode) { __builtin_aarch64_set_fpcr(static_cast<unsigned>(mode)); }
#else
  static constexpr uint64_t kBits = 0;
  static uint64_t read() { return 0; }
  static void write(uint64_t /*mode*/) {}
#endif

  const uint64_t found_ = read();
};

}  // namespace engine::internal
