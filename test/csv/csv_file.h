// Reading CSV text through a temporary file.
#pragma once

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "engine/csv.h"
#include "engine/error.h"

namespace engine::test {

using Catch::Matchers::ContainsSubstring;
using Names = std::vector<std::string>;
using Numbers = std::vector<double>;

// Replaces the test's data.csv, and gives its path.
inline std::string write_csv(const std::string& text) {
  const char* const folder = std::getenv("TEST_TMPDIR");
  std::string path = (folder ? std::filesystem::path(folder) : std::filesystem::temp_directory_path()) / "data.csv";
  std::ofstream(path, std::ios::binary) << text;
  return path;
}

inline data::CsvTable table_of(const std::string& text, const data::CsvOptions& options = {}) {
  return data::read_csv(write_csv(text), options);
}

// Every column, row by row.
inline Numbers numbers_of(const std::string& text, const data::CsvOptions& options = {}) {
  const data::CsvTable table = table_of(text, options);
  return table.columns(table.names()).to_vector<double>();
}

inline std::string repeated(const std::string& text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

}  // namespace engine::test
