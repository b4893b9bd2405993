// Characters in UTF-8 text. Nothing here depends on the locale.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace engine::internal {

struct Character {
  int32_t code;  // Negative for a byte that is not part of valid UTF-8.
  std::string_view bytes;
};

// Removes the first character of `text`, which must not be empty.
Character take_character(std::string_view& text);

// Empty for a number past U+10FFFF.
std::string to_utf8(int32_t code);

// The same text with U+FFFD for each byte that is not part of valid UTF-8.
std::string valid_utf8(std::string_view bytes);

// Whether Unicode counts it as a space, or as a separator of lines or paragraphs.
bool is_separator(int32_t code);

// Changes only A to Z.
std::string ascii_lower_case(std::string_view text);

}  // namespace engine::internal
