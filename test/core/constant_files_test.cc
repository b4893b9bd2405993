// Releasing pages loses nothing, wherever they lie.
#include "engine/core/constant_files.h"

#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <filesystem>
#include <fstream>

namespace engine::internal {
namespace {

TEST_CASE("Only the pages of a constant file are released, and they can be read again") {
  const std::string bytes(1 << 20, 'x'), heap = bytes + 'y';
  const auto path = std::filesystem::temp_directory_path() / ("constant_file_" + std::to_string(getpid()));
  std::ofstream(path) << bytes;
  const MappedFile constant = map_constant_file(path), written = map_file(path);
  std::filesystem::remove(path);
  // A write shows whether its page was dropped.
  for (const MappedFile* file : {&constant, &written}) const_cast<char&>(file->bytes[9999]) = 'z';
  for (const char* start : {constant.bytes.data(), written.bytes.data(), heap.data()})
    release_constant_pages(start + 1, bytes.size() - 1);
  CHECK((constant.bytes == bytes));
  CHECK(written.bytes[9999] == 'z');
  CHECK((heap == bytes + 'y'));
}

}  // namespace
}  // namespace engine::internal
