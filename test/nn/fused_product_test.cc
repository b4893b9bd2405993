// Products that take in the ops around them, or keep their weights packed, give what the plain ops give.
#include "engine/device/fused_product.h"

#include <array>
#include <atomic>
#include <limits>
#include <random>
#include <thread>

#include "engine/activations.h"
#include "engine/array.h"
#include "engine/compiler/products.h"
#include "engine/device/cpu.h"
#include "engine/gradients.h"
#include "engine/graph/build.h"
#include "engine/graph/graph_data.h"
#include "engine/linalg.h"
#include "engine/math.h"
#include "engine/nn.h"
#include "engine/optimizers.h"
#include "engine/runtime/environment.h"
#include "engine/variables.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

// Small whole numbers: their sums of products are exact in any order, and pooling meets many ties.
Tensor whole_numbers(const Shape& shape, uint32_t seed) {
  return random_tensor(float32, shape, seed, -3, 3).cast(int32).cast(float32);
}

class RandomLayers : InGraph {
 public:
  explicit RandomLayers(uint32_t seed) : random_(seed) {}

  int64_t one_of(const std::vector<int64_t>& choices) { return choices[random_() % choices.size()]; }
  bool one_in(uint32_t count) { return random_() % count == 0; }

  Value input(const Shape& shape, bool with_specials = false) {
    Tensor data = whole_numbers(shape, random_());
    for (const float special : {std::numeric_limits<float>::quiet_NaN(), std::numeric_limits<float>::infinity()}) {
      if (with_specials) static_cast<float*>(data.data())[random_() % data.size()] = one_in(2) ? special : -special;
    }
    sources_.push_back(placeholder(float32, shape));
    feeds_.push_back({sources_.back(), data});
    return sources_.back();
  }

  Value weights(const Shape& shape) {
    if (one_in(3)) return input(shape);
    const Tensor data = whole_numbers(shape, random_());
    return sources_.emplace_back(one_in(2) ? constant(data) : Value(variable(data)));
  }

  // Some of what may follow a product, and now and then a fetch from the middle.
  Value tail(Value y, bool with_specials = false) {
    const Shape shape = y.shape();
    if (!one_in(4)) y = y + weights({shape[-1]});
    if (one_in(3)) y = weights({shape[-1]}) * y + weights({shape[-1]});
    if (one_in(8)) fetches_.push_back(y);
    if (one_in(3) || with_specials) y = input(shape, with_specials) + y;
    return one_in(4) ? y : one_in(2) ? nn::relu(y) : nn::relu6(y);
  }

  void check(const Value& result, bool with_gradients) {
    fetches_.push_back(result);
    if (with_gradients) {
      const std::vector<Value> sources = sources_;
      for (const Value& grad : gradients(reduce_sum(result * input(result.shape())), sources)) fetches_.push_back(grad);
    }
    const Session plain({.threads = 1, .disabled_passes = {"all"}});
    plain.run(global_variables_initializer());
    const Results wanted = plain.run({.feeds = feeds_, .fetches = fetches_});
    for (const std::string& set : list_instruction_sets()) {
      const int threads = static_cast<int>(one_of({1, 2, 3, 16}));
      const Results got =
          plain.with_options({.threads = threads, .instruction_set = set}).run({.feeds = feeds_, .fetches = fetches_});
      for (size_t i = 0; i < wanted.size(); ++i) {
        INFO(fetches_[i] << " on " << set << " with " << threads << " threads");
        CHECK(difference(got[i], wanted[i], 0) == "");
      }
    }
  }

 private:
  std::mt19937 random_;
  std::vector<Value> sources_, fetches_;
  std::vector<Feed> feeds_;
};

TEST_CASE("Random dense layers and their gradients are the same when fused") {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    RandomLayers random(seed);
    const int64_t rows = random.one_of({1, 3, 8, 32, 103}), depth = random.one_of({1, 16, 70, 900});
    const int64_t width = random.one_of({1, 2, 10, 64, 83, 200});
    const bool transposes = random.one_in(3), is_batched = random.one_in(4), with_specials = random.one_in(5);
    const Value x = random.input(is_batched ? Shape{2, rows, depth} : Shape{rows, depth});
    Shape shape = transposes ? Shape{width, depth} : Shape{depth, width};
    if (is_batched && random.one_in(2)) shape = {2, shape[0], shape[1]};
    const Value hidden = random.tail(matmul(x, random.weights(shape), {.transpose_b = transposes}), with_specials);
    const Value flat = reshape(hidden, {-1, width});
    random.check(with_specials ? hidden : random.tail(matmul(flat, random.weights({width, 5}))), !with_specials);
  }
}

