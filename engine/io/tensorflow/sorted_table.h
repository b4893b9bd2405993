// The LevelDB table that a checkpoint's index is.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace engine::internal {

// The last bytes of a table.
inline constexpr std::string_view kTableMagic = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";

// Every key and value, after checking the checksums.
std::map<std::string, std::string, std::less<>> read_sorted_table(std::string_view bytes);

// These remove what they read from the front of `bytes`, and fail if there is too little.
uint64_t take_varint(std::string_view& bytes);
std::string_view take_bytes(std::string_view& bytes, uint64_t count);

}  // namespace engine::internal
