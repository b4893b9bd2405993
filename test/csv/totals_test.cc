// Rows that sum up a table are refused, and rows that only look like them are data.
#include "test/csv/csv_file.h"

namespace engine::test {
namespace {

const std::string kRows = "firm,x,y\nShell,1,10.5\nEni,2,20.25\nBP,7,40\n";

TEST_CASE("a summary at the foot is refused, however it is labelled and rounded") {
  const std::string foot = GENERATE(values<std::string>({
      "Total,10,70.75\n",
      "TOTAL:,10,\n\n",
      "Grand total,,71\n",
      "Total 2024,10,70.8\n",
      "Summe,10,70.75",
      "ИТОГО,10,70.75\n",
      "Average,3.33,23.58\n",
      "Average,3.3,23.6\n",
      "Average,3,24\n",
      "Class average,3,24\n",
      "Mean,,23.6\n",
      "Median,2,20.25\n",
      "Total,10,70.75\nAverage,3.33,23.58\n",
      "Average,3,24\n,,\nTotal,10,71\n",
      "Total,10,70.75\nSource: our books,,\n",
      "Total,10,70.75\nCount,3,3\nMax,7,40\n",
      "Min,1,10.5\nMax,7,40\n",
      ",10,70.75\n",
  }));
  CAPTURE(foot);
  CHECK_THROWS_WITH(table_of(kRows + foot),
                    ContainsSubstring("line 5, column 1 ('firm')") && ContainsSubstring("sums up the others"));
}

TEST_CASE("a last row is data unless its label and its numbers both say otherwise") {
  const std::string row = GENERATE(values<std::string>({
      "Summer,10,70.75\n",
      "Sumatra,10,70.75\n",
      "Meanwhile,3.33,23.58\n",
      "Totalizer,10,70.75\n",
      "Repsol,10,5\n",
      "Total,4,30\n",
      "Average,6,11\n",
      "Max,7,40\n",
  }));
  CAPTURE(row);
  CHECK(table_of(kRows + row).num_rows() == 4);
  CHECK(table_of("season,x\nWinter,1\nSpring,3\nSummer,2\n").num_rows() == 3);
  CHECK(table_of("firm,year\nShell,2019\nEni,2022\nTotal,2020\n").num_rows() == 3);
  CHECK(table_of("x,y\n1,2\n1,2\n2,4\n4,8\n8,16\n").num_rows() == 5);
}

TEST_CASE("a label that other rows of data have is a level") {
  CHECK(table_of("rating,x\nGood,5\nAverage,1\nPoor,1\nGood,5\nAverage,3\n").num_rows() == 5);
}

TEST_CASE("subtotals, and a total above the data, are refused") {
  CHECK_THROWS_WITH(table_of("k,x\na,1\nb,2\nSubtotal,3\nc,40\nd,50\nSubtotal,90\n"), ContainsSubstring("line 7"));
  CHECK_THROWS_WITH(table_of("k,x\nTotal,9\na,1\nb,2\nc,6\n"), ContainsSubstring("line 2, column 1 ('k'): the first"));
  CHECK(table_of("k,x\nTotal,9000\na,1\nb,2\n").num_rows() == 3);
}

TEST_CASE("a summary is found with decimal commas, beside an index, and beyond the first read") {
  CHECK_THROWS_WITH(table_of("k;x\na;1,5\nb;2,25\nc;3\nMittelwert;2,3\n"), ContainsSubstring("sums up"));
  CHECK_THROWS_WITH(table_of(",k,x\n0,a,1\n1,b,5\n2,Total,6\n"), ContainsSubstring("line 4, column 2"));
  CHECK_THROWS_WITH(table_of("k,x\n" + repeated("a,1\nb,2\n", 100000) + "Total,300000\nAverage,1.5\n"),
                    ContainsSubstring("line 200002"));
}

}  // namespace
}  // namespace engine::test
