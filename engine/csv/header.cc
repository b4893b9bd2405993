// The names of a CSV file's columns, and looking a column up by name.
#include "engine/csv/header.h"

#include <utility>

#include "engine/core/fail.h"
#include "engine/core/names.h"
#include "engine/csv/messages.h"

namespace engine::internal::csv {

Header::Header(std::string path, int64_t line, std::vector<std::string> names)
    : path_(std::move(path)), line_(line), names_(std::move(names)) {
  for (size_t i = 0; i < names_.size(); ++i) {
    if (!names_[i].empty()) columns_[names_[i]].push_back(i);
  }
}

size_t Header::find(const std::string& name) const {
  const auto found = columns_.find(name);
  if (found == columns_.end()) {
    fail(ErrorCode::not_found, "{}, line {}: no column is named {}; the columns are {}", printable(path_), line_,
         in_quotes(name), list_names());
  }
  const std::vector<size_t>& columns = found->second;
  if (columns.size() > 1) {
    fail("{}: column {} has the same name; rename one of them", location(line_, columns[1]), columns[0] + 1);
  }
  return columns[0];
}

std::string Header::location(int64_t line, size_t column) const {
  return csv::location(path_, line, column, column < names_.size() ? names_[column] : "");
}

std::string Header::list_names() const {
  constexpr size_t kMostListed = 50;
  std::string list;
  size_t count = 0;
  for (const std::string& name : names_) {
    if (!name.empty() && ++count <= kMostListed) list += (count > 1 ? ", " : "") + in_quotes(name);
  }
  return count > kMostListed ? text("{} and {} more", list, count - kMostListed) : list;
}

}  // namespace engine::internal::csv
