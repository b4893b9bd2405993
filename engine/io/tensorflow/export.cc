// A graph as a GraphDef.
#include "engine/io/tensorflow/export.h"

#include <algorithm>
#include <deque>
#include <set>
#include <unordered_set>
#include <utility>

#include "engine/graph/build.h"
#include "engine/graph/builtins.h"
#include "engine/graph/graph_data.h"
#include "engine/graph/registry.h"
#include "engine/graph/subgraph.h"
#include "engine/graph/traits.h"
#include "engine/io/tensorflow/attr_proto.h"
#include "engine/io/tensorflow/collections.h"
#include "engine/io/tensorflow/display.h"
#include "engine/io/tensorflow/import.h"
#include "engine/io/tensorflow/layer_aliases.h"
#include "engine/io/tensorflow/named_tensors.h"
#include "engine/io/tensorflow/zero_copies.h"
#include "engine/ops/autodiff/custom_gradient.h"
#include "engine/ops/coarse.h"
#include "engine/ops/control/replacements.h"

namespace engine::internal {
namespace {

// The version of the format that TensorFlow 2.19 writes.
constexpr int kProducer = 2129;
// TensorBoard sends a graph to the browser as text, and itself hides values longer than this.
constexpr size_t kMostDisplayedBytes = 1024;
// A custom gradient may use custom_gradient itself, without end. Derivatives past this order are refused once read.
constexpr int kGradientOrders = 3;

bool tensorflow_has(std::string_view op) {
  static const auto* const kBuiltIn = [] {
    auto* registry = new OpRegistry;
    kBuiltins.register_ops(*registry);
    return registry;
  }();
  return !op.starts_with('_') && kBuiltIn->find(op) != nullptr;
}

// Hands out names that nothing else has.
class Names {
 public:
  void reserve(const std::string& name) { taken_.insert(name); }

  std::string fresh(const std::string& wanted) {
    std::string name = wanted;
    while (!taken_.insert(name).second) name = text("{}_{}", wanted, ++suffixes_[wanted]);
    return name;
  }

 private:
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, int> suffixes_;
};

// TensorFlow takes a function for an op, whose name is a word.
std::string as_identifier(std::string name) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  std::ranges::replace_if(name, [&](char c) { return !is_letter(c) && (c < '0' || c > '9'); }, '_');
  return "function_" + name;
}

// How the edges of a function body are spelled: "argument" or "node:output_name:index".
class BodyNames {
 public:
  BodyNames(const Function& function, const std::vector<Node*>& nodes) {
    for (const Output& argument : function.arguments) {
      names_[argument.node] = taken_.fresh(text("argument_{}", arguments_.size()));
      arguments_.insert(argument.node);
    }
    for (const Node* node : nodes) {
      if (!is_argument(*node)) names_[node] = taken_.fresh(node->name.empty() ? node->type : node->name);
    }
  }

  // The last of the parts of a coarse node takes its place.
  void replace(const Node& node, const std::vector<Node*>& parts) {
    for (const Node* part : parts) {
      names_[part] = part == parts.back() ? of(node) : taken_.fresh(text("{}/{}", of(node), part->type));
    }
    replacements_[&node] = parts.back();
  }

  bool is_argument(const Node& node) const { return arguments_.contains(&node); }
  const std::string& of(const Node& node) const { return names_.at(&node); }

  std::string of(const Output& output) const {
    const Node& node = replacements_.contains(output.node) ? *replacements_.at(output.node) : *output.node;
    if (is_argument(node)) return of(node);
    require(node.def != nullptr, "cannot export a function that holds the unknown op {}", node.type);
    const std::vector<const ArgDef*> args = output_args(node);
    const ArgDef* arg = args.at(output.index);
    return text("{}:{}:{}", of(node), arg->name, output.index - (std::ranges::find(args, arg) - args.begin()));
  }

