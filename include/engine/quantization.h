// Weight matrices of 2, 4 or 8 bits an element, and their products.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "engine/operand.h"

namespace engine {

/// A matrix whose rows are cut into blocks, each with a scale. An element is `(code - zero point) * scale`. The layout
/// is that of ONNX Runtime's MatMulNBits.
struct QuantizedMatrix {
  /// uint8 [rows, blocks, bytes of a block], with the first element of a byte in its lowest bits.
  Value codes;
  /// Floats [rows, blocks].
  Value scales;
  /// Floats [rows, blocks], or uint8 [rows, bytes] packed as the codes are. If empty, each is 2^(bits - 1).
  Value zero_points = {};
  /// 2, 4 or 8.
  int bits = 4;
  /// The last block of a row may reach past them.
  int64_t columns = 0;
};

/// The options of `quantize`.
struct QuantizeOptions {
  /// 2, 4 or 8.
  int bits = 4;
  /// The elements that share a scale: a multiple of 32.
  int64_t block_size = 32;
  std::string name = {};
};

/// Rounds a matrix of finite floats, with a row for each output as in PyTorch's Linear, and adds the result to the
/// graph as constants. Each scale is chosen to make its block's error small.
QuantizedMatrix quantize(const Tensor& matrix, const QuantizeOptions& options = {},
                         std::source_location where = ENGINE_CALLER);

/// The options of `quantized_matmul`.
struct QuantizedMatmulOptions {
  /// Lets the CPU round x to 8 bits, in blocks of 32, which is up to three times as fast.
  bool round_activations = true;
  std::string name = {};
};

/// x [..., columns] times the transpose of the matrix: [..., rows], in the type of x. It is differentiable.
Value quantized_matmul(const Operand& x, const QuantizedMatrix& matrix, const QuantizedMatmulOptions& options = {});

/// The matrix as float32 [rows, columns].
Value dequantize(const QuantizedMatrix& matrix, std::string_view name = {}, std::source_location where = ENGINE_CALLER);

/// The rows that `ids` number, as float32 [..., columns]: the look-up of an embedding.
Value dequantize_rows(const QuantizedMatrix& matrix, const Operand& ids, std::string_view name = {});

}  // namespace engine
