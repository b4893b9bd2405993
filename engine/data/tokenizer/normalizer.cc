// BERT's normalizer: control characters, Chinese characters, accents and case.
#include <utf8proc.h>

#include <algorithm>

#include "engine/core/unicode.h"
#include "engine/data/tokenizer/characters.h"
#include "engine/data/tokenizer/parts.h"

namespace engine::internal::tokenizer {
namespace {

using Codes = std::vector<int32_t>;

int combining_class(int32_t code) { return is_too_recent(code) ? 0 : utf8proc_get_property(code)->combining_class; }

// NFD. utf8proc's own orders the marks by insertion, which takes quadratic time on a long run of them.
Codes decomposed(const Codes& codes) {
  constexpr int kLongestDecomposition = 4;
  Codes result;
  for (const int32_t code : codes) {
    int32_t pieces[kLongestDecomposition] = {code};
    const auto count = is_too_recent(code)
                           ? 1
                           : utf8proc_decompose_char(code, pieces, kLongestDecomposition, UTF8PROC_DECOMPOSE, nullptr);
    result.insert(result.end(), pieces, pieces + count);
  }
  for (auto marks = result.begin(); marks != result.end();) {
    marks = std::find_if(marks, result.end(), combining_class);
    const auto end = std::find_if_not(marks, result.end(), combining_class);
    if (end - marks > 1) std::ranges::stable_sort(marks, end, {}, combining_class);
    marks = end;
  }
  return result;
}

}  // namespace

std::string BertNormalizer::operator()(std::string_view text) const {
  if (!clean_text && !handle_chinese_chars && !strip_accents && !lowercase) return std::string(text);
  Codes codes;
  while (!text.empty()) {
    const int32_t code = take_character(text).code;
    if (clean_text && (code == 0xFFFD || is_control(code))) continue;
    if (handle_chinese_chars && is_chinese(code)) {
      codes.insert(codes.end(), {' ', code, ' '});
    } else {
      codes.push_back(clean_text && is_space(code) ? ' ' : code);
    }
  }
  if (strip_accents) {
    codes = decomposed(codes);
    std::erase_if(codes, is_accent);
  }
  std::string result;
  for (const int32_t code : codes) {
    result += to_utf8(lowercase ? utf8proc_tolower(code) : code);
    if (lowercase && code == U'İ') result += "\u0307";  // The one letter whose lower case is two characters.
  }
  return result;
}

}  // namespace engine::internal::tokenizer
