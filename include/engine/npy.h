// Tensors in NumPy's .npy files.
#pragma once

#include <string>

#include "engine/tensor.h"

namespace engine {

/// Reads numbers, booleans or strings, in either axis order and byte order. Unicode strings become UTF-8.
Tensor read_npy(const std::string& path);

/// Writes a file that numpy.load reads. NumPy has no bfloat16, so that is written as float32; strings are byte strings.
void write_npy(const Tensor& tensor, const std::string& path);

}  // namespace engine
