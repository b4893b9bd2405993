// Regular expressions over UTF-8 text, in Perl's syntax.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>

namespace engine::internal {

// Threads may share one. Matching fails on text that is not UTF-8, and on a pattern that backtracks without end.
// As in RE2, \d, \s and \w are ASCII and \p{...} is Unicode.
class Regex {
 public:
  // The whole match and then each group, as parts of the text. A group that took no part has null data.
  using Groups = std::span<const std::string_view>;

  // With `bounded`, the work on one text is limited as a whole, not for each place where a match may begin. Bytes that
  // are not UTF-8 then match nothing, and (?m)^ matches after a last line feed, both as in RE2.
  enum class Mode { plain, bounded };

  // Fails with the place and the cause if the pattern is malformed.
  explicit Regex(std::string_view pattern, Mode mode = Mode::plain);

  size_t group_count() const;

  bool is_found_in(std::string_view text) const;

  // Visits the matches that do not overlap, from left to right. The text's encoding is checked once, not per match.
  void for_each_match(std::string_view text, const std::function<void(Groups)>& visit) const;

  // Visits the first match, and then the first from the offset that `visit` gives, until that is past the end.
  void scan(std::string_view text, const std::function<size_t(Groups)>& visit) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace engine::internal
