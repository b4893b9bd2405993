// Weights go back to the layers that they came from, in whichever order those are called.
#include "engine/array.h"
#include "engine/saver.h"
#include "test/checkpoint/first_call_model.h"
#include "test/checkpoint/folder.h"
#include "test/support/eagerly.h"

namespace engine::test {
namespace {

using layers::Mode;
using train::Saver;

// What release 0.1 computed after saving the file: the model's output, and a kernel after one more step.
constexpr const char* kStored = "test/checkpoint/first_call_names.ckpt";
constexpr const char* kOutput = "(3,2) [0.10130759 -0.16239738 0.41162699 0.37755811 0.52832377 0.31510252]";
constexpr const char* kNextKernel = "(2,2) [-0.91269583 -0.64981908 -0.10600991 -0.4164266]";

TEST_CASE("A checkpoint restores under a compiler that evaluates operands in the other order") {
  const Folder folder;
  const Tensor x = random_tensor(float32, {2, 3}, 1);
  const InGraph saved;
  const layers::Dense gate(3), up(3);
  const Value raised = up(x), output = sigmoid(gate(x)) * raised;
  saved.session.run(global_variables_initializer());
  Saver().save(saved.session, folder.path);

  const InGraph restored;
  const layers::Dense other_gate(3), other_up(3);
  const Value gated = sigmoid(other_gate(x)), other_output = gated * other_up(x);
  Saver().restore(restored.session, folder.path);
  CHECK(difference(restored.session.run(other_output), saved.session.run(output)) == "");
}

TEST_CASE_METHOD(InGraph, "A checkpoint of release 0.1 resumes with each layer's weights, slots and random stream") {
  const FirstCallModel model;
  const Operation descend = model.descend();
  const Value output = model(Mode::inference);
  const Folder folder;
  Saver().restore(session, kStored);
  Saver().save(session, folder.path);
  for (const std::string& path : {std::string(kStored), folder.path}) {
    Saver().restore(session, path);
    CHECK(difference(session.run(output), kOutput) == "");
    const Variable moving_mean = model.inner.variables()[4];
    session.run(descend);
    CHECK(difference(session.run(model.first.variables()[0]), kNextKernel) == "");
    CHECK(difference(session.run(moving_mean), "[-0.39698404 0.051028572]") == "");
  }
}

TEST_CASE_METHOD(Eagerly, "It restores in eager mode too") {
  const FirstCallModel model;
  model(Mode::inference);
  Saver({.variables = global_variables()}).restore(kStored);
  CHECK(difference(eval(model(Mode::inference)), kOutput) == "");
}

TEST_CASE_METHOD(InGraph, "It is refused by a model that lacks one of its layers") {
  const FirstCallModel model;
  model.outer(model.inner(model.first(ones({1, 2}))));
  CHECK_FAILS(Saver().restore(session, kStored), "which the model lacks");
}

}  // namespace
}  // namespace engine::test
