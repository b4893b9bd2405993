// Saving and restoring the position of an iterator.
#include <random>

#include "test/data/support.h"

namespace engine::test {
namespace {

Tensor position_after(const Dataset& dataset, int count) {
  const Iterator iterator = dataset.iterator(0);
  for (int i = 0; i < count; ++i) iterator.next();
  return iterator.save_state();
}

Numbers numbers_after(const Dataset& dataset, int count) {
  const Iterator iterator = dataset.iterator(0);
  for (int i = 0; i < count; ++i) iterator.next();
  return numbers_of(iterator);
}

Iterator resumed(const Dataset& dataset, const Tensor& position) {
  Iterator iterator = dataset.iterator();
  iterator.restore_state(position);
  return iterator;
}

// One number that depends on all of an element's, so that any step can follow.
Tensors digest(const Tensors& element, uint64_t seed) {
  for (const Tensor& tensor : element) {
    for (const uint64_t number : tensor.to_vector<uint64_t>()) seed = seed * 31 + number;
  }
  return {Tensor(static_cast<int64_t>(seed % 1000))};
}

Dataset random_pipeline(std::mt19937& random, int depth) {
  const auto below = [&](int limit) { return static_cast<int64_t>(random() % limit); };
  if (depth == 0) return counting(below(16));
  const Dataset input = random_pipeline(random, depth - 1);
  const auto unless_refused = [&](const auto& step) {
    Dataset result = input;
    error_of([&] { result = step(); });
    return result;
  };
  switch (below(13)) {
    case 0: return input.batch(1 + below(3), {.drop_remainder = below(2) == 0}).map(digest);
    case 1: return input.repeat(1 + below(3));
    case 2: return input.repeat().take(below(30));
    case 3: return input.prefetch(1 + below(3));
    case 4: return input.map(digest, {.seed = below(9)});
    case 5: return input.filter([](const Tensors& in) { return in[0].item<int>() % 3 != 0; });
    case 6: return unless_refused([&] { return input.skip(below(4)); });
    case 7: return unless_refused([&] { return input.shard(2, below(2)); });
    case 10:
      // A filter of random numbers keeps another count in each epoch, which a split refuses.
      if (!input.cardinality()) return Dataset(input);
      return unless_refused([&] { return input.split(0.3, {.seed = below(9)}).second; });
    case 8: return data::zip({input, random_pipeline(random, depth / 2)}).map(digest);
    case 9: return input.concatenate(random_pipeline(random, depth / 2));
    default: return input.shuffle(1 + below(12), {.seed = below(9)});
  }
}

TEST_CASE("Any pipeline, resumed anywhere, gives what an unbroken pass gives") {
  for (uint32_t seed = 0; seed < 200; ++seed) {
    INFO("seed " << seed);
    std::mt19937 random(seed);
    check_resumes(random_pipeline(random, 1 + static_cast<int>(seed % 5)));
  }
}

TEST_CASE("A shuffle resumes while its buffer fills, turns over and drains") {
  for (const int64_t buffer : Numbers{1, 2, 3, 10, 29, 30, 31, INT64_MAX}) check_resumes(counting(30).shuffle(buffer));
}

TEST_CASE("A position is a few numbers, and restoring it does not replay earlier epochs") {
  int reads = 0;
  const Dataset counted = counting(100).filter([&](const Tensors&) { return ++reads > 0; });

  const Dataset shuffled_first = counted.shuffle(100).batch(10).repeat();
  const Tensor position = position_after(shuffled_first, 505);
  CHECK(position.size() < 12);
  reads = 0;
  resumed(shuffled_first, position);
  CHECK(reads == 100);

  const Dataset repeated_first = counted.repeat().shuffle(20);
  const Tensor later = position_after(repeated_first, 5000);
  reads = 0;
  resumed(repeated_first, later);
  CHECK(reads < 200);
}

TEST_CASE("A finished run can be resumed for more epochs, with other prefetching") {
  const Dataset epoch = counting(7).shuffle(7).batch(3);
  const Iterator first = epoch.repeat(1).prefetch().iterator(0);
  numbers_of(first);
  CHECK(numbers_of(resumed(epoch.repeat(2), first.save_state())) == numbers_of(epoch.iterator(1)));
}

TEST_CASE("A shuffle that had begun to drain refuses an input that has grown") {
  const Tensor position = position_after(counting(7).repeat(1).shuffle(4), 6);
  CHECK_FAILS(resumed(counting(7).repeat(2).shuffle(4), position), "does not fit the data");
}

TEST_CASE("Every shard resumes from the position of the first") {
  const auto share = [](int64_t index) {
    return counting(12).shuffle(5).repeat(2).shard(3, index).shuffle(2).batch(2);
  };
  for (const int64_t index : Numbers{1, 2}) {
    CHECK(numbers_of(resumed(share(index), position_after(share(0), 1))) == numbers_after(share(index), 1));
  }
}

TEST_CASE("A position that an earlier version saved still works") {
  const Dataset dataset = counting(10).shuffle(4, {.seed = 5}).batch(3).repeat(2);
  const Numbers saved = {1, -6666027785489566677, 0, 1, 6, 3, 0, 0, 7129818663848958688};
  CHECK(numbers_of(resumed(dataset, saved)) == numbers_after(dataset, 5));
  CHECK(resumed(dataset, saved).save_state().to_vector<int64_t>() == saved);

  // With what release 0.1 gave after it. The positions of these two steps have another layout in version 2.
  const Dataset nested = counting(5).concatenate(counting(2)).concatenate(counting(1)).shuffle(4).shard(2, 1).repeat(2);
  const Iterator iterator =
      resumed(nested, Numbers{1, 414898525085523609, 0, 0, 2, 7, 4, 0, 0, 0, 0, 5866806094777570723});
  CHECK(iterator.next()->at(0).item<int>() == 0);
  CHECK(numbers_of(resumed(nested, iterator.save_state())) == Numbers{0, 2, 0, 1, 1});
}

TEST_CASE("A damaged or foreign position is refused, and the iterator stays where it was") {
  const Dataset dataset = counting(9).shuffle(3).batch(2);
  Iterator iterator = dataset.iterator(0);
  iterator.next();
  const Tensor position = position_after(dataset, 3);
  for (int64_t i = 0; i < position.size(); ++i) {
    Tensor damaged = position.clone();
    damaged.values<int64_t>()[i] ^= 1;
    CHECK_FAILS(iterator.restore_state(damaged), "damaged");
  }
  CHECK_FAILS(iterator.restore_state(Tensor(1.5)), "not the position of an iterator");
  for (const Dataset& other : {counting(8).shuffle(3).batch(2), counting(9).shuffle(3).batch(3), counting(9).batch(2),
                               counting(9).shuffle(3, {.seed = 1}).batch(2)}) {
    CHECK_FAILS(iterator.restore_state(position_after(other, 1)), "another input pipeline");
  }
  CHECK(numbers_of(iterator) == numbers_after(dataset, 1));
}

TEST_CASE("Neither a failed read nor a failed restore loses an element") {
  bool is_broken = false;
  const Dataset dataset = counting(12)
                              .map([&](const Tensors& in) {
                                if (is_broken) throw Error(ErrorCode::unavailable, "offline");
                                return in;
                              })
                              .shuffle(4)
                              .batch(2);
  const Numbers rest = numbers_after(dataset, 1);
  const Tensor later = position_after(dataset, 3);
  Iterator reader = resumed(dataset, position_after(dataset, 1)), restorer = resumed(dataset, reader.save_state());

  is_broken = true;
  CHECK_FAILS(reader.next(), "offline");
  CHECK_FAILS(restorer.restore_state(later), "offline");
  is_broken = false;
  reader.restore_state(reader.save_state());
  CHECK(numbers_of(reader) == rest);
  CHECK(numbers_of(restorer) == rest);
}

}  // namespace
}  // namespace engine::test
