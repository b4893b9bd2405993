// Checkpoint files, and the folders that number them in the order of saving.
#pragma once

#include <deque>
#include <filesystem>
#include <map>
#include <mutex>
#include <string>

#include "engine/io/checkpoint/format.h"

namespace engine::internal {

// The checkpoints that one Saver has written, which are all that it may delete.
class SavedFiles {
 public:
  // Atomic and durable. Then deletes all but its last `max_to_keep` in `folder`, unless that is 0. Gives the new path.
  std::string add(const std::string& folder, const Checkpoint& checkpoint, int max_to_keep);

 private:
  // A name is not enough: the file may have been removed, and its number taken by another's.
  struct File {
    std::filesystem::path path;
    std::filesystem::file_time_type written;
    std::string header;  // Its checksum covers the whole file.

    static File at(const std::filesystem::path& path);
    bool operator==(const File&) const = default;
  };

  void keep_last(const std::filesystem::path& added, int count);

  std::mutex mutex_;
  std::map<std::filesystem::path, std::deque<File>> by_folder_;  // Oldest first.
};

// `path` itself, or for a folder its latest checkpoint. Fails if there is none.
std::string checkpoint_file(const std::string& path);

// Reads that file. Errors name it.
Checkpoint read_checkpoint_file(const std::string& path);

// Whether `path` is a file that begins as a checkpoint does, or a folder that holds one.
bool is_engine_checkpoint(const std::string& path);

}  // namespace engine::internal
