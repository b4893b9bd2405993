// The files in a SavedModel's assets folder.
#include "engine/io/tensorflow/assets.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <filesystem>

#include "engine/core/fail.h"
#include "engine/core/file_sets.h"
#include "engine/core/files.h"
#include "engine/core/names.h"
#include "engine/io/tensorflow/graph_editor.h"
#include "engine/io/tensorflow/text_format.h"

namespace engine::internal {
namespace {

constexpr int64_t kWholeLine = -2, kLineNumber = -1;

std::string read_asset(const std::string& folder, const std::string& name) {
  const std::filesystem::path relative = std::filesystem::path(name).lexically_normal();
  require(!name.empty() && relative.is_relative() && *relative.begin() != "..", "it is outside the assets folder");
  const std::string path = companion_file(folder + "/saved_model.pb", "assets/" + name);
  std::error_code unreadable;
  const std::filesystem::path target = std::filesystem::relative(path, folder, unreadable);
  // What lies outside the whole folder has been accepted already, as a file of Hugging Face's cache.
  require(target.string().starts_with("assets/") || target.string().starts_with("../"),
          "it is a link that leads outside the assets folder");
  require(std::filesystem::is_regular_file(path, unreadable), "it is not a regular file");
  return read_bytes(path);
}

// The first `count` lines, or all if that is negative.
std::vector<std::string> lines_of(std::string bytes, int64_t count) {
  require(!bytes.starts_with("\xff\xfe") && !bytes.starts_with("\xfe\xff") && bytes.find('\0') == std::string::npos,
          "it is UTF-16 or is not text; save it as UTF-8");
  require(!bytes.starts_with("version https://git-lfs"), "it is a Git LFS pointer; run `git lfs pull`");
  // TensorFlow drops every carriage return, so a stray one must not shift the numbers of the words after it.
  if (bytes.find('\n') != std::string::npos) std::erase(bytes, '\r');
  std::vector<std::string> lines = absl::StrSplit(normalized_text(bytes), '\n');
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  require(!lines.empty(), "it is empty");
  require(std::ssize(lines) >= count, "it has {} lines, but the model needs {}", lines.size(), count);
  if (count >= 0) lines.resize(count);
  return lines;
}

template <class T>
T parse_cell(const std::string& cell, size_t line) {
  T value = {};
  bool is_valid = true;
  if constexpr (std::same_as<T, std::string>) {
    value = cell;
  } else if constexpr (std::same_as<T, float>) {
    is_valid = absl::SimpleAtof(cell, &value);
  } else if constexpr (std::same_as<T, double>) {
    is_valid = absl::SimpleAtod(cell, &value);
  } else {
    is_valid = absl::SimpleAtoi(cell, &value);
  }
  if (!is_valid) fail("line {} has '{}', which is not {}", line, printable(cell.substr(0, 40)), dtype_of<T>);
  return value;
}

Tensor column(const std::vector<std::string>& lines, const proto::NodeDef& filler, int64_t index, DType dtype) {
  const std::string& given = attr_of(filler.attr(), "delimiter").s();
  const std::string delimiter = given.empty() ? "\t" : given;
  const auto offset = static_cast<uint64_t>(attr_of(filler.attr(), "offset").i());
  require(index >= kWholeLine && delimiter.size() == 1, "the node '{}' has a bad column or delimiter", filler.name());
  const auto read = [&]<class T>(T) {
    std::vector<T> values;
    for (size_t i = 0; i < lines.size(); ++i) {
      require(!lines[i].empty(), "line {} is empty", i + 1);
      std::string cell = index == kLineNumber ? std::to_string(static_cast<int64_t>(i + offset)) : lines[i];
      if (index >= 0) {
        const std::vector<std::string_view> cells = absl::StrSplit(lines[i], delimiter[0]);
        require(index < std::ssize(cells), "line {} has {} columns, but the model needs {}", i + 1, cells.size(),
                index + 1ULL);
        cell = cells[index];
      }
      values.push_back(parse_cell<T>(cell, i + 1));
    }
    return Tensor(values);
  };
  if (dtype == DType::string) return read(std::string());
  if (dtype == int32) return read(int32_t{});
  if (dtype == int64) return read(int64_t{});
  require(dtype == float32 || dtype == float64, "a text file cannot fill a table of {}", dtype);
  return dtype == float32 ? read(0.0f) : read(0.0);
}

// Follows a value back through identities and through the variable in which TensorFlow 2 keeps an asset's path.
class Tracer {
 public:
  Tracer(const GraphEditor& editor, const AssetNames& assets) : editor_(editor), assets_(assets) {
    for (const proto::NodeDef& node : editor.nodes()) {
      if ((node.op() == "AssignVariableOp" || node.op() == "Assign") && node.input_size() > 1) {
        assigned_.emplace(Edge(node.input(0)).node, node.input(1));
      }
    }
  }

