// Regular expressions, by way of PCRE2.
#include "engine/core/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <string>
#include <utility>
#include <vector>

#include "engine/core/fail.h"
#include "engine/core/names.h"

namespace engine::internal {
namespace {

using MatchData = std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)>;

PCRE2_SPTR bytes_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::string message_of(int error) {
  PCRE2_UCHAR message[256] = {};
  pcre2_get_error_message(error, message, sizeof message);
  return reinterpret_cast<const char*>(message);
}

struct Budget {
  int64_t steps;
  size_t position = 0;
};

// Called before each item of a pattern. A repeat is one item however far it runs, so the distance counts too.
int spend(pcre2_callout_block* block, void* data) {
  Budget& budget = *static_cast<Budget*>(data);
  const size_t here = block->current_position, before = std::exchange(budget.position, here);
  budget.steps -= 1 + static_cast<int64_t>(here > before ? here - before : 0) / 8;
  return budget.steps < 0 ? PCRE2_ERROR_MATCHLIMIT : 0;
}

void read_groups(std::string_view text, const MatchData& match, std::vector<std::string_view>& groups) {
  const size_t* bounds = pcre2_get_ovector_pointer(match.get());
  groups.resize(pcre2_get_ovector_count(match.get()));
  for (size_t i = 0; i < groups.size(); ++i) {
    const size_t begin = bounds[2 * i], end = bounds[2 * i + 1];
    groups[i] = begin == PCRE2_UNSET ? std::string_view() : text.substr(begin, end - begin);
  }
}

}  // namespace

struct Regex::Compiled {
  std::string pattern;
  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code;

  MatchData new_match() const {
    MatchData match(pcre2_match_data_create_from_pattern(code.get(), nullptr), pcre2_match_data_free);
    if (!match) throw std::bad_alloc();
    return match;
  }

  bool search(std::string_view text, size_t start, uint32_t options, const MatchData& match,
              pcre2_match_context* context = nullptr) const {
    const int result = pcre2_match(code.get(), bytes_of(text), text.size(), start, options, match.get(), context);
    // Compiled code has 32 KiB of stack, which a repeated group exhausts on a long text. The interpreter uses the heap.
    if (result == PCRE2_ERROR_JIT_STACKLIMIT) return search(text, start, options | PCRE2_NO_JIT, match, context);
    if (result == PCRE2_ERROR_MATCHLIMIT) {
      fail(ErrorCode::resource_exhausted,
           "the regular expression '{}' cannot be matched: it backtracks past the match limit on a text of {} bytes",
           printable(pattern), text.size());
    }
    if (result < 0 && result != PCRE2_ERROR_NOMATCH) {
      fail("the regular expression '{}' cannot be matched: {}", printable(pattern), message_of(result));
    }
    return result >= 0;
  }
};

Regex::Regex(std::string_view pattern, Mode mode) {
  int error = 0;
  size_t offset = 0;
  // \C could end a match inside a character, which a search without the check of the encoding must never start from.
  constexpr uint32_t kOptions = PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C | PCRE2_DOLLAR_ENDONLY;
  constexpr uint32_t kBounded = PCRE2_AUTO_CALLOUT | PCRE2_MATCH_INVALID_UTF | PCRE2_ALT_CIRCUMFLEX;
  const uint32_t options = kOptions | (mode == Mode::bounded ? kBounded : 0);
  pcre2_code* code = pcre2_compile(bytes_of(pattern), pattern.size(), options, &error, &offset, nullptr);
  if (code == nullptr) {
    fail("'{}' is not a regular expression: {}, at offset {}", printable(pattern), message_of(error), offset);
  }
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);  // Where this fails, PCRE2 interprets the pattern.
  compiled_ = std::make_shared<const Compiled>(Compiled{std::string(pattern), {code, pcre2_code_free}});
}

bool Regex::is_found_in(std::string_view text) const { return compiled_->search(text, 0, 0, compiled_->new_match()); }

void Regex::for_each_match(std::string_view text, const std::function<void(Groups)>& visit) const {
  const MatchData match = compiled_->new_match();
  std::vector<std::string_view> groups;
  size_t start = 0;
  for (uint32_t options = 0; compiled_->search(text, start, options, match); options |= PCRE2_NO_UTF_CHECK) {
    read_groups(text, match, groups);
    visit(groups);
    if (pcre2_next_match(match.get(), &start, &options) == 0) return;
  }
}

size_t Regex::group_count() const { return pcre2_get_ovector_count(compiled_->new_match().get()) - 1; }

void Regex::scan(std::string_view text, const std::function<size_t(Groups)>& visit) const {
  const MatchData match = compiled_->new_match();
  const std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> context(
      pcre2_match_context_create(nullptr), pcre2_match_context_free);
  if (!context) throw std::bad_alloc();
  // What an automaton would need several times over, and a fraction of a second for ordinary backtracking.
  Budget budget = {30'000'000 + 4 * std::ssize(text) * std::ssize(compiled_->pattern)};
  pcre2_set_callout(context.get(), spend, &budget);
  std::vector<std::string_view> groups;
  for (size_t start = 0; start <= text.size() && compiled_->search(text, start, 0, match, context.get());) {
    read_groups(text, match, groups);
    start = visit(groups);
  }
}

}  // namespace engine::internal
