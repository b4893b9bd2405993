// Weights go back to the layers that they came from, in whichever order those are called.
#include "engine/array.h"
#include "engine/graph_files.h"
#include "engine/saved_model.h"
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

TEST_CASE_METHOD(InGraph, "It restores into a graph file, however that was rewritten") {
  const FirstCallModel model;
  model.descend();
  const Value output = identity(model(Mode::inference), "y");
  session.run(global_variables_initializer());
  const std::string file = as_graph_def(graph), frozen = as_graph_def(freeze(session, {output}));
  for (const std::string& bytes : {file, as_graph_def(import_graph_def(file)), frozen}) {
    const Graph read = import_graph_def(bytes, {.checkpoint = kStored, .constants_to_variables = bytes == frozen});
    const Scope scope = read.as_default();
    const Session loaded(read);
    loaded.run(global_variables_initializer());
    CHECK(difference(loaded.run(read.value("y")), kOutput) == "");
  }
  const Session imported(import_graph_def(file));
  Saver().restore(imported, kStored);
  CHECK(difference(imported.run(imported.graph().value("y")), kOutput) == "");
}

TEST_CASE_METHOD(InGraph, "A graph that has the names of release 0.1 takes the checkpoint as it is") {
  const Tensor saved = CheckpointReader(kStored).get_tensor("dense/kernel");
  const layers::Dense first(2), last(2);
  last(first(ones({1, 2})));
  const std::string file = as_graph_def(graph);
  CHECK(file.find("_layer_names") == std::string::npos);
  const Graph read = import_graph_def(file, {.checkpoint = kStored, .partial_checkpoint = true});
  CHECK(difference(Session(read).run(read.value("dense/kernel/saved_value")), saved, 0) == "");
}

TEST_CASE("Models that were constructed together for two graphs exchange checkpoints") {
  const Folder folder;
  const FirstCallModel evaluated, trained;
  const InGraph training;
  const Value output = trained(Mode::inference);
  const Operation descend = trained.descend();
  training.session.run(global_variables_initializer());
  training.session.run(descend);
  Saver().save(training.session, folder.path);
  const Tensor expected = training.session.run(output);

  const InGraph evaluation;
  const Value prediction = identity(evaluated(Mode::inference), "y");
  Saver().restore(evaluation.session, folder.path);
  CHECK(difference(evaluation.session.run(prediction), expected) == "");

  const Graph read = import_graph_def(as_graph_def(evaluation.graph), {.checkpoint = folder.path});
  const Scope scope = read.as_default();
  const Session loaded(read);
  loaded.run(global_variables_initializer());
  CHECK(difference(loaded.run(read.value("y")), expected) == "");

  training.session.run(descend);
  Saver({.variables = trained.first.variables()})
      .restore(training.session, Saver().save(evaluation.session, folder.path));
  CHECK(difference(training.session.run(trained.first.variables()[0]),
                   evaluation.session.run(evaluated.first.variables()[0]), 0) == "");
}

}  // namespace
}  // namespace engine::test
