// A steady step makes no heap allocation.
#include <atomic>
#include <cstdlib>
#include <new>

#include "engine/activations.h"
#include "engine/array.h"
#include "engine/layers.h"
#include "engine/linalg.h"
#include "engine/math.h"
#include "engine/optimizers.h"
#include "engine/quantization.h"
#include "test/support/engine_test.h"

namespace {

std::atomic<int64_t> allocations = 0;
std::atomic<size_t> largest_allocation = 0;

void* counted(size_t bytes, size_t alignment) {
  ++allocations;
  if (bytes > largest_allocation) largest_allocation = bytes;
  void* memory = nullptr;
  if (posix_memalign(&memory, std::max(alignment, sizeof(void*)), bytes) != 0) throw std::bad_alloc();
  return memory;
}

}  // namespace

void* operator new(size_t bytes) { return counted(bytes, __STDCPP_DEFAULT_NEW_ALIGNMENT__); }
void* operator new(size_t bytes, std::align_val_t alignment) { return counted(bytes, static_cast<size_t>(alignment)); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, size_t, std::align_val_t) noexcept { std::free(memory); }

namespace engine::test {
namespace {

template <class Work>
int64_t allocations_in(const Work& work) {
  const int64_t before = allocations;
  work();
  return allocations - before;
}

template <class Step>
int64_t allocations_when_steady(const Step& step) {
  Results results;
  for (int i = 0; i < 3; ++i) results = step();
  return allocations_in([&] {
    for (int i = 0; i < 20; ++i) results = step();
  });
}

TEST_CASE("The count sees the memory of a tensor") {
  CHECK(allocations_in([] { Tensor::uninitialized(float32, {1000}); }) > 0);
}

TEST_CASE_METHOD(InGraph, "A training step of the 17-point regression, with feeds and a fetch, allocates nothing") {
  const Value x = placeholder(float32, {-1}), y = placeholder(float32, {-1});
  const Value cost = reduce_mean(square(variable(0.0f) * x + variable(0.0f) - y));
  const Callable step =
      session.compile({.feeds = {x, y}, .fetches = {cost}, .targets = {train::GradientDescent(0.01).minimize(cost)}});
  session.run(global_variables_initializer());
  const std::vector<float> xs(17, 2), ys(17, 1);
  CHECK(allocations_when_steady([&] { return step(xs, ys); }) == 0);
}

TEST_CASE_METHOD(InGraph, "A network's step with Adam on several threads allocates nothing") {
  const Value x = placeholder(float32, {-1, 300});
  const Value hidden = nn::relu(matmul(x, variable(random_tensor(float32, {300, 200}, 1))));
  const Value loss = reduce_mean(square(matmul(hidden, variable(random_tensor(float32, {200, 10}, 2)))));
  const Operation descend = train::Adam().minimize(loss);
  const Session threaded({.threads = 3});
  threaded.run(global_variables_initializer());
  const Callable step = threaded.compile({.feeds = {x}, .fetches = {loss, hidden}, .targets = {descend}});
  const Tensor batch = random_tensor(float32, {256, 300}, 3);
  CHECK(allocations_when_steady([&] { return step(batch); }) == 0);
}

TEST_CASE_METHOD(InGraph, "Quantized products allocate nothing once their weights are packed") {
  const Value x = placeholder(float32, {3, 200});
  const std::vector<Value> bytes = add_operation({.type = "DynamicQuantize", .inputs = {x}}).outputs();
  const Operands factors = {bytes[0], random_tensor(int8, {200, 70}, 1, -99, 99), bytes[2], zeros({}, int8)};
  const Value dense = cast(add_operation({.type = "IntegerMatMul", .inputs = factors}).output(), float32) * bytes[1];
  const Value y = quantized_matmul(dense, quantize(random_tensor(float32, {500, 70}, 2)));
  const Callable step = session.compile({.feeds = {x}, .fetches = {y}});
  const Tensor rows = random_tensor(float32, {3, 200}, 3);
  CHECK(allocations_when_steady([&] { return step(rows); }) == 0);
}

// Compiling a plan for a new length would allocate, and so would the first copy of a variable.
TEST_CASE_METHOD(InGraph, "Decoding allocates nothing as its cache fills, and the cache stays in one buffer") {
  for (const DType dtype : {float32, bfloat16}) {
    const layers::MultiHeadAttention layer(2, 16, {.causal = true});
    const nn::KeyValueCache cache = layer.make_cache(1, 4096, dtype);
    const Value token = placeholder(dtype, {1, 1, 8}), output = layers::RMSNorm()(layer.decode(token, cache));
    session.run(global_variables_initializer());
    const Callable step = session.compile({.feeds = {token}, .fetches = {output}});
    const Tensor next = random_tensor(dtype, {1, 1, 8}, 1);
    largest_allocation = 0;
    CHECK(allocations_when_steady([&] { return step(next); }) == 0);
    CHECK(largest_allocation < 2 * 4096 * 16 * size_of(dtype));
    CHECK(session.run(cache.length()).item<int>() == 23);
  }
}

}  // namespace
}  // namespace engine::test
