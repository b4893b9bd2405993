// The forms that a table can take: delimiters, quotes, line ends, titles and margins.
#include "test/csv/csv_file.h"

namespace engine::test {
namespace {

TEST_CASE("every ordinary form of a table gives the same names and numbers") {
  const std::string text = GENERATE(values<std::string>({
      "x,y\n1.5,2\n-3,4.25\n",
      "x,y\n1.5,2\n-3,4.25",
      "\xef\xbb\xbfx,y\r\n1.5,2\r\n-3,4.25\r\n",
      "\xef\xbb\xbf\"x\",\"y\"\n\"1.5\",\"2\"\n\"-3\",\"4.25\"",
      "x,y\r1.5,2\r-3,4.25\r",
      "x,y\r\r\n1.5,2\r\r\n-3,4.25\r\r\n",
      "x;y\n1.5;2\n-3;4.25\n",
      "x;y\n1,5;2\n-3;4,25\n",
      "sep=;\nx;y\n1,5;2\n-3;4,25\n",
      "x\ty\n1,5\t2\n-3\t4,25\n",
      "x|y\n1.5|2\n-3|4.25\n",
      "x,y\n\"1,5\",2\n-3,\"4,25\"\n",
      "\n\nx,y\n\n1.5,2\n,\n  \n-3,4.25\n\n,,\n",
      " x , y \n 1.5 ,\t2\n\u00a0-3\u00a0, \" 4.25 \" \n",
      "x,y,\n1.5,2,\n-3,4.25,,\n",
      "Heights\nx,y\n1.5,2\n-3,4.25\n",
      "2024\nx,y\n1.5,2\n-3,4.25\n",
      "Heights,\nBy \"us\",\n,\nx,y\n1.5,2\n-3,4.25\n",
      "Heights, by age\n\nx,y\n1.5,2\n-3,4.25\n",
      "Heights, 2024\n\nx,y\n1.5,2\n-3,4.25\n",
      "Heights, weights, and more\nx,y\n1.5,2\n-3,4.25\n",
      "Heights, by age\nx;y\n1,5;2\n-3;4,25\n",
      "Heights; by age\nx,y\n1.5,2\n-3,4.25\n",
      "# Made today, by hand\nx,y\n1.5,2\n-3,4.25\n",
      ",x,y\n0,1.5,2\n1,-3,4.25\n",
      ",,,\n,Heights,,\n,,x,y\n,,1.5,2\n,,-3,4.25\n",
      "x,,y\n1.5,,2\n-3,,4.25\n",
      "x,y\n\u30001.5\u2003,2\u202f\n-3,4.25\n",
      "x y\n1.5 2\n-3 4.25\n",
      "    x      y \r\n  1.5      2\r\n\r\n   -3   4.25  ",
      "x     y\n1,5   2\n-3    4,25\n",
      "Heights by age\n\nx \t y\n1.5\t 2\n-3 4.25\n",
      "\"x\" \"y\"\n\"first row\" 1.5 2\n\"2\" -3 4.25\n",
      "     x     y\n0  1.5  2.00\n1 -3.0  4.25\n",
      "# x y\n1.5 2\n-3 4.25\n",
      "# Heights\n# x y\n1.5 2\n-3 4.25\n",
      "# By age\nx y\n1.5 2\n-3 4.25\n",
      "x    y\n---  ----\n1.5  2\n-3   4.25\n",
      "=========\nx    y\n---------\n1.5  2\n-3   4.25\n=========\n",
      "| x | y |\n|---|--:|\n| 1.5 | 2 |\n| -3 | 4.25 |\n",
      "x,y\r\n1.5,2\r\n-3,4.25\r\n\x1a",
      "x y\n1.5 2\n-3 4.25\x1a",
  }));
  CAPTURE(text);
  CHECK(table_of(text).names() == Names{"x", "y"});
  CHECK(numbers_of(text) == Numbers{1.5, 2, -3, 4.25});
}

TEST_CASE("other delimiters inside names and text do not mislead detection") {
  CHECK(table_of("mass, kg;size, m\n1,5;2,5\n3,5;4,5\n").names() == Names{"mass, kg", "size, m"});
  CHECK(numbers_of("tags,x\na;b,1\nc;d,2\n", {.columns = {"x"}}) == Numbers{1, 2});
  CHECK(numbers_of("a;b;c;x\np;q;r;1,5\np;q;r;2,5\n", {.columns = {"x"}}) == Numbers{1.5, 2.5});
}

TEST_CASE("a table aligned with spaces may have text with spaces in it") {
  const std::string cars =
      "18.0   8   ?      3504.\t\"chevrolet chevelle, malibu\"\n15.0   6   165.0  3693.\t\"buick 320\"\n";
  CHECK(numbers_of("mpg n hp kg name\n" + cars, {.columns = {"mpg", "kg"}}) == Numbers{18, 3504, 15, 3693});
  CHECK(numbers_of(cars, {.columns = {"n"}, .names = {"mpg", "n", "hp", "kg", "name"}}) == Numbers{8, 6});
  CHECK(numbers_of("city      mean age\nNew York  36.5\nUlm       41\n", {.columns = {"mean age"}}) ==
        Numbers{36.5, 41});
  CHECK_THROWS_WITH(table_of("a b c\n1 2 3\n4   6\n7 8 9\n"), ContainsSubstring("line 3") && ContainsSubstring("NA"));
}

TEST_CASE("the columns of a right-aligned table end where every line has a cell's end") {
  const std::string rows = "  18         8     vw pickup\n31.5         4 ford ranger 2\n";
  const std::string text = " mpg per litre          name\n" + repeated(rows, GENERATE(1, 6000));
  CHECK(table_of(text).names() == Names{"mpg", "per litre", "name"});
  CHECK(numbers_of(text, {.columns = {"per litre"}}).back() == 4);
  CHECK(numbers_of("x, y\n1, 2\n3, 4\n") == Numbers{1, 2, 3, 4});
}

TEST_CASE("spaces inside names, text and numbers separate nothing") {
  CHECK(numbers_of("unit price\n1 234\n12 345\n") == Numbers{1234, 12345});
  CHECK(numbers_of("unit price\n1\n2\n") == Numbers{1, 2});
  CHECK(table_of("name,home town\nann,Flat 12\nbob,Flat 13\n").names() == Names{"name", "home town"});
  CHECK(numbers_of("12 Main St,3\n14 Main St,4\n", {.columns = {"n"}, .names = {"at", "n"}}) == Numbers{3, 4});
}

TEST_CASE("a single column may have decimal commas") { CHECK(numbers_of("x\n1,5\n2,25\n") == Numbers{1.5, 2.25}); }

TEST_CASE("quotes protect delimiters, line ends and quotes") {
  const data::CsvTable table = table_of("\"a,\"\"b\"\"\",note\n1,\"two\nlines\"\n2,\"Big\" Joe\n3,5\" nail\n");
  CHECK(table.names() == Names{"a,\"b\"", "note"});
  CHECK(table.column("a,\"b\"").to_vector<double>() == Numbers{1, 2, 3});
}

TEST_CASE("a first row of data is never taken for the header") {
  const std::string text =
      GENERATE(as<std::string>(), "1,2\n3,4\n", "Title\n1.5,2\n3,4.5\n", "ann,1\nbob,2\n", "NA,2\n3,4\n5,6\n");
  CAPTURE(text);
  CHECK_THROWS_WITH(table_of(text), ContainsSubstring("seems to have no header"));
}

TEST_CASE("years are names where the rows below show it") {
  CHECK(table_of("name,2019,2020,y\na,1,2,3\nb,4,5,6\n").names() == Names{"name", "2019", "2020", "y"});
  CHECK(table_of("name 2019 2020\na 1 2\nb 4 5\n").names() == Names{"name", "2019", "2020"});
  for (const char* text : {"a,2019,2020\nb,2001,2005\n", "a,2000,1900\nb,700,300\n", "2019,NA\n1,2\n3,4\n"}) {
    CHECK_THROWS_WITH(table_of(text), ContainsSubstring("seems to have no header"));
  }
}

TEST_CASE("a second line of text is reported, not skipped") {
  const std::string text = "Heights, by age\nx,y\n1,2\n";
  CHECK_THROWS_WITH(numbers_of(text), ContainsSubstring("line 2, column 1") && ContainsSubstring("header_line"));
  CHECK(numbers_of(text, {.header_line = 2}) == Numbers{1, 2});
  CHECK_THROWS_WITH(numbers_of("x,y\nn/a,n/a\n1,2\n"), ContainsSubstring("line 2, column 1 ('x'): 'n/a'"));
}

TEST_CASE("options settle the layout") {
  CHECK(numbers_of("1,2\n3,4\n", {.names = {"x", "y"}}) == Numbers{1, 2, 3, 4});
  CHECK(table_of("2023,2024\n3,4\n", {.header_line = 1}).names() == Names{"2023", "2024"});
  CHECK(numbers_of("\"Open\r\n\r\na,b\r\n3,4", {.header_line = 3, .names = {"x", "y"}}) == Numbers{3, 4});
  CHECK(numbers_of("x:y\n1:2\n", {.delimiter = ':'}) == Numbers{1, 2});
  CHECK(numbers_of(repeated("a long preamble\r\n", 50000) + "x\n1\n", {.header_line = 50001}) == Numbers{1});
}

TEST_CASE("rows are the same wherever a read of the file ends") {
  const std::string row = "\"1.5\",\"a\"\"\r\nb\",25\r\n";
  constexpr int kRows = 16000;  // More than one read.
  for (size_t shift = 0; shift < row.size(); ++shift) {
    const std::string text = "x,note,y" + std::string(shift, ' ') + "\r\n" + repeated(row, kRows) + "oops,c,25";
    const data::CsvTable table = table_of(text);
    CHECK(table.column("y").to_vector<double>() == Numbers(kRows + 1, 25));
    CHECK_THROWS_WITH(table.column("x"), ContainsSubstring("line 32002, column 1"));
  }
}

TEST_CASE("a row may be longer than a read of the file") {
  constexpr int kColumns = 60000;
  std::string header = "first";
  for (int i = 1; i < kColumns; ++i) header += ",c" + std::to_string(i);
  CHECK(numbers_of("Title\n" + header + repeated("\n0.25" + repeated(",0.25", kColumns - 1), 2)) ==
        Numbers(2 * kColumns, 0.25));
}

}  // namespace
}  // namespace engine::test
