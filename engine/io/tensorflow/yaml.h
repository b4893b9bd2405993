// Messages as YAML, with the field names of pbtxt and short forms for maps, shapes, attributes and small tensors.
// docs/models.md shows them. A value takes the long form wherever the short one would lose something.
#pragma once

#include <google/protobuf/message.h>

#include <string>
#include <string_view>

namespace engine::internal {

std::string to_yaml(const google::protobuf::Message& message);

// The error gives the line and column.
void parse_yaml(std::string_view text, google::protobuf::Message& message);

// The key of the bytes of any fields that our definitions lack.
inline constexpr const char* kUnknownFieldsKey = "_unknown_fields";

// Whether the items of a repeated field have just a key and a value.
inline bool is_map_field(const google::protobuf::FieldDescriptor& field) {
  const google::protobuf::Descriptor* item = field.message_type();
  return field.is_repeated() && item != nullptr && item->field_count() == 2 && item->field(0)->name() == "key";
}

}  // namespace engine::internal
