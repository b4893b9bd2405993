// read_csv and CsvTable: a whole file's columns in memory.
#include <algorithm>
#include <optional>
#include <utility>

#include "engine/core/fail.h"
#include "engine/csv.h"
#include "engine/csv/row_reader.h"
#include "engine/csv/total_row.h"

namespace engine::data {
namespace {

using internal::fail;
using namespace internal::csv;

struct Column {
  std::vector<double> values;
  // The first cell that was not a number. It becomes an error only when the column is asked for.
  std::optional<Error> fault;
  int64_t fault_line = 0;
};

void append_row(RowReader& reader, std::vector<std::optional<Column>>& columns) {
  for (size_t i = 0; i < columns.size(); ++i) {
    if (!columns[i] || columns[i]->fault) continue;
    try {
      columns[i]->values.push_back(reader.number(i));
    } catch (const Error& error) {
      columns[i] = Column{.fault = error, .fault_line = reader.line()};
    }
  }
}

}  // namespace

struct CsvTable::Contents {
  Header header;
  std::vector<std::string> names;
  std::vector<std::optional<Column>> columns;  // One for each column of the file, empty unless it was kept.
  int64_t num_rows = 0;

  const Column& find(const std::string& name) const {
    const size_t index = header.find(name);
    if (!columns[index]) {
      fail(ErrorCode::not_found, "{}: the option columns leaves this column out",
           header.location(header.line(), index));
    }
    return *columns[index];
  }
};

CsvTable::CsvTable(std::shared_ptr<const Contents> contents) : contents_(std::move(contents)) {}

const std::vector<std::string>& CsvTable::names() const& { return contents_->names; }

int64_t CsvTable::num_rows() const { return contents_->num_rows; }

Tensor CsvTable::column(const std::string& name) const { return columns({name}).reshaped({num_rows()}); }

Tensor CsvTable::columns(const std::vector<std::string>& names) const {
  std::vector<const Column*> chosen;
  const Column* first_faulty = nullptr;
  for (const std::string& name : names) {
    const Column* column = chosen.emplace_back(&contents_->find(name));
    if (column->fault && (!first_faulty || column->fault_line < first_faulty->fault_line)) first_faulty = column;
  }
  if (first_faulty) throw Error(*first_faulty->fault);

  Tensor result = Tensor::uninitialized(float64, {num_rows(), std::ssize(chosen)});
  double* out = result.values<double>().data();
  for (int64_t row = 0; row < num_rows(); ++row) {
    for (const Column* column : chosen) *out++ = column->values[row];
  }
  return result;
}

std::string CsvTable::location(const std::string& name) const {
  const Header& header = contents_->header;
  return header.location(header.line(), header.find(name));
}

CsvTable read_csv(const std::string& path, const CsvOptions& options) {
  RowReader reader(path, options);
  const Header& header = reader.header();
  CsvTable::Contents contents{.header = header, .names = options.columns};
  contents.columns.resize(header.names().size());
  for (const std::string& name : options.columns) contents.columns[header.find(name)].emplace();
  for (size_t i = 0; options.columns.empty() && i < header.names().size(); ++i) {
    if (header.names()[i].empty()) continue;
    contents.names.push_back(header.names()[i]);
    contents.columns[i].emplace();
  }

  std::string total_location;  // Of the last row's label, if that reads like "Total".
  for (; reader.next(); ++contents.num_rows) {
    append_row(reader, contents.columns);
    const auto label = std::ranges::find_if(reader.cells(), [](const Cell& cell) { return !cell.text.empty(); });
    total_location = is_total_label(label->text) ? header.location(label->line, label - reader.cells().begin()) : "";
  }
  if (contents.num_rows == 0) fail("{}: the table has no rows of data", header.location(header.line(), 0));
  const auto has_total = [](const std::optional<Column>& column) { return column && ends_in_total(column->values); };
  if (!total_location.empty() && std::ranges::any_of(contents.columns, has_total)) {
    refuse_total_row(total_location);
  }
  return CsvTable(std::make_shared<const CsvTable::Contents>(std::move(contents)));
}

}  // namespace engine::data
