// The rows of a CSV file as a dataset.
#include <sys/stat.h>

#include <charconv>
#include <cmath>

#include "engine/codecs/csv/reader.h"
#include "engine/core/convert.h"
#include "engine/core/types.h"
#include "engine/data/stage.h"

namespace engine {
namespace internal::pipeline {
namespace {

using data::CsvField;

// Empty if `T` has no such number. Floats round, but do not overflow.
template <class T>
std::optional<T> cell_value(std::string_view text, double number) {
  if constexpr (std::same_as<T, int64_t> || std::same_as<T, uint64_t>) {
    // A double has too few digits for a long identifier.
    T exact = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), exact);
    if (error == std::errc() && end == text.data() + text.size()) return exact;
    if (std::abs(number) >= 0x1p53) return std::nullopt;
  }
  const T value = convert<T>(number);
  const bool fits = std::integral<T> ? convert<double>(value) == number : std::isfinite(convert<double>(value));
  return fits ? std::optional(value) : std::nullopt;
}

class CsvCursor final : public Cursor {
 public:
  CsvCursor(const std::string& path, const std::vector<CsvField>& fields, const data::CsvOptions& options, Start& start)
      : path_(path), fields_(fields), reader_(path, options) {
    for (const CsvField& field : fields) {
      for (const std::string& name : field.columns) columns_.push_back(reader_.header().find(name));
    }
    // There is no seeking, since earlier cells decide how an ambiguous number is read.
    for (const int64_t rows = start.take(); rows_ < rows;) require_fit(discard());
  }

  void save(Position& position) const override { position.push_back(rows_); }

 private:
  bool read(Item& item) override {
    if (!reader_.next()) return false;
    item.origins.assign(1, {path_, "line", reader_.row()[0].line});
    item.tensors.clear();
    const size_t* column = columns_.data();
    for (const CsvField& field : fields_) {
      const int64_t count = std::ssize(field.columns);
      Tensor tensor = Tensor::uninitialized(field.dtype, count == 1 ? Shape() : Shape{count});
      for (int64_t i = 0; i < count; ++i) read_cell(*column++, tensor, i);
      item.tensors.push_back(std::move(tensor));
    }
    ++rows_;
    return true;
  }

  void read_cell(size_t column, Tensor& tensor, int64_t place) {
    const csv::Cell& cell = reader_.row()[column];
    if (tensor.dtype() == DType::string) {
      tensor.values<std::string>()[place] = unescaped(cell);
      return;
    }
    const double number = reader_.number(column);
    dispatch_plain(tensor.dtype(), [&]<class T>(T) {
      const std::optional<T> value = cell_value<T>(cell.text, number);
      if (!value) refuse_cell(column, tensor.dtype());
      tensor.values<T>()[place] = *value;
    });
  }

  [[noreturn]] void refuse_cell(size_t column, DType dtype) const {
    const csv::Cell& cell = reader_.row()[column];
    fail("{}: {} does not fit the type {}", reader_.header().location(cell.line, column), csv::in_quotes(cell.text),
         dtype);
  }

  const std::string& path_;
  const std::vector<CsvField>& fields_;
  csv::Reader reader_;
  std::vector<size_t> columns_;  // Of all the fields, in turn.
  int64_t rows_ = 0;
};

// Features and labels may be columns of one file.
uint64_t hash_of_source(const std::string& path, const std::vector<CsvField>& fields) {
  uint64_t hash = hash_of(path);
  for (const CsvField& field : fields) {
    for (const std::string& column : field.columns) hash = hash_of(column, {hash});
  }
  return hash;
}

struct CsvRows final : Stage {
  CsvRows(std::string from, uint64_t size, bool pipe, std::vector<CsvField> wanted, data::CsvOptions chosen)
      : Stage(hash_of("csv", {size}), kUnknown, Lineage::of_source(hash_of_source(from, wanted))),
        path(std::move(from)),
        is_pipe(pipe),
        fields(std::move(wanted)),
        options(std::move(chosen)) {}

  CursorPointer open(uint64_t, Start& start) const override {
    require(!is_pipe || !start.resumes(),
            "{}: a pipe cannot be read again, as a restore or a forked child needs; save its data to a file", path);
    return std::make_unique<CsvCursor>(path, fields, options, start);
  }

  const std::string path;
  const bool is_pipe;
  const std::vector<CsvField> fields;
  const data::CsvOptions options;
};

}  // namespace
}  // namespace internal::pipeline

data::Dataset data::from_csv(const std::string& path, const std::vector<CsvField>& fields, const CsvOptions& options) {
  using namespace internal;
  require(!fields.empty(), "{}: from_csv needs at least one field", path);
  require(options.columns.empty(), "{}: from_csv takes its columns from the fields, not from the option columns", path);
  for (const CsvField& field : fields) {
    require(!field.columns.empty(), "{}: a field needs at least one column", path);
    require(kPlain.contains(field.dtype) || field.dtype == DType::string, "{}: a field cannot have the type {}", path,
            field.dtype);
  }
  // A pipe can be read only once, so it is left to the first iterator. Any other fault shows now.
  struct stat status = {};
  const bool is_pipe = stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
  Dataset rows = pipeline::Stage::make<pipeline::CsvRows>(path, status.st_size, is_pipe, fields, options);
  if (!is_pipe) rows.iterator();
  return rows;
}

}  // namespace engine
