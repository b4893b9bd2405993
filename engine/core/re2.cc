// RE2's patterns respelled for Regex, and its rules for replacing.
#include "engine/core/re2.h"

#include <algorithm>

#include "engine/core/fail.h"
#include "engine/core/names.h"
#include "engine/core/unicode.h"

namespace engine::internal {
namespace {

constexpr std::string_view kDigits = "0123456789";

bool is_among(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }
bool is_word(char c) { return is_among(c, kDigits) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z'); }

// Changes what PCRE2 would read otherwise, and refuses what only it knows. It finds the other mistakes itself.
class Respeller {
 public:
  explicit Respeller(std::string_view pattern) : pattern_(pattern), rest_(pattern) {}

  std::string run() && {
    while (!rest_.empty()) {
      const char c = take(1)[0];
      if (c == '\\') {
        escape(/*in_set=*/false);
      } else if (c == '[') {
        set();
      } else if (c == '{' && count_length() == 0) {
        out_ += "\\{";  // As in {,3}.
      } else {
        out_ += c;
        if (c == '{') out_ += take(count_length());
        if (c == '(') check_group();
        if (is_among(c, "*+?{") && rest_.starts_with('+')) refuse("a repeat of a repeat");
      }
    }
    return std::move(out_);
  }

 private:
  [[noreturn]] void refuse(std::string_view what) const {
    fail("'{}' is not a regular expression of RE2: it has {}", printable(pattern_), printable(what));
  }

  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view take_until(std::string_view end) {
    const std::string_view taken = take(rest_.find(end));
    take(end.size());
    return taken;
  }

  // The length of `3}`, `3,}` or `3,5}` if one comes next, or else 0.
  size_t count_length() const {
    size_t end = rest_.find_first_not_of(kDigits);
    if (end > 0 && end < rest_.size() && rest_[end] == ',') end = rest_.find_first_not_of(kDigits, end + 1);
    return end > 0 && end < rest_.size() && rest_[end] == '}' ? end + 1 : 0;
  }

  void check_group() const {
    if (rest_.starts_with('*')) refuse("a repeat of nothing");
    if (!rest_.starts_with('?')) return;
    if (rest_.starts_with("?P<") || (rest_.starts_with("?<") && !rest_.starts_with("?<=") && !rest_.starts_with("?<!")))
      return;
    const size_t end = rest_.find_first_not_of("imsU-", 1);
    if (end < rest_.size() && !is_among(rest_[end], ":)")) {
      refuse(text("({}, and RE2 has no lookaround or other special groups", rest_.substr(0, end + 1)));
    }
  }

  // Whether it stands for several characters.
  bool escape(bool in_set) {
    if (rest_.empty()) refuse("a backslash at its end");
    const char c = take(1)[0];
    const bool is_octal = c == '0' || (is_among(c, "1234567") && !rest_.empty() && is_among(rest_[0], "01234567"));
    if (c == 's' || c == 'S') {  // PCRE2 counts the vertical tab as a space.
      const char* members = c == 's' ? R"(\t\n\f\r )" : R"(\S\x0b)";
      out_ += in_set ? members : text("[{}]", members);
    } else if (c == 'v') {
      out_ += R"(\x0b)";
    } else if (c == 'p' || c == 'P') {
      property(c == 'P');
    } else if (c == 'Q' && !in_set) {
      out_ += text("\\Q{}\\E", take_until("\\E"));
    } else if (is_octal) {
      out_ += text("\\o{{{}{}}}", c, take(std::min<size_t>(rest_.find_first_not_of("01234567"), 2)));
    } else if (c == 'x' && rest_.starts_with('{')) {
      out_ += text("\\x{}}}", take_until("}"));
    } else if (!is_word(c) || is_among(c, "adDfnrtwWx") || (!in_set && is_among(c, "AbBz"))) {
      out_ += {'\\', c};
    } else {
      refuse(text("the {} \\{}", is_among(c, kDigits) ? "backreference" : "unknown escape", c));
    }
    return is_among(c, "dDpPsSwW");
  }

  // To PCRE2 the bare name of a script takes in the characters that it shares with others.
  void property(bool is_negated) {
    std::string_view name = take(1);
    if (name == "{") name = take_until("}");
    if (name.starts_with('^')) {
      name.remove_prefix(1);
      is_negated = !is_negated;
    }
    const bool is_script = (name.size() > 2 && name != "Any") || name == "Yi";
    out_ += text("\\{}{{{}{}}}", is_negated ? 'P' : 'p', is_script ? "sc=" : "", name);
  }

  void set() {
    out_ += '[';
    if (rest_.starts_with('^')) out_ += take(1);
    bool follows_class = false;
    for (bool is_first = true; !rest_.empty() && (is_first || rest_[0] != ']'); is_first = false) {
      if (rest_.starts_with("[:") && rest_.find(":]", 2) != std::string_view::npos) {
        out_ += text("{}:]", take_until(":]"));
        follows_class = true;
      } else if (const char c = take(1)[0]; c == '\\') {
        follows_class = escape(/*in_set=*/true);
      } else {
        if (is_among(c, "[]:.=") || (c == '-' && follows_class)) out_ += '\\';
        out_ += c;
        follows_class = false;
      }
    }
    out_ += take(1);
  }

  std::string_view pattern_, rest_;
  std::string out_;
};

Regex compile_whole(std::string_view pattern) {
  const std::string respelled = Respeller(pattern).run();
  const Regex alone(respelled);  // `a)(b` must fail, and would not between the parentheses.
  return Regex(text("\\A(?:{})\\z", respelled), Regex::Mode::bounded);
}

}  // namespace

FullMatcher::FullMatcher(std::string_view pattern) : regex_(compile_whole(pattern)) {}

bool FullMatcher::operator()(const std::string& text) const {
  bool matches = false;
  regex_.scan(text, [&](Regex::Groups groups) {
    matches = groups[0].size() == text.size();
    return std::string::npos;
  });
  return matches;
}

Replacer::Replacer(std::string_view pattern, std::string_view rewrite, bool everywhere)
    : regex_(Respeller(pattern).run(), Regex::Mode::bounded), rewrite_(rewrite), everywhere_(everywhere) {
  for (size_t i = rewrite_.find('\\'); i != std::string::npos; i = rewrite_.find('\\', i + 2)) {
    const char next = rewrite_[i + 1];
    require(next == '\\' || kDigits.find(next) <= std::min<size_t>(regex_.group_count(), 9),
            "in the rewrite '{}', a backslash must come before another or before a group's number, up to {}",
            printable(rewrite), regex_.group_count());
  }
}

std::string Replacer::operator()(const std::string& text) const {
  std::string result;
  size_t copied = 0, last_end = std::string::npos;
  regex_.scan(text, [&](Regex::Groups groups) {
    const size_t begin = groups[0].data() - text.data();
    // An empty match does not count where the last one ended, and the search goes on after the next character.
    if (groups[0].empty() && begin == last_end) {
      std::string_view rest = std::string_view(text).substr(begin);
      return rest.empty() ? std::string::npos : begin + take_character(rest).bytes.size();
    }
    result.append(text, copied, begin - copied);
    for (size_t i = 0; i < rewrite_.size(); ++i) {
      if (rewrite_[i] == '\\' && rewrite_[++i] != '\\') {
        result += groups[rewrite_[i] - '0'];
      } else {
        result += rewrite_[i];
      }
    }
    copied = last_end = begin + groups[0].size();
    return everywhere_ ? copied : std::string::npos;
  });
  return result.append(text, copied);
}

}  // namespace engine::internal
