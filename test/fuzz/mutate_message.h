// Changing a message field by field. Changed bytes mostly stop at the parser; this reaches shape rules and kernels.
#pragma once

#include <google/protobuf/message.h>

#include <cstdint>

#include "proto/onnx.pb.h"

namespace engine::test {

void mutate_message(google::protobuf::Message& message, uint32_t seed);
// ONNX's messages have no reflection.
void mutate_message(proto::onnx::ModelProto& model, uint32_t seed);

}  // namespace engine::test