TEST_CASE("Random convolutions with padding and pooling, and their gradients, are the same when fused") {
  for (uint32_t seed = 0; seed < 120; ++seed) {
    CAPTURE(seed);
    RandomLayers random(seed);
    const int64_t channels = random.one_of({1, 3, 16, 20}), taps = random.one_of({1, 2, 3, 3, 3});
    Value x =
        random.input({random.one_of({1, 2, 5}), random.one_of({7, 12, 25}), random.one_of({7, 14, 19}), channels});
    if (random.one_in(2)) x = nn::relu(x);
    if (random.one_in(4)) x = pad(x, Tensor(std::vector<int64_t>{0, 0, 0, 1, 2, 1, 0, 0}, {4, 2}));
    const nn::ConvOptions options = {.strides = {random.one_of({1, 1, 2})},
                                     .padding = random.one_in(2) ? nn::Padding::same : nn::Padding::valid};
    const int64_t groups = channels > 3 && random.one_in(6) ? 2 : 1;
    const Value sums =
        random.one_in(4)
            ? nn::depthwise_conv2d(x, random.weights({taps, taps, channels, 1}), options)
            : nn::conv2d(x, random.weights({taps, taps, channels / groups, random.one_of({2, 18, 32, 70})}), options);
    const bool with_specials = random.one_in(6);
    Value y = random.tail(sums, with_specials);
    if (!random.one_in(4)) {
      const std::vector<int64_t> window = {random.one_of({2, 2, 2, 1, 3}), random.one_of({2, 2, 2, 3})};
      y = nn::max_pool(y, {.ksize = window,
                           .strides = random.one_in(6) ? std::vector<int64_t>{1} : window,
                           .padding = random.one_in(4) ? nn::Padding::same : nn::Padding::valid});
    }
    random.check(y, !random.one_in(4));
  }
}

// The ops that are left of computing `fetches` from `x`, views apart.
std::string ops_left(const Value& x, const std::vector<Value>& fetches) {
  using namespace internal;
  Environment environment(cpu_kernels(), 1);
  const Source source(Access::data(x.graph()).shared_from_this(),
                      {.feeds = {Access::output(x)}, .fetches = to_outputs(fetches)});
  Specialized program = specialize(source, std::vector{Access::output(x).info()}, cpu_kernels(), environment, Passes());
  fuse_products(program, cpu_kernels());
  std::string ops;
  for (const Node* node : program.nodes) {
    if (node->def->is_view) continue;
    ops += (ops.empty() ? "" : ", ") + (node->type == kFusedProduct ? FusedProduct::of(*node).ops : node->type);
  }
  return ops;
}

TEST_CASE_METHOD(InGraph, "A convolution takes in its padding, bias, ReLU and pooling") {
  const Value x = placeholder(float32, {2, 8, 8, 3});
  const Value filter = constant(whole_numbers({3, 3, 3, 4}, 1)), bias = constant(whole_numbers({4}, 2));
  const Value padded = pad(x, Tensor(std::vector<int64_t>{0, 0, 1, 1, 1, 1, 0, 0}, {4, 2}));
  const Value active = nn::relu(nn::bias_add(nn::conv2d(padded, filter), bias)), pooled = nn::max_pool(active);
  CHECK(ops_left(x, {pooled}) == "Conv2D AddV2 Relu MaxPool");
  CHECK(ops_left(x, {pooled, active}) == "Conv2D AddV2 Relu, MaxPool");
  CHECK(ops_left(x, gradients(reduce_sum(pooled), {bias})) == "Conv2D AddV2 Relu MaxPool, ReluGrad, _Unpool, Sum");
  CHECK(ops_left(x, gradients(reduce_sum(pooled), {filter})).ends_with(", _Unpool Conv2DBackpropFilter"));
}

