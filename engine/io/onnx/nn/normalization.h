// Normalization of rows, as the ONNX ops and ONNX Runtime's fused ones share it.
#pragma once

#include "engine/attention.h"
#include "engine/io/onnx/converter.h"

namespace engine::internal::onnx {

enum class RowNorm { layer, rms };

// What a row's elements were shifted and multiplied by, with the reduced axes kept.
struct RowStatistics {
  Value mean;
  Value inverse_deviation;
};

Value normalize_rows(RowNorm kind, const Value& x, const Value& scale, const Value& offset, double epsilon,
                     int64_t axis = -1);
RowStatistics row_statistics(RowNorm kind, const Value& x, double epsilon, int64_t axis = -1);

}  // namespace engine::internal::onnx
