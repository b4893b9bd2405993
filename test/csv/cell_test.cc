// Text written into a CSV file stays text.
#include <catch2/catch_test_macros.hpp>

#include "engine/csv.h"

namespace engine::data {

TEST_CASE("A cell is quoted only when it must be") {
  CHECK(csv_cell("größe") == "größe");
  CHECK(csv_cell("") == "");
  CHECK(csv_cell("a,b") == "\"a,b\"");
  CHECK(csv_cell("5\" nail\nsteel") == "\"5\"\" nail\nsteel\"");
}

TEST_CASE("A cell is neither a formula nor a terminal escape") {
  CHECK(csv_cell("=SUM(A1)") == "'=SUM(A1)");
  CHECK(csv_cell("'tis") == "''tis");
  CHECK(csv_cell("@a,b") == "\"'@a,b\"");
  CHECK(csv_cell("\x1b[2J") == "\\x1b[2J");
}

}  // namespace engine::data
