// CSV files as datasets.
#include "test/data/support.h"

namespace engine::test {
namespace {

Tensor first_cell(const std::string& cell, DType dtype) {
  const std::string path = scratch_file("cell.csv", "a,b\n" + cell + ",1\n");
  return data::from_csv(path, {{{"a"}, dtype}}).iterator().next()->at(0);
}

TEST_CASE("Each field of a row is a scalar or a vector of its own type") {
  const std::string path = scratch_file("houses.csv", "town;rooms;area\n\"A \"\"b\"\"\";3;70,5\n\nC;4;81,25\n");
  const Dataset rows = data::from_csv(path, {{{"area", "rooms"}}, {{"rooms"}, int32}, {{"town"}, DType::string}});
  const Tensors batch = rows.batch(8).iterator().next().value();
  CHECK(difference(batch[0], "[[70.5 3] [81.25 4]]") == "");
  CHECK(difference(batch[1], "int32 [3 4]") == "");
  CHECK(batch[2].to_vector<std::string>() == std::vector<std::string>{"A \"b\"", "C"});
  check_resumes(rows.repeat(3).shuffle(3));
}

TEST_CASE("A cell keeps its value or is refused") {
  CHECK(first_cell("9007199254740993", int64).item<int64_t>() == 9007199254740993);
  CHECK(first_cell("1e3", int64).item<int64_t>() == 1000);
  CHECK(first_cell("1", boolean).item<bool>());
  CHECK_FAILS(first_cell("1.5", int32), "cell.csv, line 2, column 1 ('a'): '1.5' does not fit the type int32");
  CHECK_FAILS(first_cell("256", uint8), "does not fit");
  CHECK_FAILS(first_cell("-1", uint64), "does not fit");
  CHECK_FAILS(first_cell("9223372036854775808", int64), "does not fit");
  CHECK_FAILS(first_cell("2", boolean), "does not fit");
  CHECK_FAILS(first_cell("1e39", float32), "does not fit");
}

TEST_CASE("An error in a row or in the work on it reaches the loop with the file and line") {
  const std::string path = scratch_file("rows.csv", "a,b\n1,2\n3,4\n5,n/a\n");
  CHECK_FAILS(numbers_of(data::from_csv(path, {{{"b"}}}).shuffle(2).batch(2).prefetch()), "rows.csv, line 4, column 2");
  const auto refuse = [](const Tensors&) -> Tensors { throw Error(ErrorCode::invalid_argument, "no"); };
  const Dataset rows = data::from_csv(path, {{{"a"}}}).skip(1);
  CHECK_FAILS(numbers_of(rows.map(refuse).prefetch()), "rows.csv, line 3: no");
  CHECK_FAILS(numbers_of(rows.batch(2).map(refuse)), "rows.csv, the batch that begins with line 3: no");
}

TEST_CASE("A missing file or column shows when the dataset is made") {
  CHECK_FAILS(data::from_csv("nowhere.csv", {{{"a"}}}), "nowhere.csv");
  CHECK_FAILS(data::from_csv(scratch_file("rows.csv", "a,b\n1,2\n"), {{{"c"}}}), "'c'");
}

TEST_CASE("A last row of totals is refused, and such a row elsewhere is data") {
  const std::string text = "name,n\nx,1\ny,2\nTotal,3\n";
  CHECK_FAILS(numbers_of(data::from_csv(scratch_file("sum.csv", text), {{{"n"}}})), "the last row sums up the others");
  const Dataset rows = data::from_csv(scratch_file("sum.csv", text + "z,9\n"), {{{"n"}}});
  CHECK(numbers_of(rows) == Numbers{1, 2, 3, 9});
  check_resumes(rows);
}

TEST_CASE("No summary row is given out before the error, and a row that only resembles one is data") {
  const std::string text = "name,n\nx,1\ny,2\nz,7\n";
  for (const char* foot : {"Average,3.3\n", "Total,10\nAverage,3\n"}) {
    CHECK_FAILS(numbers_of(data::from_csv(scratch_file("sum.csv", text + foot), {{{"n"}}}).take(4)), "line 5");
  }
  CHECK(numbers_of(data::from_csv(scratch_file("sum.csv", text + "Summer,10\n"), {{{"n"}}})) == Numbers{1, 2, 7, 10});
}

TEST_CASE("A dataset neither drops a lone empty cell nor guesses a decimal mark from text") {
  CHECK_FAILS(numbers_of(data::from_csv(scratch_file("one.csv", "n\n1\n\n3\n"), {{{"n"}}})), "line 3, column 1");
  const std::string path = scratch_file("notes.csv", "n;note\n1.234;1,2\n2.500;a\n");
  CHECK_FAILS(numbers_of(data::from_csv(path, {{{"n"}}})), "'1.234' is ambiguous");
}

}  // namespace
}  // namespace engine::test
