// Products that read their weights as they are stored, or take in a slice or a chain of ops, give what plain ops do.
#include <array>
#include <bit>
#include <cstring>
#include <random>

#include "engine/activations.h"
#include "engine/array.h"
#include "engine/compiler/fuse.h"
#include "engine/compiler/products.h"
#include "engine/device/cpu.h"
#include "engine/device/fused_product.h"
#include "engine/graph/build.h"
#include "engine/graph/graph_data.h"
#include "engine/linalg.h"
#include "engine/math.h"
#include "engine/nn.h"
#include "engine/runtime/environment.h"
#include "engine/variables.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

// Eighths, whose sums of products are exact in any order, and which 16 bits hold.
Tensor eighths(const Shape& shape, uint32_t seed) {
  Tensor data = random_tensor(float32, shape, seed, -4, 4).cast(int32).cast(float32);
  for (float& x : data.values<float>()) x /= 8;
  return data;
}

void check_like_plain_ops(const std::vector<Feed>& feeds, const std::vector<Value>& fetches, int threads) {
  const Session initialized;
  initialized.run(global_variables_initializer());
  for (const std::string& set : list_instruction_sets()) {
    const auto run = [&](const SessionOptions& options) {
      return initialized.with_options(options).run({.feeds = feeds, .fetches = fetches});
    };
    const Results wanted = run({.threads = 1, .instruction_set = set, .disabled_passes = {"products"}});
    const Results got = run({.threads = threads, .instruction_set = set});
    for (size_t i = 0; i < wanted.size(); ++i) {
      INFO(fetches[i] << " on " << set << " with " << threads << " threads");
      CHECK(difference(got[i], wanted[i], 0) == "");
    }
  }
}

// Those of the fused products that compute `fetch` from `x`, and the types of the other nodes, views apart.
std::string ops_left(const Value& x, const Value& fetch) {
  using namespace internal;
  Environment environment(cpu_kernels(), 1);
  const Source source(Access::data(x.graph()).shared_from_this(),
                      {.feeds = {Access::output(x)}, .fetches = {Access::output(fetch)}});
  Specialized program = specialize(source, std::vector{Access::output(x).info()}, cpu_kernels(), environment, Passes());
  fuse_products(program, cpu_kernels());
  fuse(program, cpu_kernels());
  fuse_products_into_updates(program, cpu_kernels());
  std::string ops;
  for (const Node* node : program.nodes) {
    if (node->def->is_view) continue;
    ops += (ops.empty() ? "" : ", ") + (node->type == kFusedProduct ? FusedProduct::of(*node).ops : node->type);
  }
  return ops;
}

TEST_CASE("Random chains after a product are the same when it runs them") {
  for (uint32_t seed = 0; seed < 48; ++seed) {
    CAPTURE(seed);
    const InGraph here;
    std::mt19937 random(seed);
    const auto one_of = [&](const std::vector<int64_t>& choices) { return choices[random() % choices.size()]; };
    const int64_t batch = one_of({1, 1, 2}), rows = one_of({1, 3, 16, 101, 410}), columns = one_of({64, 83, 200, 610});
    const int64_t depth = rows > 100 ? one_of({1, 83, 200}) : one_of({83, 200, 1100});
    const bool transposes = random() % 3 == 0;
    const Value x = placeholder(float32, {batch, rows, depth}), other = placeholder(float32, {batch, rows, columns});
    const auto product = [&] {
      const Shape shape = {one_of({1, batch}), transposes ? columns : depth, transposes ? depth : columns};
      return matmul(x, constant(eighths(shape, random())), {.transpose_b = transposes});
    };
    const Value row = constant(eighths({columns}, random())), sums = seed % 5 == 0 ? product() : product() + row;
    const std::vector<std::vector<Value>> tails = {{nn::gelu(sums)},
                                                   {nn::gelu(sums, {.approximate = true}) + other},
                                                   {sums * sigmoid(sums) * product()},
                                                   {tanh(sums) * row - other, tanh(sums), sums * sums > other},
                                                   {abs(sums) - sums, floor(sums) + sums},
                                                   {exp(sums - row) + reduce_max(other, -1, {.keepdims = true})}};
    check_like_plain_ops({{x, eighths(x.shape(), 1)}, {other, eighths(other.shape(), 2)}}, tails[seed % tails.size()],
                         static_cast<int>(one_of({1, 2, 3, 16})));
  }
}

TEST_CASE("Weights of 16 bits give the products that their casts do") {
  const std::array<int64_t, 3> shapes[] = {{1, 301, 203}, {3, 1000, 77}, {4, 64, 1500},  {1, 5, 3},
                                           {9, 130, 1},   {7, 77, 3},    {25, 530, 131}, {110, 41, 70}};
  for (uint32_t seed = 0; const auto& [rows, depth, columns] : shapes) {
    for (int flags = 0; flags < 4; ++flags) {
      CAPTURE(rows, depth, columns, flags);
      const InGraph here;
      const bool transposes = flags >= 2;
      const Tensor data = eighths(transposes ? Shape{columns, depth} : Shape{depth, columns}, ++seed)
                              .cast(flags % 2 == 0 ? float16 : bfloat16);
      const Value x = placeholder(float32, {rows, depth});
      const Value weights = seed % 3 == 0 ? constant(data) : Value(variable(data));
      check_like_plain_ops({{x, eighths(x.shape(), 0)}},
                           {matmul(x, cast(weights, float32), {.transpose_b = transposes}) + 1,
                            matmul(cast(x, data.dtype()), weights, {.transpose_b = transposes})},
                           static_cast<int>(seed % 5 + 1));
    }
  }
}

