// Matching and replacing as RE2 does, which TensorFlow's graphs were written for.
#pragma once

#include <string>
#include <string_view>

#include "engine/core/regex.h"

namespace engine::internal {

// Both fail on what RE2 refuses, such as backreferences and lookaround. Threads may share them.
class FullMatcher {
 public:
  explicit FullMatcher(std::string_view pattern);
  bool operator()(const std::string& text) const;

 private:
  Regex regex_;
};

class Replacer {
 public:
  // In `rewrite`, \0 to \9 stand for the groups and \\ for a backslash.
  Replacer(std::string_view pattern, std::string_view rewrite, bool everywhere);
  std::string operator()(const std::string& text) const;

 private:
  Regex regex_;
  std::string rewrite_;
  bool everywhere_;
};

}  // namespace engine::internal
