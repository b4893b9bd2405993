// Shapes, element types and tensors.
#include <cmath>
#include <limits>
#include <sstream>

#include "engine/core/names.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

TEST_CASE("A shape may be partly or wholly unknown") {
  CHECK(Shape{2, 3}.num_elements() == 6);
  CHECK(Shape().num_elements() == 1);
  CHECK(Shape{-1, 3}.num_elements() == -1);
  CHECK(Shape{2, 3}[-1] == 3);
  CHECK(Shape::unknown()[5] == -1);
  CHECK(Shape{-1, 3}.is_compatible_with({2, 3}));
  CHECK_FALSE(Shape{-1, 3}.is_compatible_with({3}));
  CHECK(to_string(Shape{-1, 3}) == "[?,3]");
  CHECK_FAILS((Shape{2, 3}[2]), "axis 2 is out of range for rank 2");
}

TEST_CASE("Sizes that overflow or cannot be allocated are errors") {
  CHECK_FAILS((Shape{1LL << 40, 1LL << 40}.num_elements()), "too many elements");
  CHECK_FAILS((Shape{0, 1LL << 40, 1LL << 40}.num_elements()), "too many elements");
  CHECK_FAILS(Tensor(float32, {1LL << 50}), "not enough memory");
  CHECK_FAILS(Shape::unknown(17), "at most 16 dimensions");
  CHECK_FAILS(Shape{-2}, "cannot be -2");
}

TEST_CASE("A tensor is written as a scalar, a list or a matrix") {
  CHECK(difference(Tensor(2.5F), "2.5") == "");
  CHECK(difference(Tensor({1, 2}), "int32 [1 2]") == "");
  CHECK(difference(Tensor({{1.0, 2.0}, {3.0, 4.0}}), "float64 [[1 2] [3 4]]") == "");
  CHECK(difference(Tensor(std::vector{true, false}), "bool [1 0]") == "");
  CHECK(difference(Tensor(float32, {2}), "[0 0]") == "");
  CHECK_FAILS(Tensor({{1, 2}, {3}}), "ragged");
  CHECK_FAILS(Tensor(std::vector{1, 2, 3}, {2, 2}), "has 4 elements, not 3");
  CHECK_FAILS(Tensor(1).values<float>(), "holds int32, not float32");
}

TEST_CASE("A wrapped buffer is shared, and a clone is not") {
  float buffer[] = {1, 2};
  const Tensor view = Tensor::wrap(buffer, {2}), copy = view.owned();
  buffer[0] = 9;
  CHECK(difference(view, "[9 2]") == "");
  CHECK(difference(copy, "[1 2]") == "");
  CHECK(copy.owned().data() == copy.data());
}

TEST_CASE("Floats truncate and saturate on their way to integers") {
  CHECK(difference(parse_tensor("[-1.9 1e20 -inf nan]").cast(int32), "int32 [-1 2147483647 -2147483648 0]") == "");
}

TEST_CASE("Every 16-bit float survives the trip through float") {
  int changed = 0;
  for (uint32_t bits = 0; bits <= UINT16_MAX; ++bits) {
    Float16 half;
    BFloat16 brain;
    half.bits = brain.bits = static_cast<uint16_t>(bits);
    changed += !std::isnan(float(half)) && Float16(float(half)).bits != bits;
    changed += !std::isnan(float(brain)) && BFloat16(float(brain)).bits != bits;
  }
  CHECK(changed == 0);
}

TEST_CASE("16-bit floats round ties to even") {
  CHECK(float(Float16(2049.0F)) == 2048);
  CHECK(float(Float16(2051.0F)) == 2052);
  CHECK(float(Float16(65519.0F)) == 65504);
  CHECK(std::isinf(float(Float16(65520.0F))));
  CHECK(float(Float16(0x1p-24F)) == 0x1p-24F);
  CHECK(float(BFloat16(257.0F)) == 256);
  CHECK(std::isnan(float(BFloat16(std::numeric_limits<float>::quiet_NaN()))));
}

TEST_CASE("A tensor prints its values, and marks where it is cut") {
  std::ostringstream out;
  out << Tensor({{1.5, 2.0}, {3.0, 4.0}});
  CHECK(out.str() == "[[1.5 2] [3 4]]");
  CHECK(to_string(Tensor({1, 2, 3, 4, 5}), 1) == "[1 ... 5]");
  CHECK(to_string(Tensor({1, 2}), 1) == "[1 2]");
}

TEST_CASE("Messages cannot carry terminal escapes") {
  CHECK(std::string(Error(ErrorCode::not_found, "no '\x1b[2J\xc2\x9b'").what()) == "no '\\x1b[2J\\u009b'");
  CHECK(internal::printable("größe\n") == "größe\\n");
}

}  // namespace
}  // namespace engine::test
