// Loading a model's variables from files of weights, and saving them there.
#include "test/io/support.h"

namespace engine::test {
namespace {

using Names = std::vector<std::string>;

struct Network {
  Graph graph;
  Scope scope = graph.as_default();
  Variable kernel = variable(Tensor(float32, {2, 3}), "block_0/kernel"),
           bias = variable(Tensor(float32, {3}), "block_0/bias");
  Value loss = identity(reduce_sum(square(kernel + bias)), "loss");
  Operation step = train::Adam(0.5).minimize(loss, {.global_step = train::create_global_step()});
  Session session;
  ScratchFolder folder;
};

const std::vector<WeightRule> kToPyTorch = {{"/kernel$", "/weight", {2, 3, 1, 0}},
                                            {"/kernel$", "/weight", {1, 0}},
                                            {R"(block_(\d+))", "layers.$1"},
                                            {"/", "."}};

NamedTensors pytorch_weights() {
  return {{"layers.0.weight", parse_tensor("[[1 2] [3 4] [5 6]]")},
          {"layers.0.bias", parse_tensor("bfloat16 [7 8 9]")}};
}

TEST_CASE_METHOD(Network, "Rules rename and transpose weights in both directions") {
  write_safetensors({pytorch_weights()}, folder.path("model.safetensors"));
  const LoadedWeights report = load_weights(session, folder.path(""), {.rules = kToPyTorch});
  CHECK(report.loaded == Names{"block_0/bias", "block_0/kernel"});
  CHECK(difference(session.run(kernel), "[[1 3 5] [2 4 6]]") == "");
  CHECK(difference(session.run(bias), "[7 8 9]") == "");
  save_weights(session, folder.path("again.npz"), {.rules = kToPyTorch});
  const NamedTensors saved = read_npz(folder.path("again.npz"));
  CHECK(saved.size() == 2);
  CHECK(difference(saved.at("layers.0.weight"), "[[1 2] [3 4] [5 6]]") == "");
  CHECK_FAILS(save_weights(session, folder.path("w.npz"), {.rules = {{".+", "w"}}}), "the name 'w'");
  CHECK_FAILS(save_weights(session, folder.path("w.npz"), {.rules = {{"(", ""}}}), "the rule from '('");
  CHECK_FAILS(save_weights(session, folder.path("w.npz"), {.rules = {{"a", "a", {1, 1}}}}), "no permutation");
}

TEST_CASE("Saving undoes the permutations of several rules") {
  const Graph graph;
  const Scope scope = graph.as_default();
  const Variable filter = variable(Tensor(float32, {3, 4, 2}), "filter");
  const WeightsOptions options = {
      .rules = {{"f", "g", {1, 0, 2}}, {"g", "h", {0, 2, 1}}, {"h", "i", {2, 1, 0}}, {"i", "i", {1, 0, 2}}}};
  const Session session;
  const ScratchFolder folder;
  const Tensor value = random_tensor(float32, {3, 4, 2}, 1);
  assign_weights(session, {{"filter", value}});
  save_weights(session, folder.path("w.safetensors"), options);
  Value stored = constant(read_safetensors(folder.path("w.safetensors")).tensors.at("iilter"));
  for (auto rule = options.rules.rbegin(); rule != options.rules.rend(); ++rule)
    stored = transpose(stored, Tensor(rule->perm));
  CHECK(difference(session.run(stored), value) == "");
  session.run(filter.initializer());
  load_weights(session, folder.path("w.safetensors"), options);
  CHECK(difference(session.run(filter), value) == "");
}

TEST_CASE_METHOD(Network, "Weights that do not fit are all listed, and none is loaded") {
  session.run(global_variables_initializer());
  NamedTensors tensors = pytorch_weights();
  tensors["head.weight"] = tensors.extract("layers.0.weight").mapped();
  CHECK_FAILS(
      assign_weights(session, tensors, {.rules = kToPyTorch}),
      "no tensor:\n    block_0/kernel, as 'layers.0.weight'\n  these tensors have no variable:\n    head.weight");
  const WeightsOptions lenient = {.rules = kToPyTorch, .allow_missing = true, .allow_unused = true};
  CHECK_FAILS(assign_weights(session, {{"other", 1.0F}}, lenient), "no variable:\n    other");
  NamedTensors misshapen = tensors;
  misshapen["layers.0.weight"] = Tensor(float32, {2, 3});
  CHECK_FAILS(assign_weights(session, misshapen, lenient), "is float32 [2,3], transposed to [3,2]");
  misshapen["layers.0.weight"] = Tensor(int32, {3, 2});
  CHECK_FAILS(assign_weights(session, misshapen, lenient), "is int32 [3,2]");
  CHECK(difference(session.run(bias), "[0 0 0]") == "");

  const LoadedWeights report = assign_weights(session, tensors, lenient);
  CHECK(report.missing == Names{"block_0/kernel"});
  CHECK(report.unused == Names{"head.weight"});
  CHECK(difference(session.run(bias), "[7 8 9]") == "");
}

TEST_CASE_METHOD(Network, "Training changes neither the file that was loaded nor the tensors that were assigned") {
  session.run(global_variables_initializer());
  Tensor given = parse_tensor("[1 1 1]");
  assign_weights(session, {{"block_0/bias", given}}, {.variables = std::vector{bias}});
  given.values<float>()[0] = 9;
  const std::string path = folder.path("w.safetensors");
  save_weights(session, path, {.metadata = {{"epoch", "3"}}});
  load_weights(session, path);
  session.run(step);
  CHECK(difference(session.run(bias), "[0.5 0.5 0.5]") == "");
  CHECK(difference(CheckpointReader(path).get_tensor("block_0/bias"), "[1 1 1]") == "");
  CHECK(read_safetensors(path).metadata.at("epoch") == "3");
}

TEST_CASE_METHOD(Network, "A graph file takes weights as its checkpoint, and its optimizer starts afresh") {
  write_graph(graph, folder.path("train.pb"));
  NamedTensors tensors = {{"block_0/kernel", Tensor(float32, {2, 3})}, {"block_0/bias", parse_tensor("[1 2 3]")}};
  write_npz(tensors, folder.path("w.npz"));
  write_safetensors({tensors}, folder.path("w.safetensors"));
  for (const char* name : {"w.npz", "w.safetensors"}) {
    CHECK(difference(evaluate(read_file(folder.path("train.pb"), {.checkpoint = folder.path(name)}), "loss"), "28") ==
          "");
  }
  tensors["head"] = 1.0F;
  write_npz(tensors, folder.path("w.npz"));
  CHECK_FAILS(read_file(folder.path("train.pb"), {.checkpoint = folder.path("w.npz")}),
              "'head', which the graph lacks");
}

TEST_CASE("Eager layers load and save, and a BatchNorm needs only the usual four tensors") {
  const Scope scope = Graph().as_default();
  enable_eager_execution();
  const ScratchFolder folder;
  layers::BatchNorm norm({.epsilon = 1, .name = "norm"});
  const Value x = constant(parse_tensor("[[5]]"));
  norm(x, layers::Mode::inference);
  const auto one = [](float number) { return Tensor({number}); };
  const WeightsOptions own = {.variables = norm.variables()};
  assign_weights(
      {{"norm/gamma", one(3)}, {"norm/beta", one(1)}, {"norm/moving_mean", one(1)}, {"norm/moving_variance", one(3)}},
      own);
  save_weights(folder.path("w.safetensors"), own);
  static_cast<void>(assign(norm.variables()[0], one(0)));
  CHECK(load_weights(folder.path("w.safetensors"), own).loaded.size() == 5);
  CHECK(difference(eval(norm(x, layers::Mode::inference)), "[[7]]") == "");
}

}  // namespace
}  // namespace engine::test