TEST_CASE("A large gradient that goes into its update block by block trains the same") {
  const std::array<int64_t, 3> shapes[] = {{5, 300, 451}, {40, 131, 1100}, {1, 2100, 70}, {290, 600, 610}};
  for (uint32_t seed = 0; const auto& [batch, inputs, outputs] : shapes) {
    const InGraph here;
    const bool transposes = seed == 1;
    const Value x = placeholder(float32, {batch, inputs});
    const Variable weights =
        variable(whole_numbers(transposes ? Shape{outputs, inputs} : Shape{inputs, outputs}, seed));
    const Value loss = reduce_sum(matmul(x, weights, {.transpose_b = transposes}) * whole_numbers({batch, outputs}, 9));
    const Operation step = seed % 2 == 0 ? train::Momentum(0.5, 0.25).minimize(loss) : train::Adam(0.1).minimize(loss);
    const auto train = [&](const SessionOptions& options) {
      const Session session(options);
      session.run(global_variables_initializer());
      for (uint32_t i = 0; i < 2; ++i) session.run(step, {{x, whole_numbers({batch, inputs}, i)}});
      return session.run(weights);
    };
    const Tensor wanted = train({.disabled_passes = {"products"}});
    for (const std::string& set : list_instruction_sets()) {
      CHECK(difference(train({.threads = static_cast<int>(seed * 3 + 1), .instruction_set = set}), wanted, 0) == "");
    }
    ++seed;
  }
}

TEST_CASE_METHOD(InGraph, "A variable can be updated by a product of its own rows") {
  const Variable square = variable(whole_numbers({400, 400}, 0));
  const Value rows = slice(square, {0, 0}, {8, 400});
  const Operation step = assign_sub(square, 2 * matmul(rows, rows, {.transpose_a = true}));
  const Session plain({.disabled_passes = {"all"}});
  for (const Session& each : {session, plain}) {
    each.run(global_variables_initializer());
    each.run(step);
  }
  CHECK(difference(session.run(square), plain.run(square), 0) == "");
}

TEST_CASE_METHOD(InGraph, "Packed weights follow every write to their variable, in plans for any batch size") {
  const Shape shape = {90, 100};
  const Variable weights = variable(whole_numbers(shape, 0));
  const Value x = placeholder(float32, {-1, 100});
  const Value y = matmul(x, weights, {.transpose_b = true});
  // The second product reads the value from before the write that it waits for.
  const Value written = assign_add(weights, ones(shape));
  const Value around_write = matmul(x, written, {.transpose_b = true}) +
                             matmul(x + 0 * reduce_max(written), weights, {.transpose_b = true}) + y;
  const std::vector<Value> writes = {assign(weights, whole_numbers(shape, 1)), assign_sub(weights, ones(shape) * 2),
                                     assign(weights, -weights), around_write};
  const Session plain({.disabled_passes = {"all"}});
  for (const Session& each : {session, plain}) each.run(global_variables_initializer());
  for (uint32_t step = 0; step < 12; ++step) {
    const std::vector<Feed> feeds = {{x, whole_numbers({8 + step % 3, 100}, step)}};
    for (const Value& fetch : {y, writes[step % writes.size()], y}) {
      CHECK(difference(session.run(fetch, feeds), plain.run(fetch, feeds), 0) == "");
    }
  }
}

TEST_CASE_METHOD(InGraph, "A product sees its weights whole while another thread writes them") {
  const Variable weights = variable(zeros({64, 64}));
  const Value x = placeholder(float32, {8, 64});
  const Value y = matmul(x, weights, {.transpose_b = true});
  const Value error = reduce_max(abs(y - 64 * reduce_max(weights)));
  const Operation increment = assign_add(weights, ones({64, 64}));
  session.run(global_variables_initializer());
  const std::vector<Feed> feeds = {{x, session.run(ones({8, 64}))}};
  std::atomic<int> wrong = 0;
  {
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < 3; ++thread) {
      threads.emplace_back([&, thread] {
        for (int i = 0; i < 300; ++i) {
          if (thread == 0) session.run(increment);
          wrong += session.run(error, feeds).item<float>() != 0;
        }
      });
    }
  }
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace engine::test
