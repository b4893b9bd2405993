// Loading a SavedModel: its graph is rewritten to hold its own weights, and then imported like any other.
#include "engine/saved_model.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <unordered_set>

#include "engine/core/files.h"
#include "engine/io/foreign_files.h"
#include "engine/io/onnx/export/endpoints.h"
#include "engine/io/tensorflow/assets.h"
#include "engine/io/tensorflow/graph_limits.h"
#include "engine/io/tensorflow/import.h"
#include "engine/io/tensorflow/inline_calls.h"
#include "engine/io/tensorflow/meta_graph.h"
#include "engine/io/tensorflow/tensor_bundle.h"
#include "engine/io/tensorflow/text_format.h"
#include "engine/io/tensorflow/variable_defs.h"

namespace engine {

using namespace internal;

namespace {

constexpr std::string_view kDefaultSignature = "serving_default";
// Not a way to call the model: it names the op that fills the lookup tables.
constexpr std::string_view kInitSignature = "__saved_model_init_op";

template <class Items>
std::string quoted_list(const Items& items) {
  std::string list;
  for (const auto& item : items) list += text("{}'{}'", list.empty() ? "" : ", ", item);
  return list.empty() ? "none" : list;
}

template <class Map>
const auto& find_named(const Map& items, std::string_view name, std::string_view kind) {
  const auto found = items.find(name);
  if (found != items.end()) return found->second;
  std::vector<std::string_view> names;
  for (const auto& [known, item] : items) names.push_back(known);
  fail(ErrorCode::not_found, "there is no {} '{}'; the model has {}", kind, name, quoted_list(names));
}

proto::SavedModel read_saved_model(const std::string& folder) {
  std::error_code missing;
  const auto has = [&](const char* name) { return std::filesystem::exists(folder + name, missing); };
  if (!has("")) fail(ErrorCode::not_found, "cannot read {}: there is no such folder", folder);
  if (!std::filesystem::is_directory(folder, missing)) {
    const std::string bytes = read_bytes(folder);
    about(folder, [&] { refuse_foreign_file(bytes); });
    fail("{} is a file; a SavedModel is a folder that holds saved_model.pb", folder);
  }
  const bool is_text = !has("/saved_model.pb");
  if (is_text && !has("/saved_model.pbtxt")) {
    fail(ErrorCode::not_found, "{} is not a SavedModel: it has no saved_model.pb{}", folder,
         has("/config.json")  ? "; if it is a Keras model, call its export(FOLDER) in Python"
         : has("/checkpoint") ? "; it holds checkpoints, so give the graph, and this folder as its checkpoint"
                              : "");
  }
  const std::string path = folder + (is_text ? "/saved_model.pbtxt" : "/saved_model.pb");
  const std::string bytes = read_bytes(path, FileKind::graph);
  proto::SavedModel model;
  about(path, [&] {
    refuse_foreign_file(bytes);
    if (is_text) parse_text(bytes, model, /*skip_unknown_fields=*/true);
    if ((!is_text && !parse_binary(bytes, model)) || model.meta_graphs().empty()) {
      fail(ErrorCode::data_loss, "this is not a SavedModel, or is one that was cut short or damaged; copy it again");
    }
  });
  return model;
}

proto::MetaGraphDef& choose_graph(proto::SavedModel& model, const std::vector<std::string>& tags) {
  if (tags.empty() && model.meta_graphs_size() == 1) return *model.mutable_meta_graphs(0);
  const auto wanted = tags.empty() ? std::set<std::string>{"serve"} : std::set(tags.begin(), tags.end());
  std::string known;
  for (proto::MetaGraphDef& meta : *model.mutable_meta_graphs()) {
    const auto& own = meta.meta_info_def().tags();
    if (std::set(own.begin(), own.end()) == wanted) return meta;
    known += text("{}[{}]", known.empty() ? "" : ", ", quoted_list(own));
  }
  fail(ErrorCode::not_found, "no graph has the tags [{}]; the model has {}", quoted_list(wanted), known);
}

// The default first.
std::vector<const proto::MetaGraphDef::SignatureEntry*> callable_signatures(const proto::MetaGraphDef& meta) {
  std::vector<const proto::MetaGraphDef::SignatureEntry*> signatures;
  for (const auto& entry : meta.signature_def()) {
    if (!entry.key().starts_with("__saved_model_")) signatures.push_back(&entry);
  }
  std::ranges::sort(signatures, {},
                    [](const auto* entry) { return std::pair(entry->key() != kDefaultSignature, entry->key()); });
  return signatures;
}

std::vector<std::string> init_ops(const proto::MetaGraphDef& meta) {
  std::set<std::string> names;
  for (const auto& entry : meta.signature_def()) {
    if (entry.key() != kInitSignature) continue;
    for (const auto& output : entry.value().outputs()) names.emplace(Edge(output.value().name()).node);
  }
  for (const auto& entry : meta.collection_def()) {
    if (entry.key() != "saved_model_main_op" && entry.key() != "legacy_init_op") continue;
    for (const std::string& name : entry.value().node_list().value()) names.emplace(Edge(name).node);
  }
  return {names.begin(), names.end()};
}

// The graph of a TensorFlow 2 model is its signatures, each a call, beside a saver and spare copies of the variables.
void flatten(proto::MetaGraphDef& meta) {
  std::vector<std::string> roots;
  for (const auto* signature : callable_signatures(meta)) {
    for (const auto* tensors : {&signature->value().outputs(), &signature->value().inputs()}) {
      for (const auto& tensor : *tensors) {
        if (!tensor.value().name().empty()) roots.push_back(tensor.value().name());
      }
    }
  }
  require(!roots.empty(),
          "the model was saved without a signature, so only Python can call it; pass signatures= to "
          "tf.saved_model.save, or use Keras's export()");
  std::ranges::copy(init_ops(meta), std::back_inserter(roots));
  keep_only(*meta.mutable_graph_def(), roots);
  inline_calls(*meta.mutable_graph_def(), roots);
  keep_only(*meta.mutable_graph_def(), roots);
}

// TensorFlow 1 lists these in a collection instead.
std::unordered_set<std::string> trainable_keys(const proto::MetaGraphDef& meta, const TensorBundle& checkpoint) {
  std::unordered_set<std::string> keys;
  const auto& objects = meta.object_graph_def().nodes();
  for (int i = 0; i < std::min(objects.size(), checkpoint.objects().nodes_size()); ++i) {
    if (!objects[i].variable().trainable()) continue;
    for (const auto& tensor : checkpoint.objects().nodes(i).attributes()) keys.insert(tensor.checkpoint_key());
  }
  return keys;
}

struct Restored {
  std::vector<std::string> variables;
  std::string initializer;
};

Restored embed_weights(proto::MetaGraphDef& meta, const std::vector<SavedVariable>& saved, const std::string& folder) {
  VariableEditor editor(*meta.mutable_graph_def());
  std::optional<TensorBundle> checkpoint;
  std::unordered_set<std::string> trainable;
  Restored restored;
  std::vector<std::string> steps;
  for (const SavedVariable& variable : saved) {
    const proto::NodeDef* node = editor.graph().find(variable.node);
    if (node == nullptr || !is_variable(*node)) continue;
    if (!checkpoint) trainable = trainable_keys(meta, checkpoint.emplace(folder + "/variables/variables"));
    const Tensor value = checkpoint->read(variable.key, variable.slice);
    steps.push_back("^" + editor.set_initial_value(*node, value));
    const proto::NodeDef& read = editor.standing_read(*node);
    editor.add_to(kGlobalVariables, read);
    if (trainable.contains(variable.key) && is_floating(real_type(value.dtype())))
      editor.add_to(kTrainableVariables, read);
    restored.variables.push_back(read.name());
  }
  for (const std::string& name : init_ops(meta)) steps.push_back("^" + name);
  restored.initializer = editor.graph().add("initializer", "NoOp", steps).name();
  editor.finish();
  return restored;
}

}  // namespace

Value Signature::input(std::string_view name) const { return find_named(inputs, name, "input"); }

Value Signature::output(std::string_view name) const { return find_named(outputs, name, "output"); }

const Signature& SavedModel::signature(std::string_view name) const& {
  if (name.empty() && signatures.size() == 1) return signatures.begin()->second;
  return find_named(signatures, name.empty() ? kDefaultSignature : name, "signature");
}

SavedModel load_saved_model(const std::string& folder, const SavedModelOptions& options) {
  proto::SavedModel file = read_saved_model(folder);
  SavedModel model;
  about(folder, [&] {
    proto::MetaGraphDef& meta = choose_graph(file, options.tags);
    check_graph_limits(meta.graph_def());
    const std::vector<SavedVariable> saved = saved_variables(meta);
    const AssetNames assets = name_assets(meta);
    if (meta.has_object_graph_def()) {
      flatten(meta);
    } else {
      embed_collections(meta);
    }
    embed_vocabularies(*meta.mutable_graph_def(), assets, folder);
    const Restored restored = embed_weights(meta, saved, folder);

    const auto signatures = callable_signatures(meta);
    ImportOptions import{.graph = options.graph, .prefix = options.prefix, .input_map = options.input_map};
    for (auto& [name, value] : import.input_map) {
      if (signatures.empty()) break;
      const auto& inputs = signatures[0]->value().inputs();
      const auto input = std::ranges::find(inputs, name, &proto::SignatureDef::Entry::key);
      if (input != inputs.end()) name = input->value().name();
    }
    model.graph = import_graph(std::move(*meta.mutable_graph_def()), import);

    const auto value = [&](const std::string& name) { return model.graph.value(with_prefix(options.prefix, name)); };
    const auto bind = [&](const auto& tensors, auto& values) {
      for (const auto& tensor : tensors) {
        if (!tensor.value().name().empty()) values[tensor.key()] = value(tensor.value().name());
      }
    };
    for (const auto* entry : signatures) {
      Signature& signature = model.signatures[entry->key()];
      bind(entry->value().inputs(), signature.inputs);
      bind(entry->value().outputs(), signature.outputs);
    }
    for (const std::string& name : restored.variables) model.variables.emplace_back(value(name));
    model.initializer = *model.graph.operation(with_prefix(options.prefix, restored.initializer));
  });
  onnx_export::note_signatures(model);
  return model;
}

}  // namespace engine
