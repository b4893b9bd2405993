// Classes of characters, from utf8proc's tables.
#include "engine/data/tokenizer/characters.h"

#include <utf8proc.h>

#include <algorithm>
#include <span>

#include "engine/core/unicode.h"

namespace engine::internal::tokenizer {
namespace {

struct Range {
  int32_t first, last;
};

// The gap before U+2B920 is not one of Unicode's, but the `tokenizers` package has it.
constexpr Range kChinese[] = {{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},  {0x20000, 0x2A6DF},
                              {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F}};

constexpr Range kTooRecent[] = {{0x110000, 0x110000}};

bool is_in(std::span<const Range> ranges, int32_t code) {
  const auto range = std::ranges::lower_bound(ranges, code, {}, &Range::last);
  return range != ranges.end() && range->first <= code;
}

utf8proc_category_t bert_category(int32_t code) {
  return is_too_recent(code) ? UTF8PROC_CATEGORY_CN : utf8proc_category(code);
}

}  // namespace

bool is_space(int32_t code) { return (code >= '\t' && code <= '\r') || code == 0x85 || is_separator(code); }

bool is_number(int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= UTF8PROC_CATEGORY_ND && category <= UTF8PROC_CATEGORY_NO;
}

bool is_control(int32_t code) {
  if (code == '\t' || code == '\n' || code == '\r') return false;
  const utf8proc_category_t category = bert_category(code);
  return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF || category == UTF8PROC_CATEGORY_CO;
}

bool is_punctuation(int32_t code) {
  const utf8proc_category_t category = bert_category(code);
  return category >= UTF8PROC_CATEGORY_PC && category <= (code < 0x80 ? UTF8PROC_CATEGORY_SO : UTF8PROC_CATEGORY_PO);
}

bool is_accent(int32_t code) { return bert_category(code) == UTF8PROC_CATEGORY_MN; }

bool is_chinese(int32_t code) { return is_in(kChinese, code); }

bool is_too_recent(int32_t code) { return code >= kTooRecent[0].first && is_in(kTooRecent, code); }

}  // namespace engine::internal::tokenizer
