// read_csv and CsvTable: a whole file's columns in memory.
#include <optional>
#include <utility>

#include "engine/codecs/csv/reader.h"
#include "engine/core/fail.h"
#include "engine/csv.h"

namespace engine::data {
namespace {

using internal::fail;
using namespace internal::csv;

struct Column {
  std::vector<double> values;
  // The first cell that was not a number. It becomes an error only when the column is asked for.
  std::string fault;
  int64_t fault_line = 0;
};

}  // namespace

struct CsvTable::Contents {
  Header header;
  std::vector<std::string> names;
  std::vector<std::optional<Column>> columns;  // One for each column of the file, empty unless it was kept.
  int64_t num_rows = 0;

  const Column& find(const std::string& name) const {
    const size_t index = header.find(name);
    if (columns[index]) return *columns[index];
    fail(ErrorCode::not_found, "{}: the option columns leaves this column out", header.location(index));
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
    if (!column->fault.empty() && (!first_faulty || column->fault_line < first_faulty->fault_line))
      first_faulty = column;
  }
  if (first_faulty) fail("{}", first_faulty->fault);

  Tensor result = Tensor::uninitialized(float64, {num_rows(), std::ssize(chosen)});
  double* out = result.values<double>().data();
  for (int64_t row = 0; row < num_rows(); ++row) {
    for (const Column* column : chosen) *out++ = column->values[row];
  }
  return result;
}

std::string CsvTable::location(const std::string& name) const {
  return contents_->header.location(contents_->header.find(name));
}

CsvTable read_csv(const std::string& path, const CsvOptions& options) {
  Reader reader(path, options);
  const Header& header = reader.header();
  CsvTable::Contents contents{header, options.columns.empty() ? header.filled_names() : options.columns};
  for (const std::string& name : header.names()) {
    contents.columns.push_back(options.columns.empty() && !name.empty() ? std::optional(Column()) : std::nullopt);
  }
  for (const std::string& name : options.columns) contents.columns[header.find(name)].emplace();

  for (; reader.next(); ++contents.num_rows) {
    for (size_t i = 0; i < contents.columns.size(); ++i) {
      std::optional<Column>& column = contents.columns[i];
      if (!column) continue;
      // Even a faulty column is read on, since its numbers may show a row of totals for what it is.
      const std::optional<double> number = reader.try_number(i);
      if (!column->fault.empty()) continue;
      if (number) {
        column->values.push_back(*number);
      } else {
        column = Column{.fault = reader.complaint(i), .fault_line = reader.row()[0].line};
      }
    }
  }
  if (contents.num_rows == 0) fail("{}: the table has no rows of data", header.location(0));
  return CsvTable(std::make_shared<const CsvTable::Contents>(std::move(contents)));
}

}  // namespace engine::data
