// Each file reader as a function of arbitrary bytes, for the fuzzer and for the replay of what it found.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace engine::test {

// An input for a format of several files holds them in turn, with this between them.
inline constexpr std::string_view kNextFile = "\n--next file--\n";

// Reads the bytes and uses what they hold. An Error is the right answer to bad ones; anything else is a fault.
using Reader = void (*)(std::string_view bytes);

// The first call lowers the limits of docs/models.md, so it must come before any other use of the library.
const std::map<std::string, Reader>& readers();

}  // namespace engine::test
