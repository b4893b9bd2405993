// What each step of an input pipeline gives.
#include <algorithm>
#include <atomic>
#include <map>
#include <semaphore>
#include <set>
#include <thread>

#include "engine/math.h"
#include "test/data/support.h"

namespace engine::test {
namespace {

Numbers sorted(Numbers numbers) {
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

TEST_CASE("Writing to an element, in a map or in a loop, leaves the next epoch as it was") {
  const Dataset rows = data::from_tensor_slices({parse_tensor("[[8 4]]")});
  const Dataset halved = rows.map([](Tensors element) {
    element[0].values<float>()[0] /= 2;
    return element;
  });
  for (int epoch = 0; epoch < 2; ++epoch) {
    Tensors row = rows.iterator().next().value();
    CHECK(difference(row[0], "[8 4]") == "");
    row[0].values<float>()[1] = 0;
    const Tensors mapped = halved.iterator().next().value();
    CHECK(difference(mapped[0], "[4 4]") == "");
  }
}

TEST_CASE("Slices pair up the rows of their tensors") {
  const Dataset pairs = data::from_tensor_slices({parse_tensor("[[1 2] [3 4]]"), parse_tensor("string [a b]")});
  const Iterator iterator = pairs.iterator();
  iterator.next();
  const Tensors second = iterator.next().value();
  CHECK(difference(second[0], "[3 4]") == "");
  CHECK(difference(second[1], "string b") == "");
  CHECK(!iterator.next());
  CHECK(!iterator.next());
}

TEST_CASE("An element outlives its dataset and the caller's buffer") {
  Tensors element;
  {
    const Numbers buffer = {7, 8};
    element = data::from_tensor_slices({Tensor::wrap(buffer.data(), {2})}).iterator().next().value();
  }
  CHECK(element[0].item<int64_t>() == 7);
}

TEST_CASE("What is taken from the result of next() lasts for a loop, and the end is an error") {
  Numbers numbers;
  const Dataset batches = counting(3).batch(3);
  for (const int64_t number : batches.iterator().next()->at(0).values<int64_t>()) numbers.push_back(number);
  for (const int64_t number : (*batches.iterator().next())[0].values<int64_t>()) numbers.push_back(number);
  CHECK(numbers == Numbers{0, 1, 2, 0, 1, 2});
  const Tensors& element = *batches.iterator().next();
  CHECK(element.at(0).to_vector<int64_t>() == up_to(3));
  CHECK_FAILS(*counting(0).iterator().next(), "the iterator is at its end");
}

TEST_CASE("Datasets that a long loop concatenates are read, resumed and freed without recursion") {
  constexpr int64_t kCount = 100'000;
  const Dataset one = counting(1);
  for (const bool appends : {true, false}) {
    Dataset all = one;
    for (int64_t i = 1; i < kCount; ++i) all = appends ? all.concatenate(one) : one.concatenate(all);
    Iterator iterator = all.iterator();
    iterator.next();
    // It is noted after each element, so its size is the cost of one.
    CHECK(iterator.save_state().size() == 7);
    iterator.restore_state(iterator.save_state());
    CHECK(std::ssize(numbers_of(iterator)) == kCount - 1);
  }
}

TEST_CASE("The short last batch is kept, unless it is to be dropped") {
  const Iterator batches = counting(5).batch(3).iterator();
  CHECK(difference(batches.next()->at(0), "int64 [0 1 2]") == "");
  CHECK(difference(batches.next()->at(0), "int64 [3 4]") == "");
  CHECK(!batches.next());
  CHECK(numbers_of(counting(5).batch(3, {.drop_remainder = true})) == up_to(3));
  CHECK(numbers_of(counting(5).batch(INT64_MAX)) == up_to(5));
}

TEST_CASE("Elements of different shapes cannot be batched") {
  const Dataset ragged = counting(2).map([](const Tensors& in) -> Tensors { return {up_to(in[0].item<int64_t>())}; });
  CHECK_FAILS(numbers_of(ragged.batch(2)), "cannot batch this element (int64 [1]) with the batch's first (int64 [0])");
}

TEST_CASE_METHOD(InGraph, "A batch feeds a Callable") {
  const Value x = placeholder(int64, {-1}), y = placeholder(int64, {-1});
  const Callable step = session.compile({.feeds = {x, y}, .fetches = {reduce_sum(x * y)}});
  Numbers sums;
  for (const Tensors& batch : data::zip({counting(3), counting(9).skip(1)}).batch(2).prefetch().iterator()) {
    sums.push_back(step.run(batch)[0].item<int64_t>());
  }
  CHECK(sums == Numbers{2, 6});
  CHECK(step(*data::zip({counting(3), counting(3)}).batch(3).iterator().next())[0].item<int>() == 5);
}

TEST_CASE("Steps that choose and join elements") {
  CHECK(numbers_of(counting(5).take(2)) == Numbers{0, 1});
  CHECK(numbers_of(counting(5).skip(3)) == Numbers{3, 4});
  CHECK(numbers_of(counting(5).skip(INT64_MAX)).empty());
  CHECK(numbers_of(counting(8).shard(3, 1)) == Numbers{1, 4, 7});
  CHECK(numbers_of(counting(5).filter([](const Tensors& in) { return in[0].item<int>() % 2 == 1; })) == Numbers{1, 3});
  CHECK(numbers_of(counting(2).concatenate(counting(0)).concatenate(counting(1))) == Numbers{0, 1, 0});
  CHECK(text_of(data::zip({counting(2), counting(9).skip(5)})) == "0 5; 1 6");
  CHECK(numbers_of(counting(2).repeat(2)) == Numbers{0, 1, 0, 1});
  CHECK(numbers_of(counting(2).repeat().take(5)) == Numbers{0, 1, 0, 1, 0});
  CHECK(numbers_of(counting(2).repeat(0)).empty());
}

TEST_CASE("Repeating nothing ends") {
  CHECK(numbers_of(counting(0).repeat()).empty());
  CHECK(numbers_of(counting(3).filter([](const Tensors&) { return false; }).repeat()).empty());
}

TEST_CASE("The cardinality is known where no reading is needed") {
  CHECK(counting(10).shuffle(4).batch(4).repeat(2).prefetch().cardinality() == 6);
  CHECK(counting(10).repeat().batch(3).take(7).cardinality() == 7);
  CHECK(!counting(10).repeat().cardinality());
  CHECK(!counting(10).filter([](const Tensors&) { return true; }).cardinality());
}

TEST_CASE("A seed gives one order on every platform, and each epoch another") {
  const Dataset shuffled = counting(10).shuffle(10, {.seed = 1});
  // Checkpoints and published results depend on this order.
  CHECK(numbers_of(shuffled) == Numbers{8, 5, 2, 9, 1, 6, 0, 4, 7, 3});
  CHECK(numbers_of(counting(10).shuffle(10, {.seed = 2})) != numbers_of(shuffled));
  CHECK(numbers_of(shuffled.iterator(1)) != numbers_of(shuffled));
  CHECK(numbers_of(shuffled.repeat(2).skip(10)) == numbers_of(shuffled.iterator(1)));

  const Dataset fixed = counting(10).shuffle(10, {.reshuffle_each_iteration = false});
  CHECK(numbers_of(fixed.iterator(1)) == numbers_of(fixed));
}

TEST_CASE("A shuffle gives each element once, and none before it has entered the buffer") {
  for (const int64_t buffer : Numbers{1, 2, 7, 49, 50, 51, INT64_MAX}) {
    const Numbers order = numbers_of(counting(50).shuffle(buffer));
    CHECK(sorted(order) == up_to(50));
    for (int64_t i = 0; i < 50; ++i) CHECK(order[i] - i < buffer);
  }
}

TEST_CASE("With room for all elements, every order is as likely") {
  const Dataset shuffled = counting(4).shuffle(4);
  std::map<Numbers, int> counts;
  for (int epoch = 0; epoch < 2400; ++epoch) ++counts[numbers_of(shuffled.iterator(epoch))];
  REQUIRE(counts.size() == 24);
  double chi_square = 0;
  for (const auto& [order, count] : counts) chi_square += (count - 100) * (count - 100) / 100.0;
  CHECK(chi_square < 49.7);  // The 99.9th percentile for 23 degrees of freedom.
}

TEST_CASE("A map gets a seed for each element of each epoch, and is not called for those that are skipped") {
  std::multiset<uint64_t> seeds;
  const Dataset mapped = counting(5).map([&](const Tensors& in, uint64_t seed) {
    seeds.insert(seed);
    return in;
  });
  numbers_of(mapped.repeat(2));
  CHECK(std::set(seeds.begin(), seeds.end()).size() == 10);
  numbers_of(mapped.skip(4));
  CHECK(seeds.size() == 11);
  CHECK(std::set(seeds.begin(), seeds.end()).size() == 10);
}

TEST_CASE("Prefetching works ahead on another thread, but no further than its buffer") {
  std::counting_semaphore<> made(0);
  std::atomic<int> calls = 0, calls_on_this_thread = 0;
  const Dataset watched = counting(100).map([&, caller = std::this_thread::get_id()](const Tensors& in) {
    ++calls;
    calls_on_this_thread += std::this_thread::get_id() == caller ? 1 : 0;
    made.release();
    return in;
  });
  {
    const Iterator iterator = watched.prefetch(3).iterator();
    iterator.next();
    for (int i = 0; i < 4; ++i) made.acquire();
  }
  CHECK(calls == 4);
  CHECK(calls_on_this_thread == 0);
}

TEST_CASE("Dropping an iterator stops its threads, even in an endless search") {
  const Dataset stuck = counting(1).concatenate(counting(3).repeat().filter([](const Tensors&) { return false; }));
  CHECK(stuck.prefetch().prefetch().iterator().next());
}

TEST_CASE("An exception arrives after the elements before it, as it was thrown, and stays") {
  const Dataset failing = counting(5).map([](const Tensors& in) {
    if (in[0].item<int>() == 2) throw std::domain_error("two");
    return in;
  });
  const Iterator iterator = failing.prefetch(4).iterator();
  CHECK(iterator.next()->at(0).item<int>() == 0);
  CHECK(iterator.next()->at(0).item<int>() == 1);
  CHECK_THROWS_AS(iterator.next(), std::domain_error);
  CHECK_THROWS_AS(iterator.next(), std::domain_error);
}

TEST_CASE("Threads that share an iterator share out its elements") {
  const Iterator iterator = counting(500).shuffle(16).prefetch().iterator();
  Numbers theirs;
  std::thread other([&] { theirs = numbers_of(iterator); });
  Numbers all = numbers_of(iterator);
  other.join();
  all.insert(all.end(), theirs.begin(), theirs.end());
  CHECK(sorted(all) == up_to(500));
}

TEST_CASE("Wrong arguments are refused when the pipeline is built") {
  CHECK_FAILS(counting(3).batch(0), "batch_size of at least 1, not 0");
  CHECK_FAILS(counting(3).shuffle(-1), "buffer_size of at least 1, not -1");
  CHECK_FAILS(counting(3).prefetch(0), "buffer_size of at least 1");
  CHECK_FAILS(counting(3).repeat(-1), "leave it out");
  CHECK_FAILS(counting(3).take(-1), "0 or more");
  CHECK_FAILS(counting(3).skip(-1), "0 or more");
  CHECK_FAILS(counting(3).shard(2, 2), "no shard 2 among 2");
  CHECK_FAILS(data::zip({}), "at least one");
  CHECK_FAILS(data::from_tensor_slices({Tensor(1)}), "a scalar");
  CHECK_FAILS(data::from_tensor_slices({Tensor(up_to(2)), Tensor(up_to(3))}), "[2] and [3]");
}

}  // namespace
}  // namespace engine::test
