// Types, shapes and tensors to and from their messages.
#pragma once

#include <memory>

#include "engine/tensor.h"
#include "proto/tensor.pb.h"

namespace engine::internal {

// A reference type reads as what it refers to, and a quantized one as the integer that stores it.
DType from_proto(proto::DataType type);
proto::DataType to_proto(DType type);

Shape from_proto(const proto::TensorShapeProto& shape);
void to_proto(const Shape& shape, proto::TensorShapeProto& message);

// Fails as `unimplemented` for a type or size that the engine cannot hold, and otherwise if the message contradicts
// itself. Given the `owner` of the message, the tensor shares its bytes.
Tensor from_proto(const proto::TensorProto& message, std::shared_ptr<const void> owner = nullptr);
void to_proto(const Tensor& tensor, proto::TensorProto& message);

// A few bytes can ask for the last listed element to be repeated any number of times. These are the bytes that it takes
// to do so; past kMostRepeatedBytes, which no file holds written out, from_proto refuses.
double repeated_bytes(const proto::TensorProto& message);
inline constexpr double kMostRepeatedBytes = 0x1p31;

}  // namespace engine::internal
