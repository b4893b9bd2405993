// What all layers share, and the feed-forward ones.
#include "engine/layers.h"

#include <set>

#include "engine/array.h"
#include "engine/control_flow.h"
#include "engine/losses.h"
#include "engine/math.h"
#include "engine/optimizers.h"
#include "engine/random.h"
#include "test/support/eagerly.h"

namespace engine::test {
namespace {

using namespace layers;
using Names = std::vector<std::string>;

Names names_of(const std::vector<Variable>& variables) {
  Names names;
  for (const Variable& variable : variables) names.push_back(variable.name());
  return names;
}

Sequential convnet() {
  return Sequential({Conv2D(2, {3}, {.activation = nn::relu}), BatchNorm(), MaxPool(), Flatten(), Dropout(0.5),
                     Dense(3, {.activation = tanh, .use_bias = false}), Dense(1)},
                    "net");
}

TEST_CASE_METHOD(InGraph,
                 "Each layer is one box, however often it is called, and its variables are named as in eager mode") {
  const Value images = placeholder(float32, {-1, 6, 6, 1}, "images");
  const Sequential model = convnet();
  model(images, Mode::training);
  CHECK(model(images).shape() == Shape{-1, 1});
  std::set<std::string> boxes;
  for (const Operation& operation : graph.operations()) {
    boxes.insert(operation.name().substr(0, operation.name().find('/', 4)));
  }
  CHECK(boxes == std::set<std::string>{"images", "net", "net/batch_norm", "net/conv2d", "net/dense", "net/dense_1",
                                       "net/dropout", "net/flatten", "net/max_pool"});
  CHECK(model.variables() == global_variables());
  CHECK(names_of(model.trainable_variables()) == Names{"net/conv2d/kernel", "net/conv2d/bias", "net/batch_norm/gamma",
                                                       "net/batch_norm/beta", "net/dense/kernel", "net/dense_1/kernel",
                                                       "net/dense_1/bias"});

  const Eagerly eagerly;
  const Sequential eager_model = convnet();
  eager_model(zeros({1, 6, 6, 1}));
  CHECK(names_of(eager_model.variables()) == names_of(model.variables()));
}

TEST_CASE_METHOD(Eagerly, "Copies of a layer share its weights, which fit only inputs like the first") {
  const Dense dense(2, {.name = "shared"});
  const Sequential twice({dense, dense});
  twice(ones({1, 2}));
  CHECK(dense.name() == "sequential/shared");
  CHECK(twice.variables() == dense.variables());
  CHECK(dense.variables().size() == 2);
  CHECK_FAILS(twice(ones({1, 3})),
              "layer 'sequential/shared': its first input made 'kernel' float32 [2,2], but this one");
  CHECK_FAILS(dense(ones({1, 2}, int32)), "layers_test.cc:" + std::to_string(__LINE__));
}

TEST_CASE_METHOD(InGraph, "Settings and inputs that cannot work are refused while building") {
  CHECK_FAILS(Dense(0), "units must be between 1");
  CHECK_FAILS(Dropout(1), "below 1");
  CHECK_FAILS(Conv2D(1, {1, 2, 3}), "one or two sizes");
  CHECK_FAILS(LayerNorm({.epsilon = 0}), "epsilon");
  CHECK_FAILS(Dense(1)(placeholder(float32, {2, -1})), "with a known last dimension, not [2,?]");
  CHECK_FAILS(Conv2D(1, {1})(placeholder(float32, {2, 5, 5})), "[batch, height, width, channels]");
  CHECK_FAILS(Embedding(2, 2)(1.5), "must be integers");
}

TEST_CASE_METHOD(InGraph, "Dense and Flatten work on any leading axes, known or not") {
  const Value x = placeholder(float32, {-1, -1, 2});
  const Value y = Dense(1, {.activation = nn::relu,
                            .kernel_initializer = constant_initializer(Tensor{1, -2}),
                            .bias_initializer = ones_initializer()})(x);
  session.run(global_variables_initializer());
  CHECK(y.shape() == Shape{-1, -1, 1});
  CHECK(difference(session.run(Flatten()(y), {{x, parse_tensor("[[[5 1] [1 5]]]")}}), "[[4 0]]") == "");
}

TEST_CASE_METHOD(Eagerly, "Convolution, pooling and embedding layers give their ops' values") {
  const Tensor image = parse_tensor("(1,2,4,1) [1 2 3 4 5 6 7 8]");
  const Conv2D sums(
      1, {2, 1}, {.strides = {1, 2}, .kernel_initializer = ones_initializer(), .bias_initializer = ones_initializer()});
  CHECK(difference(eval(sums(image)), "(1,1,2,1) [7 11]") == "");
  CHECK(difference(eval(MaxPool()(image)), "(1,1,2,1) [6 8]") == "");
  CHECK(difference(eval(AvgPool()(image)), "(1,1,2,1) [3.5 5.5]") == "");
  CHECK(difference(eval(GlobalAvgPool()(image)), "[[4.5]]") == "");
  const Embedding table(2, 2, {.initializer = constant_initializer(Tensor{1, 2, 3, 4})});
  CHECK(difference(eval(table(parse_tensor("uint8 [[1 0]]"))), "[[[3 4] [1 2]]]") == "");
}

TEST_CASE_METHOD(Eagerly, "Dropout acts in training only") {
  const Dropout dropout(0.75, {.seed = 1});
  const std::vector<float> kept = eval(dropout(ones({100}), Mode::training)).to_vector<float>();
  CHECK(std::set(kept.begin(), kept.end()) == std::set<float>{0, 4});
  CHECK(difference(eval(dropout({1.0, 2.0})), "[1 2]") == "");
}

TEST_CASE_METHOD(InGraph, "BatchNorm learns its statistics whenever training runs, and inference uses them") {
  const Value x = placeholder(float32, {-1, 1});
  const BatchNorm norm({.momentum = 0.5, .epsilon = 1e-9});
  const Value training = norm(x, Mode::training), inference = norm(x);
  const Operation descend = train::GradientDescent(0).minimize(reduce_sum(training));
  session.run(global_variables_initializer());
  const Tensor batch = parse_tensor("[[1] [7]]");
  CHECK(difference(session.run(inference, {{x, batch}}), "[[1] [7]]") == "");
  CHECK(difference(session.run(training, {{x, batch}}), "[[-1] [1]]") == "");
  CHECK(difference(session.run(inference, {{x, batch}}), "[[-1] [1]]") == "");
  session.run(training, {{x, Tensor(float32, {0, 1})}});
  session.run(training, {{x, parse_tensor("[[1] [nan]]")}});
  session.run(descend, {{x, parse_tensor("[[1] [1]]")}});
  // The statistics (4, 9) count half as much as (1, 0), which gives (2, 3).
  CHECK(difference(session.run(inference, {{x, batch}}), "[[-0.577350] [2.886751]]") == "");
}

TEST_CASE_METHOD(Eagerly, "The moving statistics keep nothing of their first values, whatever the momentum") {
  const Tensor batch = parse_tensor("[[4.9 -50] [5.1 -70]]");
  for (const BatchNorm& norm :
       {BatchNorm(), BatchNorm({.momentum = 0}), BatchNorm({.momentum = 0.99}), BatchNorm({.momentum = 0.9999})}) {
    for (int step = 1; step <= 100; ++step) {
      const Tensor trained = eval(norm(batch, Mode::training));
      if (step == 1 || step == 100) CHECK(difference(eval(norm(batch)), trained, 1e-4) == "");
    }
  }
}

TEST_CASE_METHOD(Eagerly, "By default they keep up with inputs that change, as those of a layer do in training") {
  const BatchNorm norm;
  for (int step = 0; step < 100; ++step) norm(constant({{-1.0}, {1.0}}) + (step < 50 ? 0 : 5), Mode::training);
  CHECK(difference(eval(norm.variables()[2]), "[4.974363]") == "");
}

TEST_CASE_METHOD(InGraph, "Each of several calls of a BatchNorm in one run counts as a batch") {
  const BatchNorm norm({.momentum = 0.5});
  const Value first = norm(parse_tensor("[[1] [7]]"), Mode::training);
  const Value second = norm(parse_tensor("[[1] [1]]"), Mode::training);
  const Operation descend = train::GradientDescent(0).minimize(reduce_sum(first + second));
  session.run(global_variables_initializer());
  session.run(descend);
  CHECK(difference(session.run(concat({norm.variables()[2], norm.variables()[3]}, 0)), "[2 3]") == "");
}

TEST_CASE_METHOD(Eagerly, "Statistics that were assigned to a BatchNorm are not lost to its first batch") {
  const BatchNorm norm({.momentum = 0.75});
  norm(zeros({1, 1}));
  (void)assign(norm.variables()[2], {8.0});
  norm(parse_tensor("[[1] [7]]"), Mode::training);
  CHECK(difference(eval(concat({norm.variables()[2], norm.variables()[3]}, 0)), "[7 3]") == "");
}

TEST_CASE_METHOD(Eagerly, "LayerNorm normalizes each row, far from zero and in half precision too") {
  CHECK(difference(eval(LayerNorm({.epsilon = 1e-9})({{1.0, 3.0}, {1e4, 1e4 - 8}})), "[[-1 1] [1 -1]]") == "");
  CHECK(difference(eval(LayerNorm()(parse_tensor("float16 [0 2000]"))), "float16 [-1 1]") == "");
}

TEST_CASE_METHOD(InGraph, "A layer may be first called inside a loop, but serves one graph only") {
  const Dense dense(1, {.use_bias = false, .kernel_initializer = ones_initializer()});
  const Value rows = map_fn([&](const Value& row) { return dense(row); }, ones({3, 2}));
  const Operation descend = train::GradientDescent(1).minimize(reduce_sum(rows));
  session.run(global_variables_initializer());
  session.run(descend);
  CHECK(difference(session.run(dense(ones({2}))), "[-4]") == "");

  const InGraph other;
  CHECK_FAILS(dense(ones({2})), "belongs to another graph");
}

class Residual : public Layer {
 public:
  Residual() : Layer("residual") {}

 private:
  Value call(const Value& input, Mode mode) const override {
    const Variable gate = weight("gate", {}, input.dtype(), ones_initializer());
    return input * gate + inner_(input, mode);
  }
  Dense inner_{2, {.activation = nn::gelu}};
};

TEST_CASE_METHOD(Eagerly, "A model with a layer of the application's own learns exclusive or") {
  set_random_seed(1);
  const Sequential model({Residual(), Dense(8), Lambda(tanh), Dense(2)});
  const Value x = constant({{0.0, 0.0}, {0.0, 1.0}, {1.0, 0.0}, {1.0, 1.0}});
  const train::Adam optimizer(0.05);
  for (int step = 0; step < 100; ++step) {
    const GradientTape tape;
    optimizer.minimize(losses::sparse_softmax_cross_entropy({0, 1, 1, 0}, model(x, Mode::training)));
  }
  CHECK(difference(eval(argmax(model(x), 1)), "int64 [0 1 1 0]") == "");
  CHECK(model.variables()[1].name() == "sequential/residual/dense/kernel");
}

}  // namespace
}  // namespace engine::test
