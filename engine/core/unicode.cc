// UTF-8, by way of utf8proc.
#include "engine/core/unicode.h"

#include <utf8proc.h>

namespace engine::internal {

Character take_character(std::string_view& text) {
  int32_t code = -1;
  const auto size = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &code);
  const Character first = {code, text.substr(0, size > 0 ? size : 1)};
  text.remove_prefix(first.bytes.size());
  return first;
}

std::string to_utf8(int32_t code) {
  uint8_t bytes[4];
  return {bytes, bytes + utf8proc_encode_char(code, bytes)};
}

std::string valid_utf8(std::string_view bytes) {
  std::string valid;
  while (!bytes.empty()) {
    const Character character = take_character(bytes);
    valid += character.code < 0 ? "\ufffd" : character.bytes;
  }
  return valid;
}

bool is_separator(int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category == UTF8PROC_CATEGORY_ZS || category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

std::string ascii_lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

}  // namespace engine::internal