 private:
  Names taken_;
  std::unordered_map<const Node*, std::string> names_;
  std::unordered_map<const Node*, const Node*> replacements_;
  std::unordered_set<const Node*> arguments_;
};

class Exporter {
 public:
  // A display needs no gradient functions, and is clearer with coarse ops as they are.
  Exporter(GraphData& graph, bool is_for_display)
      : gradient_orders_(is_for_display ? 0 : kGradientOrders), expands_(!is_for_display) {
    const LayerAliases layers = layer_aliases(&graph);  // A layer takes that lock before the graph's.
    const auto guard = graph.lock();
    for (const ImportedFile& file : graph.extension<ImportedFiles>()) copy_file(file);
    if (graph.extension<ImportedFiles>().empty()) def_.mutable_versions()->set_producer(kProducer);
    Names names;
    for (const Node* node : graph.nodes()) names.reserve(node->name);
    for (const Node* node : graph.nodes()) {
      if (!positions_.contains(node)) {
        const std::vector<Node*> parts = parts_of(*node);
        for (Node* part : parts) {
          part->name = part == parts.back() ? node->name : names.fresh(text("{}/{}", node->name, part->type));
          add_node(*part, *def_.add_node());
        }
        if (parts.empty()) add_node(*node, *def_.add_node());
        positions_[node] = def_.node_size() - 1;
      }
      // Or TensorFlow would run both a branch or loop and the successor that its gradient uses.
      if (const auto forwarder = forwarding_node(*node)) add_node(*forwarder, *def_.mutable_node(positions_[node]));
    }
    std::vector<Membership> memberships;
    for (const std::string& name : graph.collection_names()) {
      for (const Output& member : graph.collection(name)) {
        memberships.push_back({name, positions_.at(member.node), member.index});
      }
    }
    put_memberships(memberships, def_);
    put_layer_aliases(layers, def_);
    put_named_tensors(named_tensors(graph), def_);
    if (expands_) spell_out_zero_copies(def_);
  }

  ExportedGraph result() && { return {std::move(def_), {foreign_ops_.begin(), foreign_ops_.end()}}; }

 private:
  void copy_file(const ImportedFile& file) {
    // The oldest version stands, since TensorFlow refuses an op in a file newer than its retirement.
    const bool keeps_version = def_.node_size() > 0 && def_.versions().producer() <= file.def->versions().producer();
    const proto::VersionDef versions = keeps_version ? def_.versions() : file.def->versions();
    for (const Node* node : file.nodes) positions_.emplace(node, positions_.size());
    def_.MergeFrom(*file.def);
    if (def_.has_versions()) *def_.mutable_versions() = versions;
    for (const auto& function : file.def->library().function()) function_names_.reserve(function.signature().name());
    for (const auto& function : file.functions) exported_[function.get()] = function->name;
  }

  // What is written in place of a coarse node; nothing for another.
  std::vector<Node*> parts_of(const Node& node) {
    if (!expands_ || !has_trait(node, Trait::coarse)) return {};
    return expansions_.emplace_back(expand_coarse_op(node)).parts;
  }

  void add_node(const Node& node, proto::NodeDef& def) {
    def.Clear();
    def.set_name(node.name);
    for (const Output& input : node.inputs) def.add_input(edge_text(input.node->name, input.index));
    for (const Node* input : node.control_inputs) def.add_input("^" + input->name);
    describe(node, def);
  }

  // Defaults are written too: TensorFlow requires some attributes that have one here.
  void describe(const Node& node, proto::NodeDef& def) {
    def.set_op(node.type);
    def.set_device(node.device);
    if (!node.imported && !tensorflow_has(node.type)) foreign_ops_.insert(node.type);
    std::set<std::string_view> names;
    for (const Attrs* attrs :
         {&node.attrs, &node.implied_attrs, node.def != nullptr ? &node.def->attrs : &node.attrs}) {
      for (const auto& [name, attr] : *attrs) {
        if (attr.has_value()) names.insert(name);
      }
    }
    at_node(node, [&] {
      for (const std::string_view name : names) {
        to_proto(*node.find_attr(name), mutable_attr(*def.mutable_attr(), name),
                 [this](const FunctionRef& function) { return function_name(function); });
      }
    });
    if (node.custom_gradient) describe_custom_gradient(node, def);
  }

  void describe_custom_gradient(const Node& node, proto::NodeDef& def) {
    const bool trace = gradient_orders_-- > 0;
    for (const auto& [name, attr] : traced_.emplace_back(custom_gradient_attrs(node, trace))) {
      to_proto(attr, mutable_attr(*def.mutable_attr(), name),
               [this](const FunctionRef& function) { return function_name(function); });
    }
    ++gradient_orders_;
  }

  std::string function_name(const FunctionRef& reference) {
    const Function* function = reference.function.get();
    if (function == nullptr) return reference.name;
    if (!exported_.contains(function)) {
      const std::string name = function_names_.fresh(as_identifier(function->name));
      exported_[function] = name;
      proto::FunctionDef def = function_def(*function);
      def.mutable_signature()->set_name(name);
      *def_.mutable_library()->add_function() = std::move(def);
    }
    return exported_[function];
  }

