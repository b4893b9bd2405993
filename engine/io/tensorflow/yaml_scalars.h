// Numbers and bytes from YAML's scalars, whatever the locale, with errors that give the line and column.
#pragma once

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <optional>

#include "engine/core/fail.h"
#include "engine/core/unicode.h"

namespace engine::internal::yaml {

[[noreturn]] inline void fail_at(const YAML::Mark& mark, std::string_view cause) {
  fail("cannot read this as YAML: line {}, column {}: {}", mark.line + 1, mark.column + 1, cause);
}

inline const std::string& scalar(const YAML::Node& node) {
  if (!node.IsScalar()) fail_at(node.Mark(), node.IsNull() ? "a value is missing" : "expected a single value");
  return node.Scalar();
}

template <class T>
std::optional<T> parse(std::string_view word) {
  if constexpr (std::same_as<T, bool>) {
    const std::string lower = ascii_lower_case(word);
    return lower == "true" || lower == "false" ? std::optional(lower == "true") : std::nullopt;
  } else {
    if (word.starts_with('+')) word.remove_prefix(1);
    const std::string_view magnitude = word.substr(word.starts_with('-') ? 1 : 0);
    if constexpr (std::floating_point<T>) {
      if (const std::string lower = ascii_lower_case(magnitude); lower == ".inf" || lower == ".nan") {
        const T special = lower == ".inf" ? std::numeric_limits<T>::infinity() : std::numeric_limits<T>::quiet_NaN();
        return word.starts_with('-') ? -special : special;
      }
    }
    if (magnitude.find_first_of("0123456789.") != 0) return std::nullopt;  // "inf" and "nan" are words.
    T value{};
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    return error == std::errc() && end == word.data() + word.size() ? std::optional(value) : std::nullopt;
  }
}

template <class T>
T number(const YAML::Node& node) {
  const std::optional<T> value = parse<T>(scalar(node));
  if (!value) fail_at(node.Mark(), text("'{}' is not a value of the type {}", node.Scalar(), dtype_of<T>));
  return *value;
}

inline std::string bytes_of(const YAML::Node& node) {
  if (node.Tag() != "tag:yaml.org,2002:binary" && node.Tag() != "!binary") return scalar(node);
  const std::vector<unsigned char> bytes = YAML::DecodeBase64(scalar(node));
  const auto digits = std::ranges::count_if(node.Scalar(), [](char c) { return c > ' ' && c != '='; });
  if (std::ssize(bytes) != digits * 3 / 4) fail_at(node.Mark(), "the base64 text is damaged");
  return {bytes.begin(), bytes.end()};
}

}  // namespace engine::internal::yaml
