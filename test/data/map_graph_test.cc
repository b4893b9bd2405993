// Graph ops in input pipelines.
#include <iostream>
#include <set>
#include <sstream>

#include "engine/array.h"
#include "engine/codecs/records.h"
#include "engine/control_flow.h"
#include "engine/core/files.h"
#include "engine/debug.h"
#include "engine/image_crops.h"
#include "engine/image_files.h"
#include "engine/math.h"
#include "engine/random.h"
#include "test/data/support.h"

namespace engine::test {
namespace {

using Values = std::vector<Value>;

Value noise(std::optional<int64_t> seed = {}) {
  return random_uniform(Shape(), {.maxval = 1'000'000'000, .dtype = int64, .seed = seed});
}

TEST_CASE_METHOD(InGraph, "The graph is built once, apart from the caller's, and takes elements of any size") {
  int builds = 0;
  const Dataset sums = counting(5).batch(2).map_graph([&](const Values& in) -> Values {
    ++builds;
    return {reduce_sum(in[0]), size(in[0])};
  });
  CHECK(text_of(sums.repeat(2).prefetch()) == "1 2; 5 2; 4 1; 1 2; 5 2; 4 1");
  CHECK(builds == 1);
  CHECK(graph.operations().empty());
}

TEST_CASE("Print writes each element of a pipeline") {
  const Dataset printed =
      counting(3).map_graph([](const Values& in) -> Values { return {print(in[0], {in[0]}, "saw ")}; });
  std::ostringstream captured;
  std::streambuf* const original = std::cerr.rdbuf(captured.rdbuf());
  const Numbers numbers = numbers_of(printed.prefetch());
  std::cerr.rdbuf(original);
  CHECK(numbers == up_to(3));
  CHECK(captured.str() == "saw [0]\nsaw [1]\nsaw [2]\n");
}

TEST_CASE("Random ops draw afresh for each element and epoch, and alike in every run") {
  const auto pipeline = [](int64_t seed) {
    const auto draw = [](const Values& in) -> Values {
      // The branch's stream begins only when it is first taken.
      return {noise(), noise(7), cond(in[0] > 1, [] { return noise(); }, [] { return noise(); })};
    };
    return counting(4).map_graph(draw, {.seed = seed}).repeat(2);
  };
  const Numbers numbers = numbers_of(pipeline(1));
  CHECK(std::set(numbers.begin(), numbers.end()).size() == 24);
  CHECK(numbers_of(pipeline(1)) == numbers);
  CHECK(numbers_of(pipeline(1).skip(6)) == Numbers(numbers.begin() + 18, numbers.end()));
  CHECK(numbers_of(pipeline(2)) != numbers);
  check_resumes(pipeline(1).shuffle(3).prefetch());
}

TEST_CASE("A damaged image in a record reaches the loop with the file, the record and the op") {
  const std::string png = image::to_png(Tensor(uint8, {4, 4, 3}));
  std::string file;
  internal::append_record(file, png);
  internal::append_record(file, png.substr(0, 50));
  const Iterator images = data::from_tfrecord({scratch_file("images.rec", file)})
                              .map_graph([](const Values& in) -> Values {
                                return {image::random_crop(image::decode_png(in[0]), {2, 2, -1})};
                              })
                              .prefetch()
                              .iterator();
  CHECK(images.next()->at(0).shape() == Shape{2, 2, 3});
  CHECK_FAILS(images.next(), "images.rec, record 1: the PNG file is damaged: it is cut short");
  CHECK_FAILS(images.next(), "op DecodePng");
}

}  // namespace
}  // namespace engine::test
