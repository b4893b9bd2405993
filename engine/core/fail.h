// Throwing an Error with a formatted cause. Whoever runs a shape rule or a kernel adds the node to it.
#pragma once

#include <fmt/base.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/dtype.h"
#include "engine/error.h"
#include "engine/shape.h"

namespace engine::internal {

std::string vformat_text(fmt::string_view pattern, fmt::format_args args);
[[noreturn]] void vfail(ErrorCode code, fmt::string_view pattern, fmt::format_args args);

// fmt::format without the compile time of <fmt/format.h>.
template <class... Args>
std::string text(fmt::format_string<const Args&...> pattern, const Args&... args) {
  return vformat_text(pattern.str, fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<const Args&...> pattern, const Args&... args) {
  vfail(code, pattern.str, fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> pattern, const Args&... args) {
  vfail(ErrorCode::invalid_argument, pattern.str, fmt::make_format_args(args...));
}

// The arguments are evaluated even when the condition holds: keep them cheap.
template <class... Args>
void require(bool condition, fmt::format_string<const Args&...> pattern, const Args&... args) {
  if (!condition) [[unlikely]]
    vfail(ErrorCode::invalid_argument, pattern.str, fmt::make_format_args(args...));
}

// Such as "[2,-1]".
std::string list_text(std::span<const int64_t> numbers);

}  // namespace engine::internal

template <class T>
  requires std::same_as<T, engine::DType> || std::same_as<T, engine::Shape>
struct fmt::formatter<T> : fmt::formatter<fmt::string_view> {
  auto format(const T& value, format_context& context) const {
    return fmt::format_to(context.out(), "{}", engine::to_string(value));
  }
};
