// Writing, making and comparing tensors in tests.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "engine/tensor.h"

namespace engine::test {

// Reads "[[1 2] [3 4]]" (float32), "int32 7", "bool [1 0]", "float64 [nan -inf]", "string [ab c]", or with a shape
// in front of flat values, "int64 (2,0) []" and "(1,2,2,1) [1 2 3 4]".
Tensor parse_tensor(std::string_view text);

// A tensor, or its text.
struct TensorText : Tensor {
  TensorText(const char* text) : Tensor(parse_tensor(text)) {}
  TensorText(Tensor tensor) : Tensor(std::move(tensor)) {}
};

// Seeded, and uniform in [low, high).
Tensor random_tensor(DType dtype, const Shape& shape, uint32_t seed, double low = -1, double high = 1);

// Empty if the types and shapes are equal, and the elements too: floats within `tolerance` * (1 + |expected|), with NaN
// equal to NaN. The default suits the type: 1e-5 for float32, 1e-9 for float64, 1e-2 for 16-bit floats.
//   CHECK(difference(got, "[1 2]") == "");
std::string difference(const Tensor& actual, const TensorText& expected, double tolerance = -1);

// The message of the Error that `work` throws, or "no error".
std::string error_of(const std::function<void()>& work);

}  // namespace engine::test
