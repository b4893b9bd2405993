// An optimizer of one's own, and gradients that are accumulated over several batches.
#include <unistd.h>

#include <filesystem>

#include "engine/accumulator.h"
#include "engine/array.h"
#include "engine/math.h"
#include "engine/saver.h"
#include "engine/schedules.h"
#include "test/support/eagerly.h"

namespace engine::test {
namespace {

using namespace train;
using Ids = std::vector<int32_t>;
using Maker = std::function<Optimizer(const Value& rate)>;

struct Model {
  Value loss(const Operand& ids) const { return reduce_mean(square(gather(table, ids) * scale - 1)); }
  Value weights() const { return concat({reshape(table, {-1}), scale}, 0); }

  Variable table = variable(random_tensor(float32, {6, 2}, 1), "table");
  Variable scale = variable(random_tensor(float32, {2}, 2), "scale");
  Variable step = create_global_step();
  Value rate = exponential_decay(0.1, step, 1, 0.5);
};

struct Folder {
  ~Folder() { std::filesystem::remove_all(path); }
  std::string path = std::filesystem::temp_directory_path() / ("custom_training_" + std::to_string(getpid()));
};

// Three steps of two batches each.
const std::vector<Ids> kBatches = {{0, 1, 1}, {2}, {3}, {3, 0}, {4, 1}, {1, 1, 2}};

Ids whole_batch(size_t step) {
  Ids ids = kBatches[2 * step];
  ids.insert(ids.end(), kBatches[2 * step + 1].begin(), kBatches[2 * step + 1].end());
  return ids;
}

Optimizer own_adam(const Value& rate) {
  return CustomOptimizer(
      [](Update& update) {
        Value &m = update.slots["m"], &v = update.slots["v"];
        m = 0.9 * m + 0.1 * update.gradient;
        v = 0.999 * v + 0.001 * square(update.gradient);
        const Value correction = sqrt(1 - pow(0.999, update.step)) / (1 - pow(0.9, update.step));
        update.weights = update.weights - update.settings[0] * correction * m / (sqrt(v) + 1e-8);
      },
      {.settings = {rate}, .slots = {{"m", 0}, {"v", 0}}});
}

Optimizer own_momentum(const Value& rate) {
  return CustomOptimizer(
      [](Update& update) {
        Value& velocity = update.slots["velocity"];
        velocity = 0.9 * velocity + update.gradient;
        update.weights = update.weights - update.settings[0] * velocity;
      },
      {.settings = {rate}, .slots = {{"velocity", 0}}, .updates_rows = true});
}

const std::vector<std::pair<Maker, Maker>> kOwnAndBuiltIn = {
    {own_adam, [](const Value& rate) -> Optimizer { return Adam(rate); }},
    {own_momentum, [](const Value& rate) -> Optimizer { return Momentum(rate, 0.9); }},
};

void clip(std::vector<GradientAndVariable>& pairs) {
  const std::vector<Value> clipped = clip_by_global_norm({pairs[0].gradient, pairs[1].gradient}, 0.5).values;
  for (const int i : {0, 1}) pairs[i].gradient = clipped[i];
}

Tensor after_whole_batches(const Maker& make, bool clips) {
  const InGraph in;
  const Model model;
  const Optimizer optimizer = make(model.rate);
  const Value ids = placeholder(int32, {-1});
  std::vector<GradientAndVariable> pairs = optimizer.compute_gradients(model.loss(ids));
  if (clips) clip(pairs);
  const Operation descend = optimizer.apply_gradients(pairs, {model.step});
  in.session.run(global_variables_initializer());
  for (size_t step = 0; step < 3; ++step) in.session.run(descend, {{ids, whole_batch(step)}});
  return in.session.run(model.weights());
}

TEST_CASE("A formula of one's own takes the steps of the built-in one, on embeddings and with a schedule") {
  for (const auto& [own, built_in] : kOwnAndBuiltIn) {
    CHECK(difference(after_whole_batches(own, false), after_whole_batches(built_in, false)) == "");
  }
}

TEST_CASE("Accumulated batches equal one large batch, also when clipped, and resume from a checkpoint after any") {
  for (const auto& [own, built_in] : kOwnAndBuiltIn) {
    const Folder folder;
    const InGraph in;
    const Model model;
    const Value ids = placeholder(int32, {-1});
    const GradientAccumulator accumulator(own(model.rate));
    const Operation add = accumulator.add(model.loss(ids), {.weight = size(ids)});
    std::vector<GradientAndVariable> means = accumulator.gradients();
    clip(means);
    const Operation apply = accumulator.apply_gradients(means, {model.step});
    const Saver saver;
    Session session;
    session.run(global_variables_initializer());
    for (size_t i = 0; i < kBatches.size(); ++i) {
      session.run(add, {{ids, kBatches[i]}});
      saver.save(session, folder.path);
      saver.restore(session = Session(), folder.path);
      if (i % 2 == 1) session.run(apply);
    }
    CHECK(difference(session.run(model.weights()), after_whole_batches(built_in, true)) == "");
    CHECK(session.run(model.step).item<int>() == 3);
    CHECK_FAILS(session.run(apply), "no batch has been added");
    CHECK(session.run(model.step).item<int>() == 3);
  }
}

TEST_CASE("Both work eagerly, and resume there in a new program") {
  for (const auto& [own, built_in] : kOwnAndBuiltIn) {
    const Folder folder;
    Tensor weights;
    for (const size_t first : {0, 3}) {
      const Eagerly eagerly;
      const Model model;
      const GradientAccumulator accumulator(own(model.rate));
      if (first > 0) {
        Saver().restore(folder.path);
        CHECK(eval(accumulator.total_weight()).item<int>() == 1);
      }
      for (size_t i = first; i < first + 3; ++i) {
        const GradientTape tape;
        accumulator.add(model.loss(kBatches[i]), {.weight = std::ssize(kBatches[i])});
        if (i % 2 == 1) accumulator.apply({model.step});
      }
      Saver().save(folder.path);
      weights = eval(model.weights());
    }
    CHECK(difference(weights, after_whole_batches(built_in, false)) == "");
  }
}

TEST_CASE_METHOD(InGraph,
                 "Sums and steps too small for a 16-bit variable add up, and an empty batch counts for nothing") {
  const Variable weight = variable(ones({}, bfloat16));
  const Value slope = placeholder(bfloat16, {}), count = placeholder(int32, {});
  const GradientAccumulator accumulator{CustomOptimizer([](Update& u) { u.weights = u.weights - u.gradient / 1024; })};
  const Operation add = accumulator.add(weight * slope, {.weight = count}), apply = accumulator.apply();
  session.run(global_variables_initializer());
  for (int step = 0; step < 64; ++step) {
    for (const int n : {512, 1}) session.run(add, {{slope, parse_tensor("bfloat16 1")}, {count, n}});
    session.run(add, {{slope, parse_tensor("bfloat16 nan")}, {count, 0}});
    session.run(apply);
  }
  CHECK(session.run(weight).item<double>() == 0.9375);
  CHECK_FAILS(session.run(add, {{slope, parse_tensor("bfloat16 1")}, {count, -1}}), "weight cannot be");
  CHECK(session.run(accumulator.total_weight()).item<double>() == 0);
}

TEST_CASE_METHOD(InGraph, "Mistakes in a rule, and a step before any batch, are named") {
  const Value loss = reduce_sum(variable(zeros({2}), "w"));
  CHECK_FAILS(CustomOptimizer([](Update& u) { u.weights = reduce_sum(u.weights); }).minimize(loss), "variable 'w'");
  CHECK_FAILS(CustomOptimizer([](Update& u) { u.slots["m"] = u.gradient; }).minimize(loss), "the slot 'm'");
  CHECK_FAILS(GradientAccumulator(Adam()).apply(), "call add() first");
}

}  // namespace
}  // namespace engine::test
