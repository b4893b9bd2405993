// Which weights an imported graph takes from a checkpoint, and which of its constants become trainable.
#include <snappy.h>

#include "engine/codecs/records.h"
#include "engine/io/tensorflow/sorted_table.h"
#include "test/io/support.h"

namespace engine::test {
namespace {

// x times `layers` weights of 2.
Graph chain(int layers) {
  return program([&] {
    Value y = placeholder(float32, {}, "x");
    for (int i = 0; i < layers; ++i) y = y * variable(2.0F, "w");
    identity(y, "y");
  });
}

std::string saved(const Graph& graph, const std::string& folder) {
  const Scope scope = graph.as_default();
  const Session session;
  session.run(global_variables_initializer());
  for (const Variable& weight : trainable_variables()) session.run(assign(weight, weight + 1));
  return train::Saver().save(session, folder);
}

// A LevelDB table of one block of entries. Every size here takes one byte or two.
std::string table_of(const std::map<std::string, std::string, std::less<>>& entries, bool compress) {
  const auto varint = [](size_t n) {
    return n < 128 ? std::string{char(n)} : std::string{char(n | 128), char(n >> 7)};
  };
  std::string file;
  const auto add_block = [&](const std::map<std::string, std::string, std::less<>>& items) {
    std::string plain, block;
    for (const auto& [key, value] : items) plain += varint(0) + varint(key.size()) + varint(value.size()) + key + value;
    plain.append("\0\0\0\0\1\0\0\0", 8);
    snappy::Compress(plain.data(), plain.size(), &block);
    if (!compress) block = plain;
    std::string handle = varint(file.size()) + varint(block.size());
    const uint32_t crc = internal::masked_crc(block += char(compress));
    file.append(block).append(reinterpret_cast<const char*>(&crc), sizeof crc);
    return handle;
  };
  const std::string data = add_block(entries);
  std::string footer = add_block({});
  footer += add_block({{"\xff", data}});
  footer.resize(40);
  return file + footer + std::string(internal::kTableMagic);
}

TEST_CASE("An index that is compressed with Snappy is read") {
  const ScratchFolder folder;
  const std::string model = folder.copy(sample("version_1")), index = "variables/variables.index";
  folder.write(index, table_of(internal::read_sorted_table(internal::read_bytes(folder.path(index))), true));
  CHECK(difference(CheckpointReader(model).get_tensor("w"), "[[1 2] [3 4] [5 6]]") == "");
}

TEST_CASE("A checkpoint with more layers than the graph is refused, unless it is said to be partial") {
  const ScratchFolder folder;
  const std::string two = as_graph_def(chain(2)), three = saved(chain(3), folder.path("three"));
  CHECK_FAILS(import_graph_def(two, {.checkpoint = three}), "'w_2', which the graph lacks");
  const Graph part = import_graph_def(two, {.checkpoint = three, .partial_checkpoint = true});
  CHECK(evaluate(part, "y", {{"x", 1.0F}}).item<float>() == 9);
  CHECK_FAILS(import_graph_def(as_graph_def(chain(0)), {.checkpoint = three}), "has no variables");
}

TEST_CASE("A graph for inference takes a checkpoint that has an optimizer's state too") {
  const ScratchFolder folder;
  const Graph training = chain(2);
  {
    const Scope scope = training.as_default();
    (void)train::Adam(0.1).minimize(training.value("y"));
  }
  const Graph graph = import_graph_def(as_graph_def(chain(2)), {.checkpoint = saved(training, folder.path("adam"))});
  CHECK(evaluate(graph, "y", {{"x", 1.0F}}).item<float>() == 9);
}

TEST_CASE("In a checkpoint of TensorFlow's, a further layer is told from an optimizer's state by its name") {
  const auto read_with = [](const std::string& extra) {
    const ScratchFolder folder;
    const std::string index = "model.ckpt-7.index";
    folder.copy(sample("checkpoint"));
    auto entries = internal::read_sorted_table(internal::read_bytes(folder.path(index)));
    entries[extra] = entries.at("w");
    folder.write(index, table_of(entries, false));
    return read_file(folder.path("model.ckpt-7.meta"), {.checkpoint = folder.path("")});
  };
  CHECK_FAILS(read_with("w_1"), "'w_1', which the graph lacks");
  CHECK(difference(evaluate(read_with("w/Adam_1"), "y", {{"x", Tensor{1.0F, 10.0F}}}), "[3 31]") == "");
}

TEST_CASE("Constants that become variables take the checkpoint of their further training") {
  const ScratchFolder folder;
  const std::string file = as_graph_def(program([] { identity(constant({1.0F, 2.0F}, {.name = "w"}), "y"); }));
  const std::string tuned = saved(import_graph_def(file, {.constants_to_variables = true}), folder.path("tuned"));
  const Graph graph = import_graph_def(file, {.checkpoint = tuned, .constants_to_variables = true});
  CHECK(difference(evaluate(graph, "y"), "[2 3]") == "");
}

TEST_CASE("The mean and variance of a frozen Keras 3 model are not trainable") {
  const SavedModel model = load_saved_model(sample("keras"));
  const Session session(model.graph);
  session.run(model.initializer);
  std::string file = as_graph_def(freeze(session, {model.signature().output("output_0")}), GraphFormat::yaml);
  // TensorFlow's own freezing leaves no such names.
  for (size_t at = 0; (at = file.find("moving_")) != std::string::npos;) file.replace(at, 6, "stored");
  const Graph graph = import_graph_def(file, {.constants_to_variables = true});
  const std::string trainable = names_in(graph, kTrainableVariables);
  INFO(trainable);
  CHECK(graph.get_collection(kGlobalVariables).size() == 7);
  CHECK(graph.get_collection(kTrainableVariables).size() == 5);
  CHECK(trainable.find("stored") == std::string::npos);
  CHECK(names_in(graph, kGlobalVariables).find("stored") != std::string::npos);
}

TEST_CASE("The statistics of a normalization are known by their use, however it is spelled") {
  struct Parts {
    Value x, m, v, g, b;
  };
  const auto trainable = [](const std::function<Value(const Parts&)>& normalize) {
    const Graph graph = program([&] {
      const auto named = [](const char* name) { return identity(constant({1.0F, 2.0F}, {.name = name})); };
      const Value y =
          normalize({placeholder(float32, {1, 1, 1, 2}) - named("a"), named("m"), named("v"), named("g"), named("b")});
      identity(y * named("z"));
    });
    std::string initials;
    const Graph imported = import_graph_def(as_graph_def(graph), {.constants_to_variables = true});
    for (const Value& weight : imported.get_collection(kTrainableVariables)) initials += weight.name()[0];
    return initials;
  };
  const auto shaped = [](const Value& part) { return reshape(cast(cast(part, float64), float32), {1, 1, 1, 2}); };
  const std::function<Value(const Parts&)> spellings[] = {
      [](auto& p) { return nn::batch_normalization(p.x, p.m, p.v, p.b, p.g, 1e-3); },
      [](auto& p) { return nn::batch_normalization(p.x, p.m, p.v, {}, {}, 1e-3); },
      [&](auto& p) { return nn::batch_normalization(p.x, shaped(p.m), shaped(p.v), shaped(p.b), shaped(p.g), 1e-3); },
      [](auto& p) { return (p.x - p.m) / sqrt(p.v + 1e-3) * p.g + p.b; },
      [](auto& p) { return p.g * (p.x - p.m) * rsqrt(1e-3 + p.v) + p.b; },
      [](auto& p) { return (p.x - p.m) * pow(p.v + 1e-3, -0.5) * p.g + p.b; },
      [](auto& p) { return (p.x - p.m) / pow(p.v + 1e-3, 0.5) * p.g + p.b; },
      [](auto& p) { return (p.x - p.m) / maximum(sqrt(p.v), 1e-7); },
      [](auto& p) {
        const Value factor = p.g / sqrt(p.v + 1e-3);
        return p.x * factor + (-p.m * factor + p.b);
      },
      [](auto& p) {
        const auto [y, mean, variance] = nn::fused_batch_norm(
            p.x, p.g, p.b, {.mean = identity(p.m), .variance = reshape(p.v, {2}), .is_training = false});
        return y;
      },
      [](auto& p) {
        return cond(
            placeholder(boolean, {}), [&] { return p.x; },
            [&] { return nn::batch_normalization(p.x, p.m, p.v, p.b, p.g, 1e-3); });
      },
  };
  for (const auto& spelling : spellings) {
    INFO(&spelling - spellings);
    CHECK(trainable(spelling) == "agbz");
  }
  CHECK(trainable([](auto& p) { return (p.x - p.m) * pow(p.v, 2); }) == "amvgbz");
  CHECK(trainable([](auto& p) { return p.x / sqrt(constant(64.0F)); }) == "amvgbz");
  CHECK(trainable([](auto& p) { return p.x * p.v * rsqrt(reduce_sum(square(p.v)) + 1e-3); }) == "amvgbz");
}

}  // namespace
}  // namespace engine::test
