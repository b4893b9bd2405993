// Vocabularies in a SavedModel's assets folder.
#include <filesystem>

#include "engine/core/fail.h"
#include "test/io/support.h"

namespace engine::test {
namespace {

using internal::text;

constexpr const char* kWordsToLines =
    "attr { key: 'key_index' value { i: -2 } } attr { key: 'value_index' value { i: -1 } }";

std::string listed(const std::string& file) {
  return "asset_file_def { tensor_info { name: 'path:0' } filename: '" + file + "' }";
}

void write_model(const ScratchFolder& folder, const std::string& asset, const std::string& attrs = kWordsToLines) {
  folder.write("model/saved_model.pbtxt", R"(meta_graphs {
    graph_def {
      node { name: 'path' op: 'Placeholder' attr { key: 'dtype' value { type: DT_STRING } } }
      node { name: 'words' op: 'Placeholder' attr { key: 'dtype' value { type: DT_STRING } } }
      node { name: 'none' op: 'Const' attr { key: 'dtype' value { type: DT_INT64 } }
             attr { key: 'value' value { tensor { dtype: DT_INT64 int64_val: -1 } } } }
      node { name: 'table' op: 'HashTableV2' attr { key: 'key_dtype' value { type: DT_STRING } }
             attr { key: 'value_dtype' value { type: DT_INT64 } } }
      node { name: 'ids' op: 'LookupTableFindV2' input: ['table', 'words', 'none'] }
      node { name: 'fill' op: 'InitializeTableFromTextFileV2' input: ['table', 'path'] )" +
                                              attrs + R"( }
    }
    collection_def { key: 'saved_model_main_op' value { node_list { value: 'fill' } } } )" +
                                              asset + "}");
}

Tensor ids_in(const Graph& graph, const Operation& initializer) {
  const Session session(graph);
  session.run(initializer);
  return session.run(graph.value("ids"), {{"words", parse_tensor("string [two other one]")}});
}

Tensor ids(const ScratchFolder& folder, std::string_view vocabulary) {
  folder.write("model/assets/words.txt", vocabulary);
  const SavedModel model = load_saved_model(folder.path("model"));
  return ids_in(model.graph, model.initializer);
}

TEST_CASE("A vocabulary is read however its editor saved it") {
  const ScratchFolder folder;
  write_model(folder, listed("words.txt"));
  for (const char* file : {"one\ntwo\n", "one\ntwo", "one\r\ntwo\r\n", "one\rtwo", "\ufeffone\ntwo\n\n"}) {
    CHECK(difference(ids(folder, file), "int64 [1 -1 0]") == "");
  }
  CHECK_FAILS(ids(folder, "one\n\ntwo"), "the vocabulary 'words.txt': line 2 is empty");
  CHECK_FAILS(ids(folder, "\xff\xfeo"), "UTF-16");
}

TEST_CASE("A vocabulary has columns, a size and an offset") {
  const ScratchFolder folder;
  write_model(folder, listed("words.txt"), R"(attr { key: 'key_index' value { i: 1 } }
      attr { key: 'value_index' value { i: 0 } } attr { key: 'delimiter' value { s: ',' } })");
  CHECK(difference(ids(folder, "7,one\n9,two"), "int64 [9 -1 7]") == "");
  CHECK_FAILS(ids(folder, "7,one\nx,two"), "line 2 has 'x', which is not int64");
  CHECK_FAILS(ids(folder, "7"), "line 1 has 1 columns");
  write_model(
      folder, listed("words.txt"),
      text("{} {}", kWordsToLines, "attr { key: 'vocab_size' value { i: 2 } } attr { key: 'offset' value { i: 5 } }"));
  CHECK(difference(ids(folder, "one\ntwo\nother"), "int64 [6 -1 5]") == "");
  CHECK_FAILS(ids(folder, "one"), "the model needs 2");
}

TEST_CASE("A vocabulary that TensorFlow 1 listed survives freezing without its file") {
  const ScratchFolder folder;
  write_model(folder, R"(collection_def { key: 'saved_model_assets'
      value { any_list { value { value: '\n\010\n\006path:0\022\011words.txt' } } } })");
  folder.write("model/assets/words.txt", "one\ntwo\n");
  const SavedModel model = load_saved_model(folder.path("model"));
  write_graph(freeze(Session(model.graph), {model.graph.value("ids")}), folder.path("frozen.pb"));
  std::filesystem::remove_all(folder.path("model"));
  const Graph frozen = read_file(folder.path("frozen.pb"));
  CHECK(difference(ids_in(frozen, *frozen.operation("init_all_tables")), "int64 [1 -1 0]") == "");
}

TEST_CASE("A vocabulary cannot lie outside the assets folder") {
  const ScratchFolder folder;
  const std::string outside = folder.write("outside.txt", "one");
  folder.write("model/beside.txt", "one");
  folder.write("model/assets/words.txt", "one");
  std::filesystem::create_symlink(outside, folder.path("model/assets/link.txt"));
  for (const std::string& name : std::vector<std::string>{outside, "../../outside.txt", "../beside.txt", "link.txt"}) {
    write_model(folder, listed(name));
    CHECK_FAILS(load_saved_model(folder.path("model")), " outside ");
  }
  write_model(folder, "");
  const SavedModel model = load_saved_model(folder.path("model"));
  CHECK_FAILS(Session(model.graph).run(model.initializer, {{"path", Tensor(outside)}}), "opens no file");
}

}  // namespace
}  // namespace engine::test
