// The one kind of regular expression that the engine knows: a set of ASCII characters, as Keras strips punctuation
// with.
#pragma once

#include <bitset>
#include <string_view>

namespace engine::internal {

// The bytes that a pattern such as `[a-z\.,]` matches. Any other pattern fails as unimplemented.
std::bitset<256> parse_character_class(std::string_view pattern);

}  // namespace engine::internal
