// Which cells are numbers, and how the decimal mark is settled.
#include <locale>

#include "test/csv/csv_file.h"

namespace engine::test {
namespace {

// The middle row of a file with semicolons, where nothing else hints at the decimal mark.
double read_cell(const std::string& cell, const data::CsvOptions& options = {}) {
  return numbers_of("id;x\n1;1\n2;" + cell + "\n3;3\n", options)[3];
}

TEST_CASE("numbers are read as people write them") {
  const auto [cell, value] = GENERATE(table<std::string, double>({
      {"+7", 7},
      {"007", 7},
      {".5", 0.5},
      {"5.", 5},
      {"-0,125", -0.125},
      {"\u22122.5", -2.5},
      {"1.5E-3", 0.0015},
      {"1,234e2", 123.4},
      {"1234,567", 1234.567},
      {"1,234.5", 1234.5},
      {"-1.234,5", -1234.5},
      {"1,234,567", 1234567},
      {"1.234.567", 1234567},
      {"1 234,5", 1234.5},
      {"12\u202f345", 12345},
      {"1'234.5", 1234.5},
      {"0.30000000000000004", 0.1 + 0.2},
      {"5e-324", 5e-324},
  }));
  CAPTURE(cell);
  CHECK(read_cell(cell) == value);
}

TEST_CASE("nothing else becomes a number") {
  const std::string cell =
      GENERATE(as<std::string>(), "NaN", "inf", "-", ".", "n/a", "#DIV/0!", "12abc", "5%", "$5", "0x1F", "1e", "1 2",
               "1,23,4", "1.2.3", "1,234 567", "--1", "+-1", "2024-01-05", "1,");
  CHECK_THROWS_WITH(read_cell(cell),
                    ContainsSubstring("data.csv, line 3, column 2 ('x'): '" + cell + "' is not a number"));
}

TEST_CASE("a number beyond float64 is refused, not rounded to zero or infinity") {
  CHECK_THROWS_WITH(read_cell(GENERATE("1e999", "1e-999")), ContainsSubstring("too large or too small"));
}

TEST_CASE("a mark before three digits is ambiguous until the option settles it") {
  for (const char* cell : {"1,234", "1.234"}) {
    CHECK_THROWS_WITH(read_cell(cell), ContainsSubstring("line 3, column 2") && ContainsSubstring("is ambiguous") &&
                                           ContainsSubstring("decimal_mark"));
    CHECK(read_cell(cell, {.decimal_mark = cell[1]}) == 1.234);
    CHECK(read_cell(cell, {.decimal_mark = cell[1] == '.' ? ',' : '.'}) == 1234);
  }
  CHECK_THROWS_WITH(numbers_of("x,y\n1,\"1,234\"\n"), ContainsSubstring("is ambiguous"));
}

TEST_CASE("other cells settle an ambiguous one") {
  CHECK(numbers_of("x,y\n1.234,5\n") == Numbers{1.234, 5});
  CHECK(numbers_of("x;y\n1,234;1\n2,5;2\n") == Numbers{1.234, 1, 2.5, 2});
  CHECK(numbers_of("x;y\n1,234;0,5\n") == Numbers{1.234, 0.5});
  CHECK(numbers_of("x;y\n1.234;0,5\n") == Numbers{1234, 0.5});
  CHECK(numbers_of("x,y\n\"1,234\",0.5\n") == Numbers{1234, 0.5});
  CHECK(numbers_of("x,y\n\"1,234\",1\n\"1,234,567\",2\n") == Numbers{1234, 1, 1234567, 2});
}

TEST_CASE("text in another column does not settle an ambiguous number") {
  const std::string notes = GENERATE(as<std::string>(), "1.234;1,2\n2.5e0;see\n", "1.234;1,2\n2.500;see above\n",
                                     "1.234;1,2\n2.500;3,4\n", "1.234;1,2\n2.500;\n", "1.234;2,1\n2.500;1,2,3\n",
                                     "1.234;1,2\n2.345;3,1\n", "1.234;1,1\n2.345;2,1\n", "1.234;12,3\n2.345;1\n");
  CAPTURE(notes);
  const data::CsvTable table = table_of("x;note\n" + notes);
  if (notes.find("e0") == notes.npos) {
    CHECK_THROWS_WITH(table.column("x"), ContainsSubstring("'1.234' is ambiguous"));
  } else {
    CHECK(table.column("x").to_vector<double>() == Numbers{1.234, 2.5});
  }
  CHECK(numbers_of("x;y;note\n1.234;0.5;1,2\n2;1;a\n", {.columns = {"x"}}) == Numbers{1.234, 2});
  CHECK(numbers_of("x\tnote\n1.234\t1,2\n2\ta\n", {.columns = {"x"}}) == Numbers{1.234, 2});
  CHECK_THROWS_WITH(numbers_of("x,note\n\"1,234\",1.2\n2,a\n"), ContainsSubstring("'1,234' is ambiguous"));
}

TEST_CASE("the global locale changes neither numbers nor messages") {
  struct German : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  const std::locale before = std::locale::global(std::locale(std::locale::classic(), new German));
  CHECK(numbers_of("x,y\n1.234,2048\n") == Numbers{1.234, 2048});
  CHECK_THROWS_WITH(numbers_of("x;y\n" + repeated("1;2\n", 2046) + "1.234;2\n"),
                    ContainsSubstring("line 2048") && ContainsSubstring("1.234 with a decimal point and 1234 with"));
  std::locale::global(before);
}

TEST_CASE("a column that mixes decimal marks is refused, however far down") {
  const std::string start = "x;y\n" + repeated("1;2,5\n", GENERATE(1, 2000));
  CHECK_THROWS_WITH(numbers_of(start + "1;3.5\n"),
                    ContainsSubstring("'3.5' has a decimal point, but line 2 has a decimal comma"));
  CHECK_THROWS_WITH(numbers_of(start + "1;4.168\n"), ContainsSubstring("'4.168' is ambiguous"));
}

TEST_CASE("a decimal mark may first appear far down") {
  CHECK(numbers_of("x;y\n" + repeated("1;2\n", 2000) + "1;2,5\n").back() == 2.5);
}

TEST_CASE("a cell that contradicts the option is refused") {
  CHECK_THROWS_WITH(read_cell("1,5", {.decimal_mark = '.'}),
                    ContainsSubstring("decimal_mark asks for a decimal point"));
}

}  // namespace
}  // namespace engine::test
