// Rows that sum up a table are refused, and rows that only look like them are data.
#include <algorithm>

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

TEST_CASE("ratings, levels, films and people that are named like statistics are data") {
  const std::string rows = GENERATE(values<std::string>({
      "Good,2,300\nGood,4,500\nPoor,3,200\nPoor,3,150\nAverage,3,350\nAverage,5,420\nAverage,1,190\n",
      "Good,2,300\nPoor,4,500\nAverage,3,400\nAverage,5,420\n",
      "Good,2,300\nGood,4,500\nPoor,3,200\nAverage,3,480\n",
      "All,4,90\nMen,1,20\nWomen,2,35\nAll,3,70\n",
      "Total,3,50\nSome,1,20\nNone,2,35\nTotal,3,27.5\n",
      "Curb,1,10\nShoulder,2,20\nCurb,7,90\nMedian,4,55\n",
      "Alien,1990,8.5\nHeat,2018,6\nMean Girls,2004,7.1\n",
      "Ann,30,170\nBob,40,180\nEve,50,160\nMax,35,175\nMin,45,165\n",
  }));
  CAPTURE(rows);
  CHECK(table_of("k,x,y\n" + rows).num_rows() == std::ranges::count(rows, '\n'));
  CHECK(table_of("k,beds,baths,price\nGood,2,1,300\nPoor,4,3,500\nAverage,3,2,310\n").num_rows() == 3);
}

TEST_CASE("a summary is found above any foot, in any column, and rounded to hundreds") {
  const std::string rows = "n,x,y\na,1,10\nb,2,20\nc,4,41\nd,5,48\n";
  for (const char* foot : {"Mean,3,29.75\nStandard deviation,1.8,17.7\n", "Mean,3,29.75\nSpread,1.8,17.7\n",
                           "Total,12,119\nSource: ONS,2024,\n", "Total,,119\nSource: ONS,2024,\n", "Total,2024,119\n",
                           "Median,3,30.5\n", "Count,4,4\nStd,1.8,17.7\n"}) {
    CAPTURE(foot);
    CHECK_THROWS_WITH(table_of(rows + foot), ContainsSubstring("line 6") && ContainsSubstring("if it is data"));
  }
  CHECK_THROWS_WITH(table_of("r,n,x\nUK,a,1\nUK,b,5\nUK,Total,6\n"), ContainsSubstring("line 4, column 2"));
  CHECK_THROWS_WITH(table_of("n,x\na,1200\nb,2500\nc,4300\nAverage,2700\n"), ContainsSubstring("line 5"));
  CHECK_THROWS_WITH(table_of("k,x,y\nAll,9,9\na,1,20\nb,2,35\nAll,3,55\n"), ContainsSubstring("line 5"));
  CHECK_THROWS_WITH(table_of("k,x\n" + repeated("a,1\nb,2\n", 1000) + "Median,1.5\n"), ContainsSubstring("sums up"));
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
