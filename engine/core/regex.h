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

  // Fails with the place and the cause if the pattern is malformed.
  explicit Regex(std::string_view pattern);

  bool is_found_in(std::string_view text) const;

  // Visits the matches that do not overlap, from left to right. The text's encoding is checked once, not per match.
  void for_each_match(std::string_view text, const std::function<void(Groups)>& visit) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace engine::internal
