// Inputs that once met a fault are in failures/READER.
#include <catch2/catch_test_macros.hpp>
#include <filesystem>

#include "engine/core/files.h"
#include "test/fuzz/readers.h"

namespace engine::test {
namespace {

TEST_CASE("Each input that once broke a reader gives a result or an Error") {
  const std::map<std::string, Reader>& by_name = readers();
  int inputs = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator("test/fuzz/failures")) {
    if (file.is_directory()) continue;
    INFO(file.path());
    const Reader read = by_name.at(file.path().parent_path().filename());
    CHECK_NOTHROW(read(internal::read_bytes(file.path())));
    ++inputs;
  }
  CHECK(inputs > 0);
}

}  // namespace
}  // namespace engine::test
