// Users' names and text in messages.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace engine::internal {

// Escapes control characters, C1 codes included, so that the text cannot drive a terminal.
std::string printable(std::string_view text, bool keep_newlines = false);

// Such as "; the nearest are 'a', 'b'", to follow a message about an unknown name. Empty without candidates.
std::string suggest_names(std::string_view wanted, std::span<const std::string_view> candidates);

}  // namespace engine::internal
