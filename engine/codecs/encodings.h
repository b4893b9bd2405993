// Code points from and to the bytes of Unicode's encodings, Latin-1 and ASCII.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace engine::internal {

enum class Encoding { utf8, utf16_be, utf16_le, utf32_be, utf32_le, latin1, ascii };

// Case and punctuation do not count, as in ICU. Any other encoding fails as unimplemented.
Encoding encoding_named(std::string_view name);

// Removes the first character of `bytes`, which must not be empty. If it is malformed the result is negative, and as
// much goes as could have begun a character: Unicode's "maximal subpart".
int32_t take_code_point(Encoding encoding, std::string_view& bytes);

// Whether it is neither out of range nor a surrogate.
constexpr bool is_scalar_value(int64_t code) { return code >= 0 && code <= 0x10ffff && (code & ~0x7ff) != 0xd800; }

// For a scalar value, in one of Unicode's encodings.
void append_code_point(Encoding encoding, int32_t code, std::string& bytes);

}  // namespace engine::internal
