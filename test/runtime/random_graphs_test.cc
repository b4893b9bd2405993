// Random graphs give the same results and the same variables with every optimization as with none.
#include <cstdlib>
#include <random>

#include "engine/engine.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

// Matrices of a few sizes, so that values can be combined often. Each may have any number of consumers.
class RandomGraph {
 public:
  RandomGraph(uint32_t seed, DType type) : random_(seed), type_(type) {
    sizes_ = {1, 2 + pick(3), seed % 4 == 0 ? 24 + pick(20) : 4};
    values_ = {input({size(), size()})};
    for (int count = 3 + pick(14); count > 0; --count) values_.push_back(node(pick(2) == 0 ? values_.back() : any()));
    Value loss = reduce_mean(square(values_.back())) + reduce_mean(any() * 0.5);
    loss = loss + reduce_mean(weights({size(), size()}));
    for (const Value& value : values_) {
      if (pick(5) == 0) spec.fetches.emplace_back(pick(2) == 0 ? value : reshape(value, {-1}));
    }
    if (pick(2) == 0) spec.fetches.emplace_back(loss);
    switch (pick(4)) {
      case 0: spec.targets.emplace_back(train::GradientDescent(0.1).minimize(loss)); break;
      case 1: spec.targets.emplace_back(train::Momentum(0.1, 0.5).minimize(loss)); break;
      case 2: spec.targets.emplace_back(train::Adam(0.1, {.epsilon = 0.1}).minimize(loss)); break;
      default: spec.fetches.emplace_back(loss);
    }
  }

  RunSpec spec;

 private:
  int pick(int count) { return static_cast<int>(random_() % count); }
  int64_t size() { return sizes_[pick(3)]; }
  Value any() { return values_[pick(std::ssize(values_))]; }

  Value input(const Shape& shape) {
    spec.feeds.push_back({values_.emplace_back(placeholder(type_, shape)), random_tensor(type_, shape, random_())});
    return values_.back();
  }

  Variable weights(const Shape& shape) {
    const Variable made = variable(random_tensor(type_, shape, random_()));
    values_.push_back(made);
    return made;
  }

  // An old value that broadcasts to `shape`, or has it if it must, or else a new one.
  Value partner(const Shape& shape, bool may_broadcast = true) {
    const auto fits = [&](const Value& old, int axis) {
      return old.shape()[axis] == shape[axis] || (may_broadcast && old.shape()[axis] == 1);
    };
    for (int tries = 0; tries < 3; ++tries) {
      if (const Value old = any(); fits(old, 0) && fits(old, 1)) return old;
    }
    const Shape made = {may_broadcast && pick(3) == 0 ? 1 : shape[0], shape[1]};
    if (pick(4) == 0) return constant(random_tensor(type_, made, random_()));
    return pick(3) == 0 ? input(made) : Value(weights(made));
  }

  Value node(Value a) {  // A copy, since `values_` may grow.
    const Shape shape = a.shape();
    const int64_t rows = shape[0], columns = shape[1];
    const int axis = pick(2);
    switch (pick(24)) {
      case 0: return a + partner(shape);
      case 1: return partner(shape) - a;
      case 2: return a * partner(shape);
      case 3: return a / (square(partner(shape)) + 1);
      case 4: return tanh(a);
      case 5: return nn::relu(a + 0.01);
      case 6: return where(a < 0.123, partner(shape), -a);
      case 7: return -(a * 1 + 0) / 4;
      case 8: return reshape(a, {columns, rows});
      case 9: return reshape(sin(reshape(a, {-1})), shape);
      case 10: return transpose(a);
      case 11: return broadcast_to(partner(shape), shape);
      case 12: return reduce_mean(a, axis, {.keepdims = true});
      case 13: return expand_dims(reduce_sum(a * 0.1, axis), axis);
      case 14: return slice(a, {rows / 2, 0}, {-1, (columns + 1) / 2});
      case 15: return split(concat({a, partner(shape, false)}, axis), 2, axis)[pick(2)];
      case 16: return nn::softmax(a);
      case 17: return gather(a, {rows - 1, 0, 0});
      case 18: return cond(reduce_mean(a) > 0.0123, [&] { return a * 2; }, [&] { return cos(a); });
      case 19: return written(a);
      case 20: return convolved(a);
      default: {
        const Shape other = {columns, size()};
        const Value product = matmul(a, partner(other, false)) / static_cast<double>(columns);
        return axis == 0 ? product : matmul(tanh(product), partner(other, false), {.transpose_b = true}) * 0.2;
      }
    }
  }

  // Reads a variable before a write, and perhaps after it.
  Value written(const Value& a) {
    const Variable state = variable(random_tensor(type_, a.shape(), random_()), "state", {.trainable = false});
    const Value after = pick(2) == 0 ? assign(state, tanh(a) - state) : assign_add(state, a * 0.1);
    spec.targets.emplace_back(after);
    return pick(2) == 0 ? a * state : a + after;
  }

  Value convolved(const Value& a) {
    const int64_t side = 1 + pick(3), channels = size();
    const Value filter = reshape(weights({side * side, channels}), {side, side, 1, channels}) * 0.2;
    Value images = nn::conv2d(reshape(a, {1, a.shape()[0], -1, 1}), filter, {.padding = nn::Padding::same});
    images = nn::relu(images + partner({1, channels}));
    return reduce_mean(nn::avg_pool(images, {.padding = nn::Padding::same}), {0, 1});
  }

  std::mt19937 random_;
  DType type_;
  std::vector<int64_t> sizes_;
  std::vector<Value> values_;
};

TEST_CASE("Random graphs and their training steps are the same optimized and not") {
  const uint32_t seeds = std::getenv("ENGINE_TEST_FULL") != nullptr ? 20'000 : 1000;
  const std::vector<std::string> sets = list_instruction_sets();
  for (uint32_t seed = 0; seed < seeds; ++seed) {
    INFO("seed " << seed);
    const Scope scope = Graph().as_default();
    const DType type = seed % 3 == 0 ? float64 : float32;
    const RandomGraph graph(seed, type);
    const auto two_steps = [&](const std::vector<std::string>& disabled) {
      const Session session(
          {.threads = 2, .instruction_set = sets[seed / 3 % sets.size()], .disabled_passes = disabled});
      session.run(global_variables_initializer());
      session.run(graph.spec);
      const Results fetched = session.run(graph.spec), variables = session.run({.fetches = global_variables()});
      std::vector<Tensor> all(fetched.begin(), fetched.end());
      all.insert(all.end(), variables.begin(), variables.end());
      return all;
    };
    std::vector<Tensor> optimized, plain;
    CHECK_NOTHROW(optimized = two_steps({}), plain = two_steps({"all"}));
    for (size_t i = 0; i < plain.size(); ++i)
      CHECK(difference(optimized[i], plain[i], type == float32 ? 1e-4 : 1e-9) == "");
  }
}

}  // namespace
}  // namespace engine::test
