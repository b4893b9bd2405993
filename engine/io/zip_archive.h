// Finding the members of a zip archive.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/io/input_file.h"

namespace engine::internal::pipeline {

struct ZipMember {
  std::string name;
  uint64_t flags = 0, method = 0, crc = 0, size = 0, stored_size = 0, header_offset = 0;
};

std::vector<ZipMember> list_zip(const FilePart& archive);
// Fails unless the member is stored or deflated, and lies within the archive.
FilePart locate(const FilePart& archive, const ZipMember& member);

}  // namespace engine::internal::pipeline