  proto::FunctionDef function_def(const Function& function) {
    std::vector<Node*> nodes =
        prune({.feeds = function.arguments, .fetches = function.results, .targets = function.control_results});
    std::ranges::sort(nodes, {}, &Node::id);
    BodyNames names(function, nodes);
    for (Node* node : std::exchange(nodes, {})) {
      const std::vector<Node*> parts = parts_of(*node);
      parts.empty() ? nodes.push_back(node) : names.replace(*node, parts);
      nodes.insert(nodes.end(), parts.begin(), parts.end());
    }

    proto::FunctionDef def;
    proto::OpDef& signature = *def.mutable_signature();
    signature.set_is_stateful(function.effect != Effect::none);
    const auto declare = [](proto::OpDef::ArgDef* arg, const std::string& name, const Output& value) {
      arg->set_name(name);
      arg->set_type(to_proto(value.info().dtype));
    };
    const auto bind = [](proto::FunctionDef::NameEntry* entry, const std::string& name, const std::string& value) {
      entry->set_key(name);
      entry->set_value(value);
    };
    for (const Output& argument : function.arguments) declare(signature.add_input_arg(), names.of(argument), argument);
    for (const Output& result : function.results) {
      const std::string name = text("result_{}", def.ret_size());
      declare(signature.add_output_arg(), name, result);
      bind(def.add_ret(), name, names.of(result));
    }
    for (const Node* node : function.control_results) {
      if (names.is_argument(*node)) continue;
      const std::string name = text("effect_{}", def.control_ret_size());
      signature.add_control_output(name);
      bind(def.add_control_ret(), name, names.of(*node));
    }

    for (const Node* node : nodes) {
      if (names.is_argument(*node)) continue;
      proto::NodeDef& node_def = *def.add_node_def();
      node_def.set_name(names.of(*node));
      for (const Output& input : node->inputs) node_def.add_input(names.of(input));
      for (const Node* input : node->control_inputs) node_def.add_input("^" + names.of(*input));
      describe(*node, node_def);
      erase_attr(*node_def.mutable_attr(), "_class");  // It may name a node outside the function.
    }
    return def;
  }

  int gradient_orders_;
  bool expands_;
  std::vector<Expansion> expansions_;
  std::deque<Attrs> traced_;  // Kept, since functions are known by their addresses.
  proto::GraphDef def_;
  std::unordered_map<const Node*, int> positions_;
  std::unordered_map<const Function*, std::string> exported_;
  Names function_names_;
  std::set<std::string> foreign_ops_;
};

void strip_big_constants(NodeDefs& nodes) {
  for (proto::NodeDef& node : nodes) {
    for_each_value(*node.mutable_attr(), [](proto::AttrValue& value) {
      if (!value.has_tensor() || value.tensor().ByteSizeLong() <= kMostDisplayedBytes) return;
      proto::TensorProto outline;
      outline.set_dtype(value.tensor().dtype());
      *outline.mutable_tensor_shape() = value.tensor().tensor_shape();
      *value.mutable_tensor() = std::move(outline);
    });
  }
}

}  // namespace

ExportedGraph export_graph(const Graph& graph) {
  return Exporter(Access::data(graph), /*is_for_display=*/false).result();
}

std::string graph_def_for_display(const Graph& graph) {
  proto::GraphDef def = Exporter(Access::data(graph), /*is_for_display=*/true).result().def;
  strip_big_constants(*def.mutable_node());
  for (auto& function : *def.mutable_library()->mutable_function()) strip_big_constants(*function.mutable_node_def());
  for (proto::NodeDef& node : *def.mutable_node()) {
    std::vector<Shape> shapes;
    for (const TensorInfo& output : Access::data(graph).node_named(node.name()).outputs) shapes.push_back(output.shape);
    // A file may know the shapes of an op that the engine lacks.
    const bool file_knows_better =
        attr_of(node.attr(), "_output_shapes").has_list() && std::ranges::none_of(shapes, &Shape::has_rank);
    if (!file_knows_better) to_proto(shapes, mutable_attr(*node.mutable_attr(), "_output_shapes"));
  }
  return def.SerializeAsString();
}

}  // namespace engine::internal