  const proto::NodeDef* source(std::string_view input) const {
    const proto::NodeDef* node = editor_.find(Edge(input).node);
    for (int steps = 0; node != nullptr && !assets_.contains(node->name()) && steps < 100; ++steps) {
      const std::string& op = node->op();
      const auto assigned = assigned_.find(node->name());
      if (assigned != assigned_.end()) {
        node = editor_.find(Edge(assigned->second).node);
      } else if ((op == "Identity" || op == "ReadVariableOp" || op == "PlaceholderWithDefault") &&
                 node->input_size() > 0) {
        node = editor_.find(Edge(node->input(0)).node);
      } else {
        break;
      }
    }
    return node;
  }

 private:
  const GraphEditor& editor_;
  const AssetNames& assets_;
  std::map<std::string, std::string> assigned_;
};

}  // namespace

AssetNames name_assets(proto::MetaGraphDef& meta) {
  AssetNames names;
  const auto add = [&](const proto::MetaGraphDef::AssetFileDef& asset) {
    names.emplace(Edge(asset.tensor_info().name()).node, asset.filename());
  };
  std::ranges::for_each(meta.asset_file_def(), add);
  for (const auto& collection : meta.collection_def()) {  // Where TensorFlow 1 lists them.
    if (collection.key() != "saved_model_assets") continue;
    for (const auto& packed : collection.value().any_list().value()) {
      proto::MetaGraphDef::AssetFileDef asset;
      require(parse_binary(packed.value(), asset), "the list of assets is damaged");
      add(asset);
    }
  }
  for (proto::NodeDef& node : *meta.mutable_graph_def()->mutable_node()) {
    if (node.op() == "Placeholder" && names.contains(node.name())) {
      replace_op(node, "Const", constant_attrs(names.at(node.name())));
    }
  }
  return names;
}

void embed_vocabularies(proto::GraphDef& def, const AssetNames& assets, const std::string& folder) {
  if (assets.empty()) return;
  GraphEditor editor(*def.mutable_node());
  const Tracer tracer(editor, assets);
  for (int i = 0, count = def.node_size(); i < count; ++i) {
    proto::NodeDef& node = *def.mutable_node(i);
    if (node.op() != "InitializeTableFromTextFileV2" || node.input_size() < 2) continue;
    const proto::NodeDef *table = tracer.source(node.input(0)), *path = tracer.source(node.input(1));
    if (table == nullptr || table->op() != "HashTableV2" || path == nullptr || !assets.contains(path->name())) continue;
    const std::string& file = assets.at(path->name());
    Tensor keys, values;
    about(text("the vocabulary '{}'", printable(file)), [&] {
      const proto::AttrValue& size = attr_of(node.attr(), "vocab_size");
      const std::vector<std::string> lines = lines_of(read_asset(folder, file), size.has_i() ? size.i() : -1);
      const auto read = [&](const char* index, const char* dtype) {
        return column(lines, node, attr_of(node.attr(), index).i(), from_proto(attr_of(table->attr(), dtype).type()));
      };
      keys = read("key_index", "key_dtype");
      values = read("value_index", "value_dtype");
    });
    // Without its control inputs, which wait for the path to be assigned and would keep the graph from being frozen.
    node.clear_input();
    node.add_input(table->name());
    node.add_input(editor.add(node.name() + "/keys", "Const", {}, constant_attrs(keys)).name());
    node.add_input(editor.add(node.name() + "/values", "Const", {}, constant_attrs(values)).name());
    replace_op(node, "InitializeTableV2", {{"Tkey", keys.dtype()}, {"Tval", values.dtype()}});
  }
}

}  // namespace engine::internal
