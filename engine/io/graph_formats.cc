// The bytes of a GraphDef in each format.
#include "engine/io/graph_formats.h"

#include <algorithm>
#include <filesystem>

#include "engine/core/fail.h"
#include "engine/core/files.h"
#include "engine/io/foreign_files.h"
#include "engine/io/onnx/model_file.h"
#include "engine/io/tensorflow/meta_graph.h"
#include "engine/io/tensorflow/text_format.h"
#include "engine/io/tensorflow/yaml.h"

namespace engine::internal {
namespace {

// Whether there are no control characters near the start. The lengths in a binary message make some.
bool looks_like_text(std::string_view bytes) {
  return std::ranges::all_of(bytes.substr(0, 4096),
                             [](unsigned char c) { return c >= ' ' || (c >= '\t' && c <= '\r'); });
}

// After any comments, pbtxt starts as `node {`, `node: {` or `node <`, and YAML as `node:` and a list, or `---` or `{`.
bool looks_like_yaml(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const auto skip_to = [&](size_t position) { text.remove_prefix(std::min(position, text.size())); };
  for (skip_to(text.find_first_not_of(kSpace)); text.starts_with('#'); skip_to(text.find_first_not_of(kSpace))) {
    skip_to(text.find_first_of("\r\n"));
  }
  if (text.starts_with("---") || text.starts_with('%') || text.starts_with('{')) return true;
  skip_to(text.find_first_of(":{<"));
  if (!text.starts_with(':')) return false;
  skip_to(text.find_first_not_of(kSpace, 1));
  return !text.starts_with('{') && !text.starts_with('<');
}

proto::GraphDef parse_text_graph(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  proto::GraphDef def;
  require(!text.starts_with("saved_model_schema_version") && !text.starts_with("meta_graphs"),
          "this is the graph of a SavedModel; give its folder instead");
  // `versions: {producer: 1}` can begin either form, so the likelier one is only tried first, and gives the error.
  const bool yaml_first = looks_like_yaml(text);
  try {
    yaml_first ? parse_yaml(text, def) : parse_text(text, def);
  } catch (const Error& likelier) {
    try {
      def.Clear();
      yaml_first ? parse_text(text, def) : parse_yaml(text, def);
    } catch (const Error&) {
      const bool has_nodes = text.find("node") != std::string_view::npos || text.find(":op:") != std::string_view::npos;
      fail("{}{}",
           has_nodes ? ""
                     : "this is not a graph; a model is an .onnx file, a .pb, .pbtxt or .yaml GraphDef, or a "
                       "SavedModel folder. ",
           likelier.cause());
    }
  }
  return def;
}

// ONNX models and SavedModels are protocol buffers too. Each begins with a version number, where a graph has a node.
void refuse_other_messages(std::string_view bytes) {
  if (bytes.size() < 3 || bytes[0] != 0x08) return;
  require(bytes[1] != 1 || bytes[2] != 0x12, "this is the graph of a SavedModel; give its folder instead");
  require(!onnx::is_onnx(bytes), "this is an ONNX model, which must be a regular file, since it is mapped");
}

}  // namespace

proto::GraphDef parse_graph_def(std::string_view bytes) {
  refuse_foreign_file(bytes);
  refuse_other_messages(bytes);
  proto::GraphDef def;
  const bool is_binary = parse_binary(bytes, def) && (def.node_size() > 0 || def.has_versions() || def.has_library());
  if (is_binary && (def.node_size() == 0 || !def.node(0).op().empty() || !looks_like_text(bytes))) return def;
  if (!looks_like_text(bytes)) {
    fail(ErrorCode::data_loss, "this is not a GraphDef, or is one that was cut short or damaged; copy it again");
  }
  def = parse_text_graph(bytes);
  if (def.ByteSizeLong() == 0) fail(ErrorCode::data_loss, "the file is empty but for comments and spaces");
  return def;
}

proto::GraphDef read_graph_def(const std::string& path) {
  require(!extension_of(path).starts_with(".data-0"),
          "{} holds the weights of a checkpoint, but no graph; give the graph, and this as its checkpoint", path);
  std::error_code unreadable;
  require(!std::filesystem::exists(path + "/saved_model.pb", unreadable),
          "{} is the folder of a SavedModel, which load_saved_model reads", path);
  const std::string bytes = read_bytes(path, FileKind::graph);
  proto::GraphDef def;
  about(path, [&] { def = extension_of(path) == ".meta" ? parse_meta_graph(bytes) : parse_graph_def(bytes); });
  return def;
}

std::optional<GraphFormat> named_format(std::string_view path) {
  const auto ends_in = [extension = extension_of(path)](std::initializer_list<std::string_view> extensions) {
    return std::ranges::find(extensions, extension) != extensions.end();
  };
  if (ends_in({".pb", ".binpb", ".graphdef"})) return GraphFormat::binary;
  if (ends_in({".pbtxt", ".pbtext", ".prototxt", ".textproto", ".txtpb"})) return GraphFormat::pbtxt;
  return ends_in({".yaml", ".yml"}) ? std::optional(GraphFormat::yaml) : std::nullopt;
}

std::string serialize(const proto::GraphDef& def, GraphFormat format) {
  check_file_size(def.ByteSizeLong(), FileKind::graph);
  if (format == GraphFormat::binary) return def.SerializeAsString();
  std::string file = format == GraphFormat::yaml ? to_yaml(def) : to_text(def);
  check_file_size(file.size(), FileKind::graph);  // What is written can be read again.
  return file;
}

void write_graph_def(const proto::GraphDef& def, const std::string& path) {
  const std::optional<GraphFormat> format = named_format(path);
  if (!format) refuse_foreign_name(path, ".pb, .pbtxt, .yaml or .onnx");
  write_bytes(path, {serialize(def, format.value_or(GraphFormat::yaml))});
}

}  // namespace engine::internal
