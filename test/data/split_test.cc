// Parts of a dataset that must never share an element: split, shard, and take with skip.
#include <set>

#include "engine/random.h"
#include "test/data/support.h"

namespace engine::test {
namespace {

using Members = std::multiset<int64_t>;

Members members_of(const Numbers& numbers) { return {numbers.begin(), numbers.end()}; }
Tensors same(const Tensors& element) { return element; }
Tensors second(const Tensors& element) { return {element[1]}; }
bool always(const Tensors& /*element*/) { return true; }

Dataset random_half(const Dataset& rows) {
  const auto toss = [](const Tensors& in, uint64_t seed) { return Tensors{in[0], Tensor(seed % 2 == 0)}; };
  return rows.map(toss).filter([](const Tensors& in) { return in[1].item<bool>(); });
}

// The numbers up to 60, shuffled in each epoch, through each kind of step.
std::vector<Dataset> shuffled_pipelines() {
  const Dataset rows = counting(60), shuffled = rows.shuffle(60);
  return {shuffled,
          rows.shuffle(7, {.seed = 3}),
          rows.filter(always).shuffle(60),
          shuffled.map(same).batch(4).prefetch(),
          shuffled.filter(always),
          shuffled.shuffle(5, {.reshuffle_each_iteration = false}),
          shuffled.batch(2).shuffle(9),
          shuffled.shard(1, 0),
          data::zip({rows, shuffled}).map(second),
          rows.take(20).concatenate(rows.skip(20).shuffle(40))};
}

// Each part has the same elements in every epoch, in another order, and together they have each number once.
void check_partition(const std::vector<Dataset>& parts) {
  Members all;
  for (const Dataset& part : parts) {
    const Numbers first = numbers_of(part.iterator(0));
    all.merge(members_of(first));
    for (int epoch = 1; epoch < 5; ++epoch) {
      set_random_seed(epoch);
      const Numbers later = numbers_of(part.iterator(epoch));
      CHECK(later != first);
      CHECK(members_of(later) == members_of(first));
    }
    check_resumes(part);
  }
  CHECK(all == members_of(up_to(60)));
}

TEST_CASE_METHOD(InGraph, "The parts of a split and the shards stay apart, though each epoch is shuffled") {
  for (const Dataset& dataset : shuffled_pipelines()) {
    const auto [small, large] = dataset.split(0.25);
    CHECK(numbers_of(small).size() == 15);
    check_partition({small, large});
    check_partition({dataset.shard(3, 0), dataset.shard(3, 1), dataset.shard(3, 2)});
  }
}

TEST_CASE("A skip after a shuffle is refused, through any step") {
  for (const Dataset& dataset : shuffled_pipelines()) CHECK_FAILS(dataset.skip(2), "use split");
  const Dataset sample = counting(9).shuffle(9).take(5);
  CHECK_FAILS(sample.skip(2), "held-out data would be trained on");
  CHECK_FAILS(sample.shard(2, 0), "put shard before take");
  CHECK_FAILS(sample.split(0.5), "put split before take");
}

TEST_CASE("A take and a skip of one dataset that repeats or filters at random are refused, in either order") {
  const auto pipelines = [] {
    const Dataset rows = counting(60);
    return std::vector{rows.shuffle(60).repeat(5),
                       rows.shuffle(60).repeat(1),
                       rows.repeat(2),
                       rows.repeat().shuffle(9).take(90),
                       rows.shuffle(60).repeat().shard(2, 0),
                       data::zip({rows, rows.shuffle(60).repeat(1)}),
                       random_half(rows),
                       random_half(rows).repeat(1).prefetch()};
  };
  for (const Dataset& dataset : pipelines()) {
    CHECK(dataset.take(5).iterator().next());
    CHECK_FAILS(dataset.skip(5), "held-out data would be trained on");
    CHECK_FAILS(dataset.map(same).batch(5).skip(1), "use split");
    CHECK(dataset.take(6).iterator().next());
  }
  for (const Dataset& dataset : pipelines()) {
    for (const int64_t first : {0, 5, 10}) CHECK(dataset.skip(first).take(5).iterator().next());
    CHECK_FAILS(dataset.take(5), "held-out data would be trained on");
  }
  const Dataset once = counting(60).filter(always).repeat(1);
  CHECK(numbers_of(once.take(20).concatenate(once.skip(20))) == up_to(60));
}

TEST_CASE_METHOD(InGraph, "The shards of a random filter share nothing, though the ranks have other seeds") {
  std::set<int64_t> seen;
  for (int rank = 0; rank < 3; ++rank) {
    set_random_seed(rank);
    for (const Tensors& row : random_half(counting(60)).shard(3, rank)) CHECK(seen.insert(row[0].item<int>()).second);
  }
  CHECK(seen.size() > 15);
}

TEST_CASE_METHOD(InGraph, "A take and a skip of a fixed order stay apart") {
  const Dataset fixed = counting(60).shuffle(60, {.reshuffle_each_iteration = false});
  check_partition({fixed.take(20).shuffle(20), fixed.skip(20).shuffle(40)});
}

TEST_CASE("A take alone is a fresh sample, and a repeated stream can be cut anywhere") {
  const Dataset shuffled = counting(60).shuffle(60);
  CHECK(members_of(numbers_of(shuffled.take(9).iterator(0))) != members_of(numbers_of(shuffled.take(9).iterator(1))));
  CHECK(numbers_of(shuffled.repeat().skip(60).take(60)) == numbers_of(shuffled.iterator(1)));
  CHECK(counting(60).repeat().shuffle(9).skip(5).take(3).cardinality() == 3);
}

TEST_CASE_METHOD(InGraph, "The shards of a repeated stream fit together, though the ranks have other seeds") {
  const Dataset stream = counting(60).shuffle(60).repeat();
  Members all;
  for (int rank = 0; rank < 3; ++rank) {
    set_random_seed(rank);
    if (rank == 0) {
      for (const Dataset& other : {stream, counting(60).shuffle(60), stream.shard(3, 0)}) other.iterator().next();
    }
    all.merge(members_of(numbers_of(stream.shard(3, rank).take(20).iterator())));
  }
  CHECK(all == members_of(up_to(60)));
}

TEST_CASE("Shards of a shuffle are as long as can be, mix periodic data, and resume from the position of the first") {
  for (int64_t length = 0; length < 9; ++length) {
    for (int64_t index = 0; index < 4; ++index) {
      const Dataset shard = counting(length).shuffle(3).shard(4, index);
      CHECK(shard.cardinality() == std::ssize(numbers_of(shard)));
      CHECK(std::abs(4 * shard.cardinality().value() - length) < 4);
    }
  }
  const auto shard = [](int64_t index) { return counting(40).shuffle(5).shard(2, index); };
  std::set<int64_t> parities;
  for (const int64_t number : numbers_of(shard(0))) parities.insert(number % 2);
  CHECK(parities.size() == 2);

  const Iterator first = shard(0).iterator(0);
  Iterator unbroken = shard(1).iterator(0), resumed = shard(1).iterator();
  for (int i = 0; i < 12; ++i) CHECK((first.next() && unbroken.next()));
  resumed.restore_state(first.save_state());
  CHECK(numbers_of(resumed) == numbers_of(unbroken));
}

TEST_CASE("A split keeps the order, and is as likely to draw any element") {
  std::vector<int> draws(10);
  for (int64_t seed = 0; seed < 1000; ++seed) {
    const Numbers drawn = numbers_of(counting(10).split(0.3, {.seed = seed}).first);
    REQUIRE(drawn.size() == 3);
    REQUIRE((drawn[0] < drawn[1] && drawn[1] < drawn[2]));
    for (const int64_t number : drawn) ++draws[number];
  }
  for (const int count : draws) CHECK(std::abs(count - 300) < 58);  // Four standard deviations.
}

TEST_CASE("A split keeps together what is zipped") {
  const Dataset pairs = data::zip({counting(30).shuffle(30), counting(30).filter(always).shuffle(30)});
  for (const Dataset& part : {pairs.split(0.4).first, pairs.shard(4, 1)}) {
    for (const Tensors& pair : part) CHECK(pair[0].item<int>() == pair[1].item<int>());
  }
}

TEST_CASE("A split that could not stay apart is refused") {
  CHECK_FAILS(counting(9).split(200), "a fraction from 0 to 1, not 200");
  CHECK_FAILS(counting(9).repeat(2).split(0.5), "split first");
  CHECK_FAILS(counting(9).filter(always).repeat().shuffle(3).split(0.5), "split first");

  int limit = 6;
  const Dataset part =
      counting(9).filter([&](const Tensors& in) { return in[0].item<int>() < limit; }).split(0.5).first;
  for (const int changed : {5, 7}) {
    limit = changed;
    CHECK_FAILS(numbers_of(part), "no longer has the 6 elements");
  }
}

}  // namespace
}  // namespace engine::test
