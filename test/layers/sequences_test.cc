// Recurrent layers and attention. The expected values are those of Keras 3 with the same weights.
#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "engine/array.h"
#include "engine/layers.h"
#include "engine/linalg.h"
#include "engine/math.h"
#include "test/support/eagerly.h"

namespace engine::test {
namespace {

using namespace layers;

Tensor wave(const Shape& shape, double phase, double height = 0.5) {
  Tensor tensor(float32, shape);
  int position = 0;
  for (float& element : tensor.values<float>())
    element = static_cast<float>(height * std::sin(1.7 * position++ + phase));
  return tensor;
}

std::vector<Operation> give_waves(const Layer& layer) {
  std::vector<Operation> writes;
  for (const Variable& weights : layer.variables()) {
    writes.emplace_back(assign(weights, wave(weights.shape(), static_cast<double>(writes.size()))));
  }
  return writes;
}

// Checks the output and the input's gradient, in a graph that knows only `known` of the input and in eager mode.
template <class Make>
void check_layer(const Make& make, const Tensor& input, const Shape& known, const char* output, const char* gradient) {
  const InGraph built;
  const auto layer = make();
  const Value x = placeholder(float32, known), y = layer(x);
  built.session.run({.targets = give_waves(layer)});
  CHECK(difference(built.session.run(y, {{x, input}}), output) == "");
  CHECK(difference(built.session.run(gradients(y, {x})[0], {{x, input}}), gradient) == "");

  const Eagerly eagerly;
  const auto eager_layer = make();
  const Value eager_x = constant(input);
  eager_layer(eager_x);
  give_waves(eager_layer);
  GradientTape tape;
  const Value eager_y = eager_layer(eager_x);
  CHECK(difference(eval(eager_y), output) == "");
  CHECK(difference(eval(tape.gradient(eager_y, {eager_x})[0]), gradient) == "");
}

TEST_CASE("LSTM and GRU agree with Keras, as loops and unrolled") {
  for (const bool unroll : {false, true}) {
    const Shape known = {-1, unroll ? 3 : -1, 2};
    check_layer([&] { return LSTM(2, {.unroll = unroll}); }, wave({2, 3, 2}, 9), known,
                "(2,2) [0.092341 -0.175672 0.137218 -0.152600]",
                "(2,3,2) [0.035557 0.028683 0.058213 0.062538 0.142908 0.067672 "
                "0.023394 0.014610 0.035410 0.027532 0.137758 0.021175]");
    check_layer([&] { return GRU(2, {.unroll = unroll}); }, wave({2, 3, 2}, 9), known,
                "(2,2) [0.214304 -0.689572 0.173861 -0.658276]",
                "(2,3,2) [0.067689 -0.060593 0.149926 -0.158017 0.207184 -0.105068 "
                "0.097903 -0.117937 0.118743 -0.090623 0.247135 -0.160170]");
  }
}

TEST_CASE("Causal attention agrees with Keras") {
  check_layer([] { return MultiHeadAttention(2, 2, {.causal = true}); }, wave({2, 3, 2}, 9, 4), {-1, -1, 2},
              "(2,3,2) [0.058495 0.300713 0.230864 0.381655 0.926169 0.356893 "
              "1.135535 0.615407 1.124222 0.600409 -0.021593 0.037765]",
              "(2,3,2) [0.243930 0.357652 0.053449 0.146661 -0.181512 -0.103602 "
              "0.321030 0.383580 0.126269 0.219050 -0.128971 -0.053668]");
}

TEST_CASE_METHOD(InGraph, "Causal attention of the last tokens gives the last rows of the full pass") {
  const MultiHeadAttention attention(2, 3, {.causal = true});
  const Value tokens = constant(wave({2, 5, 4}, 0, 4)), mask = constant(parse_tensor("bool (1,1,5) [0 1 1 0 1]"));
  const Value query = placeholder(float32, {-1, -1, 4}), memory = placeholder(float32, {-1, -1, 4});
  const Value whole = attention(tokens), masked = attention.attend(tokens, tokens, mask);
  session.run(global_variables_initializer());
  for (int first = 0; first < 5; ++first) {
    const auto last = [&](const Value& rows) { return index(rows, {Slice{}, Slice{first}}); };
    CHECK(difference(session.run(attention.attend(last(tokens), tokens)), session.run(last(whole))) == "");
    const std::vector<Feed> feeds = {{query, session.run(last(tokens))}, {memory, session.run(tokens)}};
    CHECK(difference(session.run(attention.attend(query, memory, mask), feeds), session.run(last(masked))) == "");
  }
}

TEST_CASE_METHOD(InGraph, "A sequence may be run in pieces, and padding changes nothing") {
  const Value x = constant(wave({2, 4, 3}, 0));
  const LSTM lstm(2, {.return_sequences = true, .unroll = GENERATE(false, true)});
  const RecurrentOutputs whole = lstm.run(x), first = lstm.run(index(x, {Slice{}, Slice{0, 1}}));
  const RecurrentOutputs rest = lstm.run(index(x, {Slice{}, Slice{1}}), {.initial_state = first.state});
  const RecurrentOutputs padded = lstm.run(x, {.lengths = {1, 4}});
  session.run(global_variables_initializer());
  CHECK(difference(session.run(concat({first.output, rest.output}, 1)), session.run(whole.output)) == "");
  CHECK(difference(session.run(index(padded.state[1], {0})), session.run(index(first.state[1], {0}))) == "");
  CHECK(difference(session.run(index(padded.output, {1})), session.run(index(whole.output, {1}))) == "");
  CHECK(difference(session.run(lstm.variables()[2]), "[0 0 1 1 0 0 0 0]") == "");
  CHECK_FAILS(lstm.run(x, {.initial_state = {first.state[0]}}), "the state has 2 parts, not 1");
  CHECK_FAILS(lstm.run(x, {.lengths = {1, 2, 3}}), "one integer for each sequence");
  CHECK_FAILS(GRU(1, {.unroll = true})(placeholder(float32, {1, -1, 1})), "known number of steps");
}

TEST_CASE_METHOD(Eagerly, "What a mask hides has no effect on attention, even if it hides everything") {
  const MultiHeadAttention attention(2, 3);
  const Value query = constant(wave({1, 2, 4}, 0)), memory = constant(wave({1, 3, 5}, 1));
  const Value visible = index(memory, {Slice{}, Slice{0, 2}});
  CHECK(difference(eval(attention.attend(query, memory, parse_tensor("bool (1,1,3) [1 1 0]"))),
                   eval(attention.attend(query, visible))) == "");
  CHECK(difference(eval(attention.attend(query, memory, Tensor(boolean, {1, 1, 3}))), Tensor(float32, {1, 2, 4})) ==
        "");
}

TEST_CASE_METHOD(Eagerly, "Attention in float16 bears scores beyond its range") {
  const MultiHeadAttention attention(1, 4, {.causal = GENERATE(false, true)});
  const Value x = cast(fill({1, 2, 4}, 400.0), float16);
  attention(x);
  for (const Variable& weights : attention.variables()) {
    if (weights.shape().rank() == 2) (void)assign(weights, eye(4, {.dtype = float16}));
  }
  CHECK(difference(eval(attention(x)), eval(x), 0) == "");
}

TEST_CASE_METHOD(InGraph, "The first result of run or attend has the layer's name") {
  const Value x = ones({1, 2, 2});
  CHECK(LSTM(2, {.name = "memory"}).run(x).output.name() == "memory:0");
  CHECK(MultiHeadAttention(1, 2, {.name = "focus"}).attend(x, x).name() == "focus:0");
}

}  // namespace
}  // namespace engine::test