TEST_CASE("A product of which only some columns are read gives those") {
  for (uint32_t seed = 0; seed < 24; ++seed) {
    CAPTURE(seed);
    const InGraph here;
    const int64_t rows = seed % 3 == 0 ? 1 : 31, first = seed % 5 * 7,
                  count = seed % 7 == 0 ? 1 : 130 - first - seed % 2;
    const bool transposes = seed % 4 >= 2;
    const Tensor data = eighths(transposes ? Shape{2, 130, 90} : Shape{2, 90, 130}, seed);
    const Value x = placeholder(float32, {2, rows, 90});
    const Value weights = seed < 12 ? constant(data) : cast(variable(data.cast(float16)), float32);
    const Value part = slice(matmul(x, weights, {.transpose_b = transposes}), {0, 0, first}, {2, rows, count});
    check_like_plain_ops({{x, eighths(x.shape(), 0)}}, {nn::gelu(part + eighths({count}, 1))}, 2);
  }
}

TEST_CASE("A filter that is stored in another order, for images of any height, convolves as its transpose does") {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    const InGraph here;
    std::mt19937 random(seed);
    const auto one_of = [&](const std::vector<int64_t>& choices) { return choices[random() % choices.size()]; };
    const int64_t inputs = one_of({1, 3, 16, 24}), outputs = one_of({1, 2, 18, 40}), taps = one_of({1, 3, 3, 4});
    const bool is_line = seed % 2 == 0;
    const Value x =
        placeholder(float32, {one_of({1, 2}), is_line ? 1 : 13, is_line ? one_of({1, 50, 1301}) : 14, inputs});
    const Value filter = is_line ? expand_dims(transpose(constant(eighths({outputs, inputs, taps}, seed))), 0)
                                 : transpose(constant(eighths({outputs, inputs, taps, taps}, seed)), {2, 3, 1, 0});
    const int64_t stride = one_of({1, 1, 2}), dilation = stride == 1 ? one_of({1, 1, 5}) : 1;
    const nn::ConvOptions options = {.strides = {stride}, .padding = nn::Padding::same, .dilations = {dilation}};
    const Value y = nn::conv2d(x, filter, options);
    const std::vector<Feed> feeds = {{x, eighths(x.shape(), 0)}};
    check_like_plain_ops(feeds, {y}, static_cast<int>(one_of({1, 2, 7})));
    CHECK(ops_left(x, y).find(',') == std::string::npos);
    // float64 takes neither bands nor a filter in another order.
    const Value exact = nn::conv2d(cast(x, float64), cast(filter, float64), options);
    CHECK(difference(Session().run(y, feeds), Session().run(exact, feeds).cast(float32), 0) == "");
  }
}

TEST_CASE("A small image with many channels is convolved the same by any number of threads") {
  for (const int64_t side : {7, 10}) {
    const InGraph here;
    const Value x = placeholder(float32, {1, side, side + 1, 67}), filter = constant(eighths({3, 3, 67, 90}, 1));
    const auto convolve = [&](DType type) {
      const Value sums = nn::conv2d(cast(x, type), cast(filter, type), {.padding = nn::Padding::same});
      return cast(side == 7 ? nn::relu(sums) : nn::max_pool(sums), float32);
    };
    const std::vector<Feed> feeds = {{x, eighths(x.shape(), 0)}};
    const Tensor exact = Session().run(convolve(float64), feeds);
    for (const int threads : {1, 3, 16})
      CHECK(difference(Session({.threads = threads}).run(convolve(float32), feeds), exact, 0) == "");
  }
}

TEST_CASE_METHOD(InGraph, "A product takes in GELU, a gate, and the cast of its weights") {
  const Value x = placeholder(float32, {4, 64});
  const Value up = matmul(x, constant(eighths({64, 64}, 0))), gate = matmul(x, constant(eighths({64, 64}, 1)));
  CHECK(ops_left(x, nn::gelu(up)).find(',') == std::string::npos);
  CHECK(ops_left(x, gate * sigmoid(gate) * up).ends_with("Sigmoid Mul Mul"));
  const Value weights = variable(eighths({64, 64}, 2).cast(bfloat16));
  CHECK(ops_left(x, matmul(x, cast(weights, float32))) == "ReadVariableOp, Cast MatMul");
  const Value table = cast(constant(eighths({90, 64}, 3).cast(float16)), float32);
  const Value rows = gather(table, argmax(x, 1));
  CHECK(ops_left(x, matmul(rows, transpose(table))) == "ArgMax, GatherV2, Cast, Cast MatMul");
}

TEST_CASE_METHOD(InGraph, "Casts of whole packets to and from 16 bits have the bits of single ones") {
  // Each pattern of the upper half, with lower halves at and around the ties of both types.
  Tensor floats(float32, {8 << 16});
  for (uint32_t i = 0; float& x : floats.values<float>()) {
    x = std::bit_cast<float>(i / 8 << 16 |
                             std::array{0U, 1U, 0xfffU, 0x1000U, 0x3000U, 0x8000U, 0x8001U, 0xf000U}[i % 8]);
    ++i;
  }
  for (const DType type : {float16, bfloat16}) {
    const Tensor halves = floats.cast(type);
    const Value wide = placeholder(float32, floats.shape()), narrow = placeholder(type, floats.shape());
    for (const std::string& set : list_instruction_sets()) {
      const Results got =
          session.with_options({.instruction_set = set})
              .run({.feeds = {{wide, floats}, {narrow, halves}}, .fetches = {cast(wide, type), cast(narrow, float32)}});
      CHECK(std::memcmp(got[0].data(), halves.data(), halves.byte_size()) == 0);
      CHECK(std::memcmp(got[1].data(), halves.cast(float32).data(), floats.byte_size()) == 0);
    }
  }
}

}  // namespace
}  // namespace engine::test
