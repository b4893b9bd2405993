// Keeping the names of signatures with a graph, and finding the outputs of one that has none.
#include "engine/io/onnx/export/endpoints.h"

#include <algorithm>
#include <unordered_set>

#include "engine/graph/build.h"
#include "engine/graph/function.h"
#include "engine/graph/graph_data.h"
#include "engine/graph/tensor_names.h"
#include "engine/graph/traits.h"
#include "engine/io/onnx/import.h"
#include "engine/ops/control/loops.h"

namespace engine::internal::onnx_export {
namespace {

bool is_in_scope(const Node& node, const std::string& scope) {
  const std::string path = '/' + node.name;
  return path.find('/' + scope + '/') != std::string::npos || path.find('/' + scope + '_') != std::string::npos;
}

bool is_result(const Node& node) {
  if (node.outputs.empty() || node.inputs.empty() || node.effect == Effect::writes_variables) return false;
  for (const char* op : {"Switch", "Exit", "ReadVariableOp", "VarIsInitializedOp", "IsVariableInitialized", "Shape"}) {
    if (node.type == op) return false;
  }
  const bool reads_weights = node.type == "Identity" && (node.input(0).is_ref || node.inputs[0].node->type == "Const");
  return !reads_weights && !node.name.ends_with("/pred_id") && !node.name.ends_with("/switch_t") &&
         !node.name.ends_with("/switch_f") && !is_in_scope(node, "save");
}

// The others are statistics, or what a loop has captured.
bool is_main_output(const Node& node, int index) {
  const DType dtype = node.outputs[index].dtype;
  if (dtype == DType::resource || dtype == DType::variant) return false;
  if (has_trait(node, Trait::loop)) return !is_loop_invariant(node.attr<FunctionRef>("body").get(), index);
  return index == 0 ||
         !(node.type.starts_with("FusedBatchNorm") || node.type.ends_with("Merge") || has_trait(node, Trait::coarse));
}

const Endpoint* find_value(const Endpoints& endpoints, Output value) {
  const auto found = std::ranges::find(endpoints, value, &Endpoint::value);
  return found == endpoints.end() ? nullptr : &*found;
}

void add_all(Endpoints& endpoints, const auto& values) {
  for (const auto& [name, value] : values) endpoints.push_back({name, Access::output(value)});
}

void set_interface(const Graph& graph, Interface interface) {
  const auto guard = Access::data(graph).lock();
  interface.node_count = Access::data(graph).size();
  Access::data(graph).extension<Interface>() = std::move(interface);
}

}  // namespace

Interface interface_of(const Graph& graph) {
  const auto guard = Access::data(graph).lock();
  Interface interface = Access::data(graph).extension<Interface>();
  const onnx::ImportedModel* model = onnx::imported_model(graph);
  if (model == nullptr || model->end_node < interface.node_count) return interface;
  interface = {.aliases = interface.aliases, .node_count = model->end_node};
  for (const auto& [name, value] : model->inputs) interface.inputs.push_back({name, value});
  for (const auto& [name, value] : model->outputs) interface.outputs.push_back({name, value});
  return interface;
}

void note_signatures(const SavedModel& model) {
  Interface interface = {.aliases = interface_of(model.graph).aliases};
  for (const auto& [name, signature] : model.signatures) {
    add_all(interface.aliases, signature.inputs);
    add_all(interface.aliases, signature.outputs);
    if (model.signatures.size() > 1 && name != "serving_default") continue;
    add_all(interface.inputs, signature.inputs);
    add_all(interface.outputs, signature.outputs);
  }
  set_interface(model.graph, std::move(interface));
}

void note_frozen(const Graph& graph, const std::vector<Value>& outputs, const Graph& frozen) {
  const Interface before = interface_of(graph);
  const auto carry = [&](const Endpoints& from, Endpoints& to) {
    for (const auto& [name, value] : from) {
      if (Node* node = Access::data(frozen).find(value.node->name)) to.push_back({name, {node, value.index}});
    }
  };
  Endpoints named;
  for (const Output& value : to_outputs(outputs)) named.push_back({endpoint_name(before, value, false), value});
  const auto frozen_value = [&](const Node& variable) {
    const Node* constant = Access::data(frozen).find(variable.name);
    return constant != nullptr ? constant->outputs[0].value : Tensor();
  };
  Interface interface = {.original = find_original(graph, named, frozen_value)};
  carry(before.inputs, interface.inputs);
  carry(before.aliases, interface.aliases);
  carry(named, interface.outputs);
  set_interface(frozen, std::move(interface));
}

std::string endpoint_name(const Interface& interface, Output value, bool is_input) {
  for (const Endpoints* names : {is_input ? &interface.inputs : &interface.outputs, &interface.aliases}) {
    if (const Endpoint* found = find_value(*names, value)) return found->name;
  }
  if (const std::string* own = tensor_name(value)) return *own;
  return value.index == 0 ? value.node->name : value.name();
}

bool is_likely_output(const Node& node) { return is_result(node) && !is_in_scope(node, "gradients"); }

Endpoints likely_outputs(const Graph& graph) {
  const Interface interface = interface_of(graph);
  const std::vector<Node*> added = Access::data(graph).nodes(interface.node_count);
  const bool trains = std::ranges::any_of(added, [](const Node* node) {
    return node->effect == Effect::writes_variables && find_attr(node->attrs, kInitializerMark) == nullptr;
  });
  // A value is no less an output for being differentiated or logged.
  std::unordered_set<const Node*> used;
  std::unordered_set<Output> used_values;
  for (const Node* node : added) {
    for (const Output& input : node->inputs) {
      if (has_trait(*node, Trait::summary) ||
          (is_in_scope(*node, "gradients") && !is_in_scope(*input.node, "gradients")))
        continue;
      used.insert(input.node);
      used_values.insert(input);
    }
    used.insert(node->control_inputs.begin(), node->control_inputs.end());
  }
  Endpoints outputs = interface.outputs;
  std::erase_if(outputs, [&](const Endpoint& output) { return used_values.contains(output.value); });
  for (Node* node : added) {
    if (used.contains(node) || !is_result(*node) || has_trait(*node, Trait::summary)) continue;
    const bool is_gradient = is_in_scope(*node, "gradients");
    for (int i = 0; i < std::ssize(node->outputs); ++i) {
      if (!is_main_output(*node, i) || (is_gradient && (trains || !is_floating(node->outputs[i].dtype)))) continue;
      outputs.push_back({endpoint_name(interface, {node, i}, false), {node, i}});
    }
  }
  return outputs;
}

std::optional<OriginalModel> find_original(const Graph& graph, const Endpoints& outputs,
                                           const std::function<Tensor(const Node&)>& value_of) {
  const auto guard = Access::data(graph).lock();
  // Gives the names of the file's outputs to keep, or nothing if `outputs` has another.
  const auto choose = [&](const auto& own) -> std::optional<std::vector<std::string>> {
    std::vector<std::string> names;
    for (const Endpoint& output : outputs) {
      const auto is_it = [&](const auto& other) { return other.value == output.value && other.name == output.name; };
      if (std::ranges::none_of(own, is_it) || std::ranges::count(names, output.name) > 0) return std::nullopt;
      names.push_back(output.name);
    }
    return names.size() == own.size() ? std::vector<std::string>() : names;
  };
  const Interface& interface = Access::data(graph).extension<Interface>();
  if (const auto names = choose(interface.outputs); names && interface.original) {
    OriginalModel original = *interface.original;
    if (!names->empty()) original.outputs = *names;
    return original;
  }
  for (const onnx::ImportedModel& model : Access::data(graph).extension<onnx::ImportedModels>()) {
    const auto names = choose(model.outputs);
    if (!names || model.is_rewired) continue;
    OriginalModel original = {.file = model.file, .outputs = *names};
    for (const auto& [name, value] : model.initializers) {
      if (!has_trait(*value.node, Trait::variable_read)) continue;
      if (Tensor weight = value_of(*value.node->inputs[0].node); weight.has_value()) original.weights[name] = weight;
    }
    return original;
  }
  return std::nullopt;
}

}  // namespace engine::internal::onnx_export
