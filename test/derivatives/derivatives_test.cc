// Jacobians, Hessians, their products with vectors, and mapping, against loops and central differences.
#include <algorithm>

#include "engine/engine.h"
#include "engine/graph/build.h"
#include "engine/graph/subgraph.h"
#include "engine/graph/traits.h"
#include "test/onnx/models.h"
#include "test/support/eagerly.h"

namespace engine::test {
namespace {

using Values = std::vector<Value>;

Value numbers(const Shape& shape, uint32_t seed) { return constant(random_tensor(float64, shape, seed)); }

std::vector<internal::Node*> nodes_for(const Value& value) {
  return internal::prune({.fetches = {internal::Access::output(value)}});
}

int64_t loops_in(const Value& value) {
  return std::ranges::count_if(nodes_for(value), [](auto* node) { return has_trait(*node, internal::Trait::loop); });
}

// [batch, 3] to [batch, 4].
Value network(const Value& x) {
  return nn::softmax(matmul(tanh(matmul(x, numbers({3, 5}, 1)) + numbers({5}, 2)), numbers({5, 4}, 3)));
}

Tensor central_differences(const Session& session, const Value& y, const Value& x, const Tensor& at) {
  constexpr double kStep = 1e-6;
  const Tensor middle = session.run(y, {{x, at}});
  std::vector<int64_t> dims(middle.shape().begin(), middle.shape().end());
  dims.insert(dims.end(), at.shape().begin(), at.shape().end());
  std::vector<double> slopes(middle.size() * at.size());
  for (int64_t j = 0; j < at.size(); ++j) {
    for (const double step : {kStep, -kStep}) {
      Tensor moved = at.clone();
      moved.values<double>()[j] += step;
      const std::vector<double> found = session.run(y, {{x, moved}}).to_vector<double>();
      for (int64_t i = 0; i < middle.size(); ++i) slopes[i * at.size() + j] += found[i] / (2 * step);
    }
  }
  return Tensor(slopes, Shape(dims));
}

void check_jacobian(const Session& session, const Value& y, const Value& x, const Tensor& at) {
  CHECK(difference(session.run(jacobian(y, {x})[0], {{x, at}}), central_differences(session, y, x, at), 1e-6) == "");
}

TEST_CASE_METHOD(InGraph, "A Jacobian is one pass, for any batch size") {
  const Value x = placeholder(float64, {-1, 3}), y = network(x) * reduce_mean(x, 1, {.keepdims = true});
  for (const int64_t batch : {1, 4}) check_jacobian(session, y, x, random_tensor(float64, {batch, 3}, 4));
  CHECK(loops_in(jacobian(y, {x})[0]) == 0);
  CHECK(session.run(jacobian(y, {x})[0], {{x, Tensor(float64, {0, 3})}}).shape() == Shape{0, 4, 0, 3});

  const auto size_for = [](int64_t batch) {
    return nodes_for(jacobian(network, placeholder(float64, {batch, 3}))).size();
  };
  CHECK(size_for(2) == size_for(500));
}

TEST_CASE_METHOD(InGraph, "batch_jacobian gives the diagonal blocks of the Jacobian") {
  const Value x = placeholder(float64, {-1, 3}), blocks = batch_jacobian(network, x);
  const std::vector<Feed> feeds = {{x, random_tensor(float64, {5, 3}, 4)}};
  CHECK(difference(session.run(blocks, feeds), session.run(reduce_sum(jacobian(network, x), 2), feeds)) == "");
  CHECK(loops_in(blocks) == 0);
  CHECK_FAILS(batch_jacobian(reduce_sum(x), x), "y");
}

TEST_CASE_METHOD(InGraph, "Hessians, forward mode and Hessian-vector products agree with each other") {
  const Value x = placeholder(float64, {-1, 3}), v = numbers({2, 3}, 5), y = network(x), loss = reduce_sum(log(y));
  const Tensor at = random_tensor(float64, {2, 3}, 4);
  const auto run = [&](const Value& value) { return session.run(value, {{x, at}}); };
  const Value second = hessian(loss, x);
  CHECK(difference(run(second), central_differences(session, gradients(loss, {x})[0], x, at), 1e-6) == "");
  CHECK(loops_in(second) == 0);
  CHECK(difference(run(hessian_vector_product(loss, {x}, {v})[0]), run(reduce_sum(second * v, {2, 3}))) == "");
  const Value tangent = jvp({y}, {x}, {v})[0];
  CHECK(difference(run(tangent), run(reduce_sum(jacobian(y, {x})[0] * v, {2, 3}))) == "");

  // Each can be differentiated and mapped again.
  check_jacobian(session, tangent, x, at);
  check_jacobian(session, second, x, at);
  const Value columns = vectorized_map([&](const Value& unit) { return jvp({y}, {x}, {unit})[0]; },
                                       reshape(eye(6, {.dtype = float64}), {2 * 3, 2, 3}));
  CHECK(difference(run(reshape(transpose(columns, {1, 2, 0}), {2, 4, 2, 3})), run(jacobian(y, {x})[0])) == "");
}

TEST_CASE_METHOD(InGraph, "A missing derivative is an error, unless zeros are asked for") {
  const Value x = numbers({2}, 1), other = numbers({3}, 2);
  CHECK_FAILS(jacobian(x * 2, {other}), "not connected");
  CHECK_FAILS(jvp({x * 2}, {x}, {other}), "its tangent has shape [3]");
  CHECK(difference(session.run(jacobian(x * 2, {other}, {.missing = MissingGradient::zeros})[0]),
                   "float64 [[0 0 0] [0 0 0]]") == "");
  CHECK(!jacobian(x * 2, {other, x}, {.missing = MissingGradient::empty})[0].has_value());
  CHECK(difference(session.run(hessian(x * 2, x)), "float64 [[0 0] [0 0]]") == "");
}

TEST_CASE_METHOD(InGraph, "Per-example gradients of a convolutional network need no loop") {
  const Variable filter = variable(numbers({3, 3, 2, 4}, 1)), dense = variable(numbers({16, 3}, 2));
  const Value images = placeholder(float64, {-1, 6, 6, 2}), labels = placeholder(int32, {-1});
  const auto grads = [&](const Values& row) {
    const Value maps = nn::relu(nn::conv2d(expand_dims(row[0], 0), filter, {.padding = nn::Padding::valid}));
    const Value pooled = add_operation({.type = "MaxPool",
                                        .inputs = {maps},
                                        .attrs = {{"ksize", std::vector<int64_t>{1, 2, 2, 1}},
                                                  {"strides", std::vector<int64_t>{1, 2, 2, 1}},
                                                  {"padding", "VALID"}}})
                             .output();
    const Value scores = nn::log_softmax(matmul(reshape(pooled, {1, 16}), dense));
    return gradients(gather(scores, row[1], {.axis = 1}), {filter, dense});
  };
  const Values fast = vectorized_map(grads, {images, labels}), slow = map_fn(grads, {images, labels});
  session.run(global_variables_initializer());
  const std::vector<Feed> feeds = {{images, random_tensor(float64, {3, 6, 6, 2}, 3)}, {labels, Tensor{2, 0, 1}}};
  for (const int i : {0, 1}) {
    CHECK(difference(session.run(fast[i], feeds), session.run(slow[i], feeds)) == "");
    CHECK(loops_in(fast[i]) == 0);
  }
  const Value others = placeholder(int32, {-1});
  const Value sums = vectorized_map([](const Values& row) { return Values{row[0] + row[1]}; }, {labels, others})[0];
  CHECK_FAILS(session.run(sums, {feeds[1], {others, Tensor{2}}}), "the numbers of rows must be equal");
}

TEST_CASE_METHOD(InGraph, "Branches, loops and results of changing size fall back to a loop") {
  const Value x = placeholder(float64, {3});
  const Tensor at = parse_tensor("float64 [0.5 -0.25 0.75]");
  const Value looped =
      while_loop([](const Values& v) { return v[0] < 3; },
                 [&](const Values& v) { return Values{v[0] + 1, sin(v[1]) * reverse(x, {0})}; }, {0, x})[1];
  check_jacobian(session, looped, x, at);
  check_jacobian(session, jacobian(looped, {x})[0], x, at);
  check_jacobian(session, jvp({looped}, {x}, {numbers({3}, 1)})[0], x, at);

  const auto branchy = [](const Value& row) {
    return cond(row > 0, [&] { return row * row; }, [&] { return exp(row); });
  };
  check_jacobian(session, vectorized_map(branchy, x), x, at);
  const auto slope = [&](const Value& row) { return gradients(branchy(row), {row})[0]; };
  CHECK(difference(session.run(vectorized_map(slope, x), {{x, at}}), session.run(map_fn(slope, x), {{x, at}})) == "");
  const auto positives = [](const Value& row) { return reduce_sum(boolean_mask(row, row > 0)); };
  CHECK(difference(session.run(vectorized_map(positives, constant({{1.0, -1.0}, {2.0, 3.0}}))), "[1 5]") == "");
}

TEST_CASE_METHOD(InGraph, "Examples draw their own random numbers, and the rows of a Jacobian share them") {
  set_random_seed(1);
  const Value noise = vectorized_map([](const Value& row) { return row + random_uniform({}); }, zeros({50}));
  CHECK(session.run(size(unique(noise).first)).item<int32_t>() == 50);
  CHECK(loops_in(noise) == 0);
  const Value x = ones({40}), y = nn::dropout(x, 0.5);
  const Results both = session.run({.fetches = {matrix_diag(y), jacobian(y, {x})[0]}});
  CHECK(difference(both[1], both[0]) == "");
}

TEST_CASE_METHOD(InGraph, "Writes are refused by name, and assertions and custom gradients hold") {
  const Variable total = variable(0.0);
  const Value x = constant({1.0, -2.0});
  CHECK_FAILS(vectorized_map([&](const Value& row) { return assign_add(total, row); }, x), "AssignAddVariableOp");
  const auto positive = [](const Value& row) {
    const Scope checked = control_dependencies({assert_that(row > 0, {}, {.message = "negative"})});
    return identity(row);
  };
  CHECK_FAILS(session.run(vectorized_map(positive, x)), "negative");
  const auto lying = [](const Value& row) {
    return custom_gradient({row}, row * 2, [](const Value& grad, const Values& inputs, const Value&) {
      return Values{grad * reduce_sum(inputs[0])};
    });
  };
  CHECK(difference(session.run(gradients(vectorized_map(lying, x), {x})[0]), "[1 -2]") == "");
}

TEST_CASE_METHOD(InGraph, "Maps nest, and take a part of a graph") {
  const Value a = numbers({4, 3}, 1), b = numbers({5, 3}, 2);
  const auto dots = [&](const Value& p) {
    return vectorized_map([&](const Value& q) { return reduce_sum(p * q); }, b);
  };
  CHECK(difference(session.run(vectorized_map(dots, a)), session.run(matmul(a, b, {.transpose_b = true}))) == "");

  const Value x = placeholder(float64, {-1, 3}), slope = gradients(log(network(x)), {x})[0];
  const Value each = vectorized_map(Values{slope}, Values{x}, {expand_dims(a, 1)})[0];
  CHECK(difference(session.run(squeeze(each, {1})), session.run(slope, {{x, session.run(a)}})) == "");
  CHECK_FAILS(vectorized_map(Values{slope}, Values{x}, {a}), "its rows have shape [3]");
}

TEST_CASE("Imported models have Jacobians without a loop") {
  const SavedModel model = load_saved_model("test/io/data/keras");
  const Session keras(model.graph);
  keras.run(model.initializer);
  const Value x = model.signature().input("x"), y = model.signature().output("output_0");
  const std::vector<Feed> feeds = {{x, Tensor{{1.0F, 2.0F}, {-1.0F, 0.0F}}}};
  const Value blocks = batch_jacobian(y, x);
  CHECK(difference(keras.run(squeeze(blocks, {1}), feeds), keras.run(gradients(y, {x})[0], feeds)) == "");
  CHECK(loops_in(blocks) == 0);

  const Graph onnx = OnnxGraph()
                         .input("x", float64, {-1, 2})
                         .initializer("w", "float64 [[1 2 0] [0.5 -1 1]]")
                         .node("MatMul", {"x", "w"}, {"h"})
                         .node("Softmax", {"h"}, {"y"})
                         .output("y")
                         .import();
  const Scope scope = onnx.as_default();
  const Session session;
  session.run(global_variables_initializer());
  check_jacobian(session, onnx.value("y"), onnx.value("x"), random_tensor(float64, {3, 2}, 1));
  CHECK(loops_in(jacobian(onnx.value("y"), {onnx.value("x")})[0]) == 0);
}

TEST_CASE_METHOD(Eagerly, "The derivatives work eagerly, on a function or under a tape") {
  const Value x = constant({1.0, 2.0});
  const auto cubes = [](const Value& v) { return v * v * v; };
  CHECK(difference(eval(jacobian(cubes, x)), "[[3 0] [0 12]]") == "");
  CHECK(difference(eval(hessian(cubes, x)), "[[6 0] [0 12]]") == "");
  CHECK(difference(eval(jvp(cubes, x, {1.0, -1.0}).tangent), "[3 -12]") == "");
  CHECK(difference(eval(hessian_vector_product(cubes, x, {1.0, -1.0})), "[6 -12]") == "");

  const Variable w = variable({3.0, 4.0});
  GradientTape tape;
  const Value matrix = jacobian(cubes(w) * x, {w})[0];
  CHECK(difference(eval(matrix), "[[27 0] [0 96]]") == "");
  CHECK(difference(eval(tape.gradient(matrix, {w})[0]), "[18 48]") == "");
}

TEST_CASE_METHOD(Eagerly, "An eager map calls its function once, unless that looks at its data or has effects") {
  const Variable table = variable({{1.0, 2.0}, {3.0, 4.0}}), total = variable(0.0);
  int calls = 0;
  const auto grad = [&](const Value& id) {
    ++calls;
    GradientTape tape;
    return tape.gradient(square(gather(table, id)), {table})[0];
  };
  CHECK(difference(eval(vectorized_map(grad, constant({1, 0, 1}))), "[[[0 0] [6 8]] [[2 4] [0 0]] [[0 0] [6 8]]]") ==
        "");
  CHECK(calls == 1);

  const Value x = constant({1.0, -2.0, 3.0});
  const auto magnitude = [](const Value& row) { return eval(row).item<float>() > 0 ? row : -row; };
  CHECK(difference(eval(vectorized_map(magnitude, x)), "[1 2 3]") == "");
  CHECK(difference(eval(vectorized_map([&](const Value& row) { return assign_add(total, row); }, x)), "[1 -1 2]") ==
        "");
  const auto count = [](const Value& row) { return size(where(row > 0)); };
  CHECK(difference(eval(vectorized_map(count, expand_dims(x, 1))), "int32 [1 0 1]") == "");
}

}  // namespace
}  // namespace engine::test
