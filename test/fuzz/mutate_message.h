// Changing a message field by field. Changed bytes mostly stop at the parser; this reaches shape rules and kernels.
#pragma once

#include <google/protobuf/message.h>

#include <cstdint>

namespace engine::test {

void mutate_message(google::protobuf::Message& message, uint32_t seed);

}  // namespace engine::test
