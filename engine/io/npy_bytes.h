// The parts of a .npy file that is in memory, for readers of archives and of files too large to read whole.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "engine/tensor.h"

namespace engine::internal {

struct NpyHeader {
  DType dtype = DType::invalid;
  size_t item_bytes = 0;
  size_t word_bytes = 1;  // The unit that byte order applies to.
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
};

// Removes the header from the front of `bytes`.
NpyHeader take_npy_header(std::string_view& bytes);
// The array that `header` describes, from the bytes that follow it.
Tensor parse_npy_items(const NpyHeader& header, std::string_view bytes);

// Both steps.
Tensor parse_npy(std::string_view bytes);

// A file to be written. Numbers are not copied.
struct NpyBytes {
  std::string start;  // The header, and any strings.
  Tensor numbers;

  std::array<std::string_view, 2> pieces() const {
    return {start, {static_cast<const char*>(numbers.data()), numbers.byte_size()}};
  }
};
NpyBytes encode_npy(const Tensor& tensor);

}  // namespace engine::internal
