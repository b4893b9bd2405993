// Parses the flags of linear_regression, and chooses and checks the columns of its CSV file.
#include "examples/regression_input.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <cstdlib>

using namespace engine;

namespace {

[[noreturn]] void reject(const std::string& cause) { throw Error(ErrorCode::invalid_argument, cause); }

Samples built_in_samples() {
  const std::vector x = {3.3,   4.4,   5.5,    6.71,  6.93,  4.168, 9.779, 6.182, 7.59,
                         2.167, 7.042, 10.791, 5.313, 7.997, 5.654, 9.27,  3.1};
  const std::vector y = {1.7,   2.76,  2.09,  3.19, 1.694, 1.573, 3.366, 2.596, 2.53,
                         1.221, 2.827, 3.465, 1.65, 2.904, 2.42,  2.94,  1.3};
  return {{"x"}, Tensor(x, {17, 1}), Tensor(y, {17, 1})};
}

void check_column(const data::CsvTable& table, const std::string& name) {
  const Tensor column = table.column(name);
  const auto [lowest, highest] = std::ranges::minmax(column.values<double>());
  if (lowest == highest) reject(table.location(name) + ": the column is constant, so it cannot be part of a fit");
  // Standardizing squares the differences between values.
  if (highest - lowest > 1e140 || highest - lowest < 1e-140) {
    reject(table.location(name) + ": the values are too large or too small to fit; give them in another unit");
  }
}

}  // namespace

Flags parse_flags(int argc, char** argv) {
  Flags flags;
  CLI::App app("Fits a linear model by gradient descent. Prints the coefficients as CSV, and logs for TensorBoard.");
  CLI::Option* data = app.add_option("--data", flags.data, "A CSV file with a header (default: 17 built-in points)")
                          ->type_name("FILE.csv");
  app.add_option("--target", flags.target, "The column to predict (default: the last)")
      ->type_name("COLUMN")
      ->needs(data);
  app.add_option("--features", flags.features, "The columns to predict it from (default: all the others)")
      ->type_name("A,B")
      ->delimiter(',')
      ->needs(data);
  app.add_option("--logdir", flags.logdir, "Each run logs to a new folder in here")
      ->type_name("DIR")
      ->capture_default_str();
  app.add_option("--epochs", flags.epochs, "The most epochs; training stops when it converges")
      ->check(CLI::Range(int64_t{1}, INT64_MAX).description(""))
      ->type_name("N")
      ->capture_default_str();
  app.add_option("--device", flags.device)->check(CLI::IsMember({"cpu", "gpu"}))->capture_default_str();
  app.add_option("--print", flags.print, "Which summaries also show on standard error")
      ->check(CLI::IsMember({"none", "normal", "verbose"}))
      ->capture_default_str();
  const auto csv_option = [&](const char* name, auto& value, const char* help) {
    return app.add_option(name, value, help)->group("For a file whose form is ambiguous")->needs(data);
  };
  csv_option("--delimiter", flags.csv.delimiter, "What separates cells");
  csv_option("--decimal-mark,--decimal_mark", flags.csv.decimal_mark, "'.' or ','");
  csv_option("--header-line,--header_line", flags.csv.header_line, "The line of the header, counting from 1");
  csv_option("--names", flags.csv.names, "Names for the columns of a file without a header")
      ->type_name("A,B")
      ->delimiter(',');
  try {
    app.parse(argc, argv);
    if (*data && flags.data.empty()) throw CLI::ValidationError("--data", "the file's name is empty");
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error) == 0 ? 0 : 2);
  }
  return flags;
}

Samples load_samples(const Flags& flags) {
  if (flags.data.empty()) return built_in_samples();
  const data::CsvTable table = data::read_csv(flags.data, flags.csv);
  const std::string target = flags.target.empty() ? table.names().back() : flags.target;
  std::vector<std::string> names = flags.features;
  if (names.empty()) {
    names = table.names();
    std::erase(names, target);
  }
  if (names.empty()) reject(table.location(target) + ": this is the only column, and a fit needs a feature too");
  const Samples samples = {names, table.columns(names), table.columns({target})};
  if (table.num_rows() <= std::ssize(names)) {
    reject(flags.data + ": " + std::to_string(names.size() + 1) + " coefficients need as many rows, but there are " +
           std::to_string(table.num_rows()));
  }
  for (const std::string& name : names) {
    if (name == target)
      reject(table.location(name) + ": the target cannot be a feature too; choose another with --target");
    if (std::ranges::count(names, name) > 1) reject(table.location(name) + ": the feature is listed twice");
    check_column(table, name);
  }
  check_column(table, target);
  return samples;
}
