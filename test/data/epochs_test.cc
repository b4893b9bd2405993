// Which order each pass over a shuffled dataset gets.
#include <set>

#include "engine/engine.h"
#include "test/data/support.h"

namespace engine::test {
namespace {

using Orders = std::vector<Numbers>;

Orders passes_over(const Dataset& dataset) {
  Orders orders;
  for (int epoch = 0; epoch < 4; ++epoch) orders.push_back(numbers_of(dataset.iterator()));
  return orders;
}

bool all_differ(const Orders& orders) { return std::set(orders.begin(), orders.end()).size() == orders.size(); }

Tensors draw(const Tensors& /*element*/, uint64_t seed) { return {Tensor(static_cast<int64_t>(seed))}; }

TEST_CASE_METHOD(InGraph, "Each iterator of a shuffled dataset gives the next epoch") {
  const Dataset shuffled = counting(20).shuffle(20, {.seed = 1}).batch(3).prefetch();
  const Orders orders = passes_over(shuffled);
  CHECK(all_differ(orders));
  for (int epoch = 0; epoch < 4; ++epoch) CHECK(numbers_of(shuffled.iterator(epoch)) == orders[epoch]);

  Numbers looped;
  for (const Tensors& batch : shuffled) {
    for (const int64_t number : batch[0].values<int64_t>()) looped.push_back(number);
  }
  CHECK(looped == numbers_of(shuffled.iterator(4)));
}

TEST_CASE_METHOD(InGraph, "A pipeline that is built on anew in each epoch still moves on") {
  const Dataset rows = counting(20), other_rows = counting(20), seeded = counting(20).shuffle(20, {.seed = 1});
  Orders reshuffled, rebatched, rezipped;
  for (int epoch = 0; epoch < 4; ++epoch) {
    reshuffled.push_back(numbers_of(rows.shuffle(20).iterator()));
    rebatched.push_back(numbers_of(seeded.batch(2).iterator()));
    rezipped.push_back(numbers_of(data::zip({counting(20), other_rows.shuffle(20)}).iterator()));
  }
  CHECK(all_differ(reshuffled));
  CHECK(all_differ(rebatched));
  CHECK(all_differ(rezipped));
}

TEST_CASE_METHOD(InGraph, "A pipeline that is built anew from its source on moves on, as set_random_seed decides") {
  const std::string array = scratch_file("epochs.npy");
  write_npy(Tensor(up_to(20)), array);
  const std::string table = scratch_file("epochs.csv", "a\n0\n1\n2\n3\n4\n5\n6\n7\n8\n9\n");
  const std::vector<std::function<Dataset()>> sources = {
      [] { return counting(20); },
      [] { return counting(21).map([](const Tensors& in, uint64_t) { return in; }, {.seed = 1}); },
      [&] { return data::from_npy(array); }, [&] { return data::from_csv(table, {{{"a"}}}); }};
  for (const auto& source : sources) {
    const auto run = [&] {
      Orders orders;
      for (int epoch = 0; epoch < 4; ++epoch) orders.push_back(numbers_of(source().shuffle(20).batch(4).iterator()));
      return orders;
    };
    CHECK(all_differ(run()));
  }
  for (const auto& source : sources) {
    set_random_seed(1);
    const Orders kept = passes_over(source().shuffle(20));
    set_random_seed(1);
    for (const Numbers& order : kept) CHECK(numbers_of(source().shuffle(20).batch(4).iterator()) == order);
  }
}

TEST_CASE_METHOD(InGraph, "Features and labels that are built anew in each epoch stay paired, zipped or not") {
  std::vector<std::string> names;
  for (const int64_t number : up_to(20)) names.push_back(std::to_string(number));
  const auto features = [] { return counting(20).shuffle(20); };
  const auto labels = [&] { return data::from_tensor_slices({Tensor(names)}).shuffle(20); };
  for (int epoch = 0; epoch < 3; ++epoch) {
    const Numbers order = numbers_of(features().iterator());
    auto number = order.begin();
    for (const Tensors& label : labels()) CHECK(label[0].item<std::string>() == names[*number++]);
  }
  passes_over(features());
  for (const Tensors& pair : data::zip({features(), labels()})) {
    CHECK(pair[1].item<std::string>() == names[pair[0].item<int>()]);
  }
}

TEST_CASE_METHOD(InGraph, "set_random_seed decides the orders and the random numbers, and starts them again") {
  for (const Dataset& dataset : {counting(20).shuffle(20), counting(20).map(draw)}) {
    set_random_seed(1);
    const Orders first = passes_over(dataset);
    CHECK(all_differ(first));
    set_random_seed(2);
    CHECK(passes_over(dataset)[0] != first[0]);
    CHECK(numbers_of(dataset.iterator(1)) != first[1]);
    set_random_seed(1);
    CHECK(passes_over(dataset) == first);
  }
}

TEST_CASE_METHOD(InGraph, "A seed of the step's own, or a fixed order, is the same whatever else happens") {
  const Dataset rows = counting(20);
  const auto orders = [&] {
    return std::vector{passes_over(rows.shuffle(20, {.seed = 0})), passes_over(rows.map(draw, {.seed = 3})),
                       passes_over(rows.shuffle(20, {.reshuffle_each_iteration = false}))};
  };
  const std::vector<Orders> before = orders();
  CHECK(orders() == before);
  set_random_seed(9);
  CHECK(orders() == before);
}

TEST_CASE_METHOD(InGraph, "Datasets that are shuffled alike stay in step, whoever reads their rows") {
  set_random_seed(4);
  const Dataset inputs = counting(20), labels = counting(20);
  passes_over(inputs.batch(2));
  CHECK(passes_over(inputs.shuffle(20)) == passes_over(labels.shuffle(20)));
}

TEST_CASE_METHOD(InGraph, "A resumed run keeps its seed to the end of the pass, and goes on with the next epoch") {
  set_random_seed(5);
  const Dataset unbroken = counting(20).shuffle(20), resumed = counting(20).shuffle(20);
  passes_over(unbroken);
  const Iterator fifth = unbroken.iterator();
  fifth.next();

  Iterator restored = resumed.iterator();
  restored.restore_state(fifth.save_state());
  CHECK(passes_over(resumed) == passes_over(unbroken));

  set_random_seed(6);
  restored = resumed.iterator();
  restored.restore_state(fifth.save_state());
  CHECK(numbers_of(restored) == numbers_of(fifth));
}

}  // namespace
}  // namespace engine::test
