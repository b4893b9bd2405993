// A checkpoint of eager mode holds the positions of its random streams.
#include <random>

#include "engine/device/seeded_streams.h"
#include "engine/io/checkpoint/folder.h"
#include "engine/random.h"
#include "engine/saver.h"
#include "test/checkpoint/folder.h"
#include "test/support/eagerly.h"

namespace engine::test {
namespace {

TEST_CASE_METHOD(Eagerly, "Eager mode draws the same numbers again after a restore") {
  const Folder folder;
  const Variable noise = variable(random_uniform({3}));
  train::Saver().save(folder.path);
  const Tensor next = eval(random_uniform({3}));
  train::Saver().restore(folder.path);
  CHECK(difference(eval(random_uniform({3})), next, 0) == "");
  CHECK(difference(eval(noise), next, 0) != "");
}

TEST_CASE_METHOD(Eagerly, "Draws with the step as their seed take no more room as the steps go on, and still resume") {
  const Folder folder;
  const Variable weight = variable(1.0F);
  const auto draw = [](int64_t seed) { return eval(random_uniform({3}, {.seed = seed})); };
  set_random_seed(3);
  const Tensor first = draw(500);
  for (int step = 0; step < 1000; ++step) draw(step);
  const std::string file = train::Saver().save(folder.path);
  CHECK(internal::read_checkpoint_file(file).kernel_states.at("seeded random streams").shape() == Shape{3, 4});
  const Tensor third = draw(500);
  CHECK(difference(third, first, 0) != "");
  train::Saver().restore(file);
  CHECK(difference(draw(500), third, 0) == "");
}

TEST_CASE("Seeded streams keep their positions through any order of draws") {
  std::mt19937 random(1);
  internal::SeededStreams streams;
  std::map<std::pair<uint64_t, uint64_t>, uint64_t> positions;
  for (int i = 0; i < 2000; ++i) {
    const uint64_t seed = random() % 2, seed2 = random() % 40, blocks = random() % 2;
    REQUIRE(streams.reserve(seed, seed2, blocks) == positions[{seed, seed2}]);
    positions[{seed, seed2}] += blocks;
    if (i % 100 == 0) streams.restore_state(streams.save_state());
  }
}

TEST_CASE_METHOD(Eagerly, "A seeded stream that release 0.1 saved goes on from where it was") {
  const Folder folder;
  const Variable weight = variable(1.0F);
  const auto draw = [] { return eval(random_uniform({3}, {.seed = 7})); };
  set_random_seed(3);
  draw();
  internal::Checkpoint old = internal::read_checkpoint_file(train::Saver().save(folder.path));
  const uint64_t position = old.kernel_states.at("seeded random streams").values<uint64_t>()[3];
  old.kernel_states = {{"a random stream:3,7", std::vector<uint64_t>{0, 0, position}}};
  const Tensor second = draw();
  train::Saver().restore(internal::SavedFiles().add(folder.path, old, 0));
  CHECK(difference(draw(), second, 0) == "");
}

}  // namespace
}  // namespace engine::test
