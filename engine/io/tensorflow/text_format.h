// Messages in the binary and text forms of protocol buffers, with errors thrown rather than logged.
#pragma once

#include <google/protobuf/message.h>

#include <string>
#include <string_view>

namespace engine::internal {

bool parse_binary(std::string_view bytes, google::protobuf::Message& message);

// Without a byte order mark, and with every line end a line feed.
std::string normalized_text(std::string_view text);

// The error gives the line and column.
void parse_text(std::string_view text, google::protobuf::Message& message, bool skip_unknown_fields = false);

// Fails if the message has fields that our definitions lack, since text could not be read back.
std::string to_text(const google::protobuf::Message& message);

}  // namespace engine::internal
