// The names of a CSV file's columns, and looking a column up by name.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

namespace engine::internal::csv {

class Header {
 public:
  // `names` has an entry, perhaps empty, for each column of the file.
  Header(std::string path, int64_t line, std::vector<std::string> names);

  const std::vector<std::string>& names() const { return names_; }
  int64_t line() const { return line_; }

  // The column of that name. Fails when there is none, or more than one.
  size_t find(const std::string& name) const;
  // The file, line and column of a cell, to begin a message.
  std::string location(int64_t line, size_t column) const;

 private:
  std::string list_names() const;

  std::string path_;
  int64_t line_ = 0;
  std::vector<std::string> names_;
  std::unordered_map<std::string, std::vector<size_t>> columns_;
};

}  // namespace engine::internal::csv
