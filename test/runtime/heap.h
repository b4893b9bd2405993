// How much memory the process has asked for.
#pragma once

#include <malloc.h>

#include <cstdint>

namespace engine::test {

// A sanitizer has a heap of its own, and finds leaks by itself.
inline int64_t heap_bytes() {
  const struct mallinfo heap = mallinfo();
  return int64_t{heap.uordblks} + heap.hblkhd;
}

}  // namespace engine::test
