// Files that belong together, such as a model and its external data, or an index and its shards.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace engine::internal {

struct FileContents {
  std::string path;
  std::vector<std::string_view> pieces;
};

// As write_bytes, but no file is replaced until all are whole. The one that names the others should come last.
void write_files(std::span<const FileContents> files);

// The path of the file that `owner` calls `name`. Fails unless it lies in or below the owner's folder. A symbolic link
// may also lead to the folder that the owner itself is a link into, as in Hugging Face's cache.
std::string companion_file(const std::string& owner, const std::string& name);

}  // namespace engine::internal
