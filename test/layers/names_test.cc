// The names of layers follow the order of construction, and never that of the calls.
#include <algorithm>
#include <numeric>
#include <set>

#include "engine/array.h"
#include "engine/layers.h"
#include "test/support/eagerly.h"

namespace engine::test {
namespace {

using namespace layers;
using Names = std::vector<std::string>;
using Layers = std::vector<const Layer*>;

// Stands for the compiler, which may evaluate the operands of one expression in any order.
struct Order {
  Value call(const Layers& layers) const {
    std::vector<size_t> places(layers.size());
    std::iota(places.begin(), places.end(), 0);
    for (int i = 0; i < permutation; ++i) std::ranges::next_permutation(places);
    for (const size_t place : places) (*layers[place])(ones({1, 2}));
    return ones({1, 2});
  }
  int permutation;
};

class Block : public Layer {
 public:
  explicit Block(Order order, const Layer* given = nullptr) : Layer("block"), order_(order), given_(given) {}
  Dense gate{2}, up{2};

 private:
  Value call(const Value& /*input*/, Mode /*mode*/) const override {
    return order_.call(given_ != nullptr ? Layers{given_, &gate, &up} : Layers{&gate, &up});
  }
  Order order_;
  const Layer* given_;
};

Names names_of(const Layers& layers) {
  Names names;
  for (const Layer* layer : layers) names.push_back(layer->name());
  return names;
}

// In every order of up to four calls, in a graph and in eager mode.
void check_names(const std::function<Names(Order)>& build, const Names& expected) {
  for (int permutation = 0; permutation < 24; ++permutation) {
    const InGraph built;
    CHECK(build({permutation}) == expected);
    const Eagerly eagerly;
    CHECK(build({permutation}) == expected);
  }
}

TEST_CASE("Layers of one kind, or of one given name, are numbered as they were constructed") {
  check_names(
      [](Order order) {
        const Dense first(2);
        order.call({&first});
        const Dense gate(2), up(2), left(2, {.name = "side"}), right(2, {.name = "side"});
        order.call({&gate, &up, &left, &right});
        CHECK(up.variables()[0].name() == "dense_2/kernel");
        return names_of({&first, &gate, &up, &left, &right});
      },
      {"dense", "dense_1", "dense_2", "side", "side_1"});
}

TEST_CASE("The members of a layer are numbered within it") {
  check_names(
      [](Order order) {
        const Dense stem(2);
        const Block one(order), two(order);
        const Dense head(2);
        order.call({&stem, &one, &two, &head});
        return names_of({&stem, &one.gate, &one.up, &two.gate, &two.up, &head});
      },
      {"dense", "block/dense", "block/dense_1", "block_1/dense", "block_1/dense_1", "dense_5"});
}

TEST_CASE("So are the layers that a layer is given, or that a Lambda captures") {
  check_names(
      [](Order order) {
        const Dense gate(2), up(2), given(2);
        const Lambda lambda([&](const Value&) { return order.call({&gate, &up}); });
        const Block block(order, &given);
        order.call({&lambda, &block});
        return names_of({&gate, &up, &block.gate, &block.up, &given});
      },
      {"lambda/dense", "lambda/dense_1", "block/dense", "block/dense_1", "block/dense_4"});
}

TEST_CASE("What a Sequential holds takes no name from the layers outside it") {
  check_names(
      [](Order order) {
        const Dense early(2), late(2);
        const Sequential encoder({Dense(2), Block(order), Dense(2)}), decoder({late, early});
        const Dense head(2);
        order.call({&encoder, &decoder, &head});
        Names names = names_of({&early, &late, &head});
        names.push_back(encoder.variables().back().name());
        return names;
      },
      {"sequential_1/dense", "sequential_1/dense_1", "dense", "sequential/dense_1/bias"});
}

TEST_CASE("A model's names do not depend on the models of other graphs") {
  const InGraph first;
  const Dense unused(2), used(2);
  used(ones({1, 2}));
  const InGraph second;
  const Dense one(2), two(2);
  one(ones({1, 2}));
  const InGraph third;
  two(ones({1, 2}));
  CHECK(names_of({&used, &one, &two}) == Names{"dense_1", "dense", "dense"});
}

TEST_CASE("A layer that Sequentials share is named in the first that was constructed") {
  check_names(
      [](Order order) {
        const Dense shared(2), left(2), right(2);
        const Sequential one({shared, left}), two({shared, right}), three({shared}, "probe");
        order.call({&one, &two, &three});
        return names_of({&shared, &left, &right});
      },
      {"sequential/dense", "sequential/dense_1", "sequential_1/dense"});
}

}  // namespace
}  // namespace engine::test
