// SavedModels and checkpoints that TensorFlow wrote, and freezing.
#include <filesystem>

#include "test/io/support.h"

namespace engine::test {
namespace {

const Tensor kX = {{1.0F, 2.0F}, {-1.0F, 0.0F}};  // For which the Keras model gives 7 and 4.5.
const Tensor kWords(std::vector<std::string>{"two", "other", "one"});

Session initialized(const SavedModel& model) {
  const Session session(model.graph);
  session.run(model.initializer);
  return session;
}

bool has_op(const Graph& graph, std::string_view op) {
  return as_graph_def(graph, GraphFormat::yaml).find("op: " + std::string(op)) != std::string::npos;
}

TEST_CASE("A Keras model runs through its signature, and its layers have names") {
  const SavedModel model = load_saved_model(sample("keras"));
  const Signature& serve = model.signature();
  const std::vector<Feed> feeds = {{serve.input("x"), kX}};
  CHECK(difference(initialized(model).run(serve.output("output_0"), feeds), "[[7] [4.5]]") == "");
  CHECK(difference(evaluate(model.graph, "net_1/hidden_1/Relu", feeds), "[[5 2] [0 2]]") == "");
  CHECK_FAILS(serve.input("y"), "no input 'y'; the model has 'x'");
  CHECK_FAILS(model.signature("train"), "the model has 'serve', 'serving_default'");
}

TEST_CASE("A SavedModel under a prefix can be trained, all but its untrainable variables") {
  const Graph graph;
  const Scope scope = graph.as_default();
  const SavedModel model =
      load_saved_model(sample("keras"), {.graph = graph, .prefix = "base", .input_map = {{"x", constant(kX)}}});
  CHECK(model.variables.size() == 7);
  CHECK(trainable_variables("base").size() == 5);
  const Value loss = reduce_mean(square(model.signature().output("output_0")));
  const Operation step = train::GradientDescent(1e-4).minimize(loss);
  const Session session = initialized(model);
  CHECK(difference(session.run(loss), "34.625") == "");
  for (int i = 0; i < 50; ++i) session.run(step);
  CHECK(session.run(loss).item<float>() < 5);
}

TEST_CASE("Each signature of a module works: loops, branches, tables and updates") {
  const SavedModel model = load_saved_model(sample("module"));
  const Session session = initialized(model);
  const Signature& embed = model.signature();
  CHECK(difference(session.run(embed.output("total"), {{embed.input("words"), kWords}}), "[81 102]") == "");
  CHECK(session.run(model.signature("count").output("calls")).item<int>() == 6);
  CHECK(session.run(model.signature("count").output("calls")).item<int>() == 7);
  CHECK(names_in(model.graph, kTrainableVariables) == "rows/read:0");
}

TEST_CASE("Tags choose among the graphs of a TensorFlow 1 model, whose variables may be in slices") {
  const Tensor x = {{1.0F, 10.0F, 100.0F}};
  const SavedModel served = load_saved_model(sample("version_1"));
  CHECK(difference(initialized(served).run(served.signature().output("out"), {{"x", x}}), "[[631 842]]") == "");
  CHECK(served.graph.get_collection(kTrainableVariables).size() == 3);

  const SavedModel training = load_saved_model(sample("version_1"), {.tags = {"gpu", "train"}});
  CHECK(training.signatures.empty());
  CHECK(difference(evaluate(training.graph, "y", {{"x", x}}), "[[631 842]]") == "");
  CHECK_FAILS(load_saved_model(sample("version_1"), {.tags = {"gpu"}}), "the model has ['serve'], ['train', 'gpu']");
}

TEST_CASE("A checkpoint's tensors are read by name") {
  const CheckpointReader reader(sample("version_1"));
  CHECK(reader.names() == std::vector<std::string>{"b", "flags", "w", "words"});
  CHECK(difference(reader.get_tensor("w"), "[[1 2] [3 4] [5 6]]") == "");
  CHECK(difference(reader.get_tensor("flags"), "bool [1 0]") == "");
  CHECK(reader.get_tensor("words").to_vector<std::string>() == std::vector<std::string>{"", "ab"});
  CHECK_FAILS(reader.get_tensor("word"), "the nearest are 'words'");

  const CheckpointReader objects(sample("module"));
  CHECK(objects.get_tensor("scale").item<float>() == 10);
  CHECK(objects.get_tensor("scale/.ATTRIBUTES/VARIABLE_VALUE").item<float>() == 10);
  for (const char* path : {"", "/model.ckpt-7", "/model.ckpt-7.index", "/model.ckpt-7.data-00000-of-00001"}) {
    CHECK(CheckpointReader(sample("checkpoint") + path).has_tensor("w"));
  }
}

TEST_CASE("A .meta file and its checkpoint make a graph with its weights and collections") {
  const Graph graph = read_file(sample("checkpoint/model.ckpt-7.meta"), {.checkpoint = sample("checkpoint")});
  CHECK(difference(evaluate(graph, "y", {{"x", Tensor{1.0F, 10.0F}}}), "[3 31]") == "");
  CHECK(names_in(graph, kTrainableVariables) == "w:0");
  CHECK_FAILS(read_file(sample("checkpoint/model.ckpt-7.meta"), {.checkpoint = sample("version_1")}),
              "'w' is float32 [2], but its saved value is float32 [3,2]");
  CHECK_FAILS(read_file(sample("checkpoint/model.ckpt-7.meta"), {.checkpoint = sample("module")}), "has no tensor 'w'");
}

TEST_CASE("The saver in a model touches no file") {
  const ScratchFolder folder;
  const Graph graph = read_file(sample("checkpoint/model.ckpt-7.meta"), {.checkpoint = sample("checkpoint")});
  CHECK_FAILS(evaluate(graph, "save/control_dependency", {{"save/Const", folder.path("written")}}), "SaveV2");
  CHECK(std::filesystem::is_empty(folder.path("")));
}

TEST_CASE("An asset is only a name") {
  const ScratchFolder folder;
  folder.write("saved_model.pbtxt", R"(meta_graphs {
    graph_def { node { name: "path" op: "Placeholder" attr { key: "dtype" value { type: DT_STRING } } } }
    asset_file_def { tensor_info { name: "path:0" } filename: "../words.txt" }
  })");
  CHECK(evaluate(load_saved_model(folder.path("")).graph, "path").item<std::string>() == "../words.txt");
}

TEST_CASE("The list of checkpoints cannot lead out of its folder") {
  const ScratchFolder folder;
  folder.copy(sample("checkpoint"));
  folder.write("inner/checkpoint", "model_checkpoint_path: \"../model.ckpt-7\"\n");
  CHECK_FAILS(CheckpointReader(folder.path("inner")), "inner/model.ckpt-7.index: No such file");
  folder.write("checkpoint", "model_checkpoint_path: \"/where/it/was/trained/model.ckpt-7\"\n");
  CHECK(CheckpointReader(folder.path("")).has_tensor("w"));
}

TEST_CASE("The list of checkpoints may escape a name that is not ASCII") {
  const ScratchFolder folder;
  folder.write("modèle.index", internal::read_bytes(sample("checkpoint/model.ckpt-7.index")));
  folder.write("checkpoint", R"(model_checkpoint_path: "C:\\runs\\mod\303\250le")");
  CHECK(CheckpointReader(folder.path("")).has_tensor("w"));
}

TEST_CASE("A damaged or incomplete SavedModel fails, naming the file") {
  for (const std::string name :
       {"saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"}) {
    const ScratchFolder folder;
    const std::string model = folder.copy(sample("module")), bytes = internal::read_bytes(folder.path(name));
    folder.write(name, bytes.substr(0, bytes.size() / 2));
    CHECK_FAILS(load_saved_model(model), name);
    CHECK_FAILS(load_saved_model(model), "cut short");
    folder.write(name, "version https://git-lfs.github.com/spec/v1\n");
    CHECK_FAILS(load_saved_model(model), "git lfs pull");
    std::filesystem::remove(folder.path(name));
    CHECK_FAILS(load_saved_model(model), name);
  }
}

TEST_CASE("No changed byte of a checkpoint gives a wrong tensor") {
  for (const char* name : {"variables/variables.index", "variables/variables.data-00000-of-00001"}) {
    const ScratchFolder folder;
    const std::string model = folder.copy(sample("version_1")), bytes = internal::read_bytes(folder.path(name));
    for (size_t i = 0; i < bytes.size(); ++i) {
      folder.write(name, std::string(bytes).replace(i, 1, 1, static_cast<char>(bytes[i] ^ 0x11)));
      const CheckpointReader intact(sample("version_1"));
      for (const std::string& key : intact.names()) {
        Tensor read;
        const std::string error = error_of([&] { read = CheckpointReader(model).get_tensor(key); });
        CHECK((read.has_value() ? to_string(read) == to_string(intact.get_tensor(key))
                                : error.find(name) != std::string::npos));
      }
    }
  }
}

TEST_CASE("Freezing keeps what the outputs need, with the session's values as constants") {
  const Graph graph;
  const Scope scope = graph.as_default();
  const Variable w = variable({1.0F, 2.0F}, "w");
  const Value y = identity(placeholder(float32, {2}, "x") * w, "y"), doubled = assign(w, w * 2);
  const Session session;
  CHECK_FAILS(freeze(session, {y}), "'w'");
  session.run(global_variables_initializer());
  session.run(doubled);

  const Graph frozen = freeze(session, {y});
  CHECK(frozen.operation("w")->type() == "Const");
  CHECK(frozen.operations().size() == 5);
  CHECK(names_in(frozen, kGlobalVariables) == "");
  CHECK(difference(evaluate(frozen, "y", {{"x", Tensor{1.0F, 10.0F}}}), "[2 40]") == "");
  CHECK_FAILS(freeze(session, {doubled}), "changes a variable");
}

TEST_CASE("Freezing reaches the variables inside loops and branches, and keeps lookup tables") {
  const SavedModel model = load_saved_model(sample("module"));
  const Value total = model.signature().output("total"), words = model.signature().input("words");
  const Graph frozen = freeze(initialized(model), {total});
  for (const char* op : {"VarHandleOp", "ReadVariableOp", "ResourceGather"}) CHECK_FALSE(has_op(frozen, op));
  const Session session(frozen);
  session.run(*frozen.operation("init_all_tables"));
  CHECK(difference(session.run(frozen.value(total.name()), {{words.name(), kWords}}), "[81 102]") == "");
}

}  // namespace
}  // namespace engine::test
