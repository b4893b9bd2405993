// Checkpoint files, and the folders that number them in the order of saving.
#pragma once

#include <string>

#include "engine/checkpoint/format.h"

namespace engine::internal {

// Atomic and durable. Then deletes all but the last `max_to_keep`, unless that is 0. Gives the new file's path.
std::string add_checkpoint(const std::string& folder, const Checkpoint& checkpoint, int max_to_keep);

// `path` itself, or for a folder its latest checkpoint. Fails if there is none.
std::string checkpoint_file(const std::string& path);

// Reads that file. Errors name it.
Checkpoint read_checkpoint_file(const std::string& path);

// Whether `path` is a file that begins as a checkpoint does, or a folder that holds one.
bool is_engine_checkpoint(const std::string& path);

}  // namespace engine::internal
