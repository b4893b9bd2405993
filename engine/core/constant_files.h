// Mapped files whose memory nobody writes, so that their pages can be dropped and read again.
#pragma once

#include <cstddef>
#include <string>

#include "engine/core/files.h"

namespace engine::internal {

MappedFile map_constant_file(const std::string& path);

// For bytes that will seldom be read again. If they lie in such a file, they stop counting as the process's memory.
void release_constant_pages(const void* start, size_t size);

}  // namespace engine::internal
