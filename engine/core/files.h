// Whole files, with errors that name the path.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace engine::internal {

enum class FileKind { data, graph };

// Fails if a file of that size is too large to hold in memory.
void check_file_size(uint64_t bytes, FileKind kind);

std::string read_bytes(const std::string& path, FileKind kind = FileKind::data);

// A regular file, mapped for as long as `owner` lives. A write to the memory copies its page, and never reaches the
// file.
struct MappedFile {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};
MappedFile map_file(const std::string& path);

// Makes a folder and those above it, though another process may be doing the same. Gives 0 or the number of the error.
int make_folders(const std::string& path);

// Writes `pieces` one after another, making the folder if need be. An existing file is replaced only on success,
// and keeps its permissions. A symbolic link is followed.
void write_bytes(const std::string& path, std::span<const std::string_view> pieces);
inline void write_bytes(const std::string& path, std::initializer_list<std::string_view> pieces) {
  write_bytes(path, std::span(pieces.begin(), pieces.size()));
}

// Runs `work`, and puts `subject` and a colon before the message of any Error that it throws. Running out of
// memory becomes an Error too.
void about(std::string_view subject, const std::function<void()>& work);

}  // namespace engine::internal
