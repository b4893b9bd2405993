// Losses and metrics.
#include "engine/losses.h"

#include <cmath>

#include "engine/metrics.h"
#include "test/support/eagerly.h"

namespace engine::test {
namespace {

using namespace losses;

TEST_CASE_METHOD(Eagerly, "Regression losses are means over all elements") {
  const Value predicted = constant({{1.5, 2.0}, {0.0, 4.0}});
  CHECK(difference(eval(mean_squared_error({{1, 2}, {3, 4}}, predicted)), "2.3125") == "");
  CHECK(difference(eval(mean_absolute_error(parse_tensor("int64 [[1 2] [3 4]]"), predicted)), "0.875") == "");
  CHECK(difference(eval(huber({{1, 2}, {3, 4}}, predicted, 2)), "1.03125") == "");
}

TEST_CASE_METHOD(Eagerly, "Cross-entropies and their gradients stay finite for huge logits") {
  const Value logits = constant({{1e4, -1e4}, {0.0, 0.0}});
  const GradientTape tape;
  const Value sparse = sparse_softmax_cross_entropy(parse_tensor("uint8 [1 0]"), logits);
  const Value dense = softmax_cross_entropy({{0, 1}, {1, 0}}, logits);
  for (const Value& loss : {sparse, dense}) {
    CHECK(difference(eval(loss), "10000.3466") == "");
    CHECK(difference(eval(gradients(loss, {logits})[0]), "[[0.5 -0.5] [-0.25 0.25]]") == "");
  }
  const Value logistic = sigmoid_cross_entropy({{0, 0}, {1, 0}}, logits);
  CHECK(difference(eval(logistic), "2500.3466") == "");
  CHECK(difference(eval(gradients(logistic, {logits})[0]), "[[0.25 0] [-0.125 0.125]]") == "");
}

TEST_CASE_METHOD(Eagerly, "Weights go with the first axes, and a weight of zero hides any loss") {
  const Value predicted = constant({{1.0, 1.0}, {3.0, 3.0}});
  const Tensor zeros(float32, {2, 2});
  CHECK(difference(eval(mean_absolute_error(zeros, predicted, {.weights = {3, 1}})), "1.5") == "");
  CHECK(difference(eval(mean_absolute_error(zeros, predicted, {.weights = 0})), "0") == "");
  CHECK(difference(eval(mean_absolute_error(parse_tensor("[[0 nan] [0 0]]"), predicted,
                                            {.weights = {{true, false}, {false, true}}})),
                   "2") == "");
}

TEST_CASE_METHOD(InGraph, "Labels are never broadcast against predictions") {
  const Value column = placeholder(float32, {-1, 1}), labels = placeholder(float32);
  CHECK_FAILS(mean_squared_error({1, 2}, column), "the labels have shape [2], but the predictions have shape [?,1]");
  const Value loss = mean_squared_error(labels, column, {.name = "error"});
  CHECK(loss.name() == "error:0");
  const Tensor predicted = parse_tensor("[[1] [2]]");
  CHECK(difference(session.run(loss, {{column, predicted}, {labels, parse_tensor("[[1] [4]]")}}), "2") == "");
  const auto run_with = [&](const char* wrong) {
    session.run(loss, {{column, predicted}, {labels, parse_tensor(wrong)}});
  };
  CHECK_FAILS(run_with("[[1]]"), "differ in shape");
  CHECK_FAILS(run_with("[1 4]"), "[2] does not fit the expected [?,1]\n  in node 'error/labels'");
  CHECK_FAILS(run_with("1"), "[] does not fit the expected [?,1]");
  CHECK_FAILS(sparse_softmax_cross_entropy(column, column), "must be class numbers");
}

TEST_CASE_METHOD(Eagerly, "Accuracies take class numbers or one-hot rows") {
  const Value logits = constant({{3.0, 2.0, 1.0}, {1.0, 2.0, 3.0}});
  CHECK(difference(eval(metrics::accuracy({0, 1}, logits)), "0.5") == "");
  CHECK(difference(eval(metrics::accuracy({{1, 0, 0}, {0, 0, 1}}, logits)), "1") == "");
  CHECK(difference(eval(metrics::top_k_accuracy({1, 0}, logits, 2)), "0.5") == "");
  CHECK(difference(eval(metrics::binary_accuracy({1, 0, 0, 0}, {2.0, -1.0, 0.0, 3.0})), "0.75") == "");
  CHECK_FAILS(metrics::accuracy({{0}, {1}}, logits), "the labels have shape [2,1]");
  CHECK_FAILS(metrics::accuracy({0, 1}, constant({{1.0}, {2.0}})), "binary_accuracy");
}

TEST_CASE("A Mean weighs its batches, and can be restored") {
  metrics::Mean mean, restored;
  CHECK(std::isnan(mean.result()));
  mean.add(1, 3);
  mean.add(NAN, 0);
  restored.restore_state(mean.save_state());
  restored.add(5);
  CHECK(restored.result() == 2);
  CHECK_FAILS(mean.restore_state(1), "float64 [2]");
  mean.reset();
  CHECK(std::isnan(mean.result()));
}

}  // namespace
}  // namespace engine::test
