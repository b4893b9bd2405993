// Code points from and to bytes.
#include "engine/codecs/encodings.h"

#include <algorithm>
#include <utility>

#include "engine/core/fail.h"
#include "engine/core/names.h"
#include "engine/core/unicode.h"

namespace engine::internal {
namespace {

using enum Encoding;

size_t unit_size(Encoding encoding) {
  return encoding == utf32_be || encoding == utf32_le ? 4 : encoding == utf16_be || encoding == utf16_le ? 2 : 1;
}

size_t shift_of(Encoding encoding, size_t byte) {
  return 8 * (encoding == utf16_le || encoding == utf32_le ? byte : unit_size(encoding) - 1 - byte);
}

// Negative if it is cut short.
int64_t take_unit(Encoding encoding, std::string_view& bytes) {
  const std::string_view own = bytes.substr(0, unit_size(encoding));
  bytes.remove_prefix(own.size());
  int64_t unit = 0;
  for (size_t i = 0; i < own.size(); ++i) unit |= int64_t{static_cast<uint8_t>(own[i])} << shift_of(encoding, i);
  return own.size() == unit_size(encoding) ? unit : -1;
}

int32_t take_utf8(std::string_view& bytes) {
  const Character first = take_character(bytes);
  const auto lead = static_cast<uint8_t>(first.bytes[0]);
  if (first.code >= 0 || lead < 0xe0 || lead > 0xf4) return first.code;
  const auto skip = [&](int low, int high) {
    const bool fits = !bytes.empty() && static_cast<uint8_t>(bytes[0]) >= low && static_cast<uint8_t>(bytes[0]) <= high;
    bytes.remove_prefix(fits ? 1 : 0);
    return fits;
  };
  const int low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  if (skip(low, lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf) && lead >= 0xf0) skip(0x80, 0xbf);
  return -1;
}

}  // namespace

Encoding encoding_named(std::string_view name) {
  constexpr std::pair<std::string_view, Encoding> kNames[] = {
      {"utf8", utf8},     {"utf16be", utf16_be}, {"utf16le", utf16_le}, {"utf32be", utf32_be}, {"utf32le", utf32_le},
      {"latin1", latin1}, {"iso88591", latin1},  {"ascii", ascii},      {"usascii", ascii}};
  std::string bare = ascii_lower_case(name);
  std::erase_if(bare, [](char c) { return c == '-' || c == '_' || c == ' '; });
  for (const auto& [known, encoding] : kNames) {
    if (known == bare) return encoding;
  }
  fail(ErrorCode::unimplemented,
       "the encoding '{}' is not supported: UTF-8, UTF-16-BE and -LE, UTF-32-BE and -LE, Latin-1 and ASCII are",
       printable(name));
}

int32_t take_code_point(Encoding encoding, std::string_view& bytes) {
  if (encoding == utf8) return take_utf8(bytes);
  int64_t code = take_unit(encoding, bytes);
  if (unit_size(encoding) == 2 && (code & ~0x3ff) == 0xd800) {
    std::string_view rest = bytes;
    const int64_t low = take_unit(encoding, rest);
    const bool is_pair = (low & ~0x3ff) == 0xdc00;
    if (is_pair) code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
    if (is_pair || low < 0) bytes = rest;
  }
  return is_scalar_value(code) && (encoding != ascii || code < 0x80) ? static_cast<int32_t>(code) : -1;
}

void append_code_point(Encoding encoding, int32_t code, std::string& bytes) {
  const auto put = [&](int32_t unit) {
    for (size_t i = 0; i < unit_size(encoding); ++i) bytes += static_cast<char>(unit >> shift_of(encoding, i));
  };
  if (encoding == utf8) {
    bytes += to_utf8(code);
  } else if (unit_size(encoding) == 2 && code > 0xffff) {
    put(0xd800 | (code - 0x10000) >> 10);
    put(0xdc00 | (code & 0x3ff));
  } else {
    put(code);
  }
}

}  // namespace engine::internal
