// The kernels' index arithmetic is right for tensors far larger than a test can make.
#include <catch2/catch_test_macros.hpp>
#include <random>

#include "cuda/launch/fused_source.h"
#include "cuda/launch/work.h"
// clang-format off
#include <device_functions.h>
#include "cuda/kernels/threads.h"
// clang-format on

namespace engine::internal::gpu {
namespace {

TEST_CASE("Dividing by multiplying is exact up to 63 bits") {
  std::mt19937_64 random(1);
  const auto any_size = [&] { return static_cast<int64_t>(random() >> (1 + random() % 63)); };
  int wrong = 0;
  for (int i = 0; i < 20000; ++i) {
    const int64_t by = i < 63 ? int64_t{1} << i : std::max<int64_t>(1, any_size()), multiple = any_size() / by * by;
    for (const int64_t number : {any_size(), multiple, std::max<int64_t>(0, multiple - 1), INT64_MAX}) {
      wrong += number / divisor(by) != number / by || number % divisor(by) != number % by;
      if (std::max(number, by) <= INT32_MAX) wrong += static_cast<int>(number) / short_divisor(by) != number / by;
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("A broadcast finds its source beyond 2^32 elements") {
  const std::vector<BroadcastTerm> terms = broadcast_terms({70001, 1, 3, 70003}, {5, 70001, 7, 3, 70003});
  REQUIRE(terms.size() == 2);
  const int64_t index = (((int64_t{4} * 70001 + 69999) * 7 + 6) * 3 + 2) * 70003 + 70001;
  CHECK(broadcast_source(index, terms.data(), 2) == (int64_t{69999} * 3 + 2) * 70003 + 70001);
}

}  // namespace
}  // namespace engine::internal::gpu
