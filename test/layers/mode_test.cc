// Which mode a call is in, and what may be trained without stating one.
#include "engine/array.h"
#include "engine/control_flow.h"
#include "engine/graph_files.h"
#include "engine/layers.h"
#include "engine/math.h"
#include "engine/optimizers.h"
#include "test/support/eagerly.h"

namespace engine::test {
namespace {

using namespace layers;

constexpr const char* kRefusal = "was called without a mode";

// Doubles its input in training.
class Doubler : public Layer {
 public:
  Doubler() : Layer("doubler") {}

 private:
  Value call(const Value& input, Mode mode) const override {
    switch (mode) {
      case Mode::training: return input * 2;
      case Mode::inference: break;
    }
    return input;
  }
};

// Calls a layer with the given mode, and ignores its own.
class Wrapper : public Layer {
 public:
  explicit Wrapper(Mode inner_mode = {}) : Layer("wrapper"), inner_mode_(inner_mode) {}

 private:
  Value call(const Value& input, Mode /*mode*/) const override { return inner_(input, inner_mode_); }
  Doubler inner_;
  Mode inner_mode_;
};

Operation minimize(const Value& output, const train::VariableList& variables = {}) {
  return train::GradientDescent(1).minimize(reduce_sum(output), {.variables = variables});
}

void check_every_route_refuses() {
  const Value x = ones({2, 3, 2});
  for (const Sequential& model :
       {Sequential({Dense(2), Dropout(0.5), Dense(1)}), Sequential({Dropout(0.5), Dense(1)}),
        Sequential({Dense(2), BatchNorm()}), Sequential({MultiHeadAttention(1, 2, {.dropout = 0.5})}),
        Sequential({Dense(2), Doubler()}), Sequential({Dense(2), Wrapper()}),
        Sequential({Dense(2), Lambda(Dropout(0.5))}), Sequential({Dense(2, {.activation = Dropout(0.5)})})}) {
    CHECK_FAILS(minimize(model(x)), kRefusal);
    CHECK_FAILS(train::Adam().compute_gradients(reduce_sum(model(x))), kRefusal);
    CHECK_FAILS(gradients(model(x), {model.trainable_variables().back()}), kRefusal);
    CHECK_NOTHROW(minimize(model(x, Mode::training)));
    CHECK_NOTHROW(minimize(model(x, Mode::inference)));
  }
  const Dense dense(1);
  CHECK_FAILS(minimize(dense(Dropout(0.5)(x))), "the layer 'dropout'");
  CHECK_FAILS(minimize(MultiHeadAttention(1, 2, {.dropout = 0.5}).attend(x, x)), "pass Mode::training");
}

void check_inference_needs_no_mode() {
  const Value x = ones({2, 2});
  const Sequential base({Dense(2), BatchNorm(), Dropout(0.5)}), plain({Dense(2), Dropout(0), LayerNorm()});
  const Dense head(1);
  CHECK_NOTHROW(gradients(base(x), {x}));
  CHECK_NOTHROW(minimize(plain(x)));
  const Value tuned = head(base(x));
  CHECK_NOTHROW(minimize(tuned, head.variables()));
  const Variable picture = variable(x);
  CHECK_NOTHROW(minimize(base(picture), {picture}));
  CHECK_NOTHROW(minimize(base(x, Mode::training) - stop_gradient(base(x))));
  CHECK_NOTHROW(minimize(base(x, Mode::training) * one_hot(argmax(base(x), 1), 2)));
}

TEST_CASE_METHOD(InGraph, "A graph cannot be trained through a call whose mode matters and is not stated") {
  check_every_route_refuses();
}

TEST_CASE_METHOD(Eagerly, "Nor can a model under a tape") {
  GradientTape tape({.persistent = true});
  check_every_route_refuses();
  const BatchNorm norm;
  const Value output = norm(ones({2, 2}));
  CHECK_FAILS(tape.gradient(output, {norm.variables()[0]}), kRefusal);
}

TEST_CASE_METHOD(InGraph, "A model that is not itself being trained needs no mode") {
  check_inference_needs_no_mode();
  const Eagerly eagerly;
  const Sequential model({Dense(2), BatchNorm()});
  const Value target = model(ones({2, 2}));
  const GradientTape tape;
  check_inference_needs_no_mode();
  CHECK_NOTHROW(minimize(model(ones({2, 2}), Mode::training) - target));
}

TEST_CASE_METHOD(InGraph, "A call in a loop or a branch needs a mode too, unless another branch trains the model") {
  const Sequential model({Dense(2), Dropout(0.5)});
  const Value x = ones({2, 2}), flag = placeholder(boolean, {});
  const Branch unstated = [&] { return model(x); }, training = [&] { return model(x, Mode::training); };
  CHECK_FAILS(minimize(map_fn([&](const Value& row) { return model(row); }, x)), kRefusal);
  CHECK_FAILS(minimize(cond(flag, unstated, unstated)), kRefusal);
  CHECK_NOTHROW(minimize(cond(flag, training, unstated)));
}

TEST_CASE_METHOD(InGraph, "A model that was exported for inference can be fine-tuned") {
  const Value output = identity(Sequential({Dropout(0.5), Dense(2)})(Dropout(0.5)(ones({1, 2}))), "output");
  const Graph imported = import_graph_def(as_graph_def(graph));
  CHECK_NOTHROW(minimize(imported.value("output")));
}

TEST_CASE_METHOD(Eagerly, "A call without a mode takes that of the layer around it") {
  const Doubler doubler;
  const Lambda calls([&](const Value& x) { return doubler(x); });
  const Lambda asks([](const Value& x, Mode mode) { return mode == Mode::training ? x * 2 : x; });
  const Sequential model({calls, asks, Wrapper(), [&](const Value& x, Mode) { return doubler(x); }});
  CHECK(eval(model(1.0, Mode::training)).item<float>() == 16);
  CHECK(eval(model(1.0, Mode::inference)).item<float>() == 1);
  CHECK(eval(model(1.0)).item<float>() == 1);
  CHECK(eval(Wrapper(Mode::inference)(1.0, Mode::training)).item<float>() == 1);
  CHECK(eval(Wrapper(Mode::training)(1.0)).item<float>() == 2);

  CHECK_FAILS(Sequential({Dense(1)})(1, Mode::training), "floating-point");
  CHECK(eval(doubler(1.0)).item<float>() == 1);

  const MultiHeadAttention attention(1, 8, {.dropout = 0.5});
  const Lambda attends([&](const Value& x) { return attention.attend(x, x); });
  const Tensor x = random_tensor(float32, {1, 8, 2}, 1);
  CHECK(difference(eval(attends(x, Mode::training)), eval(attends(x))) != "");
}

TEST_CASE_METHOD(InGraph, "An empty list of variables to train is refused, and not taken for all of them") {
  const layers::Dense head(1);
  const std::vector<Variable> too_early = head.trainable_variables();
  const Value loss = reduce_sum(head(placeholder(float32, {1, 2}) * variable(1.0F)));
  CHECK_FAILS(train::GradientDescent(1).minimize(loss, {.variables = too_early}), "is empty");
  CHECK(train::GradientDescent(1).compute_gradients(loss, {}).size() == 3);
}

}  // namespace
}  // namespace engine::test
