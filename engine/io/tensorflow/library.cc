// The functions of a GraphDef, each imported when a node first refers to it.
#include "engine/io/tensorflow/library.h"

#include <algorithm>

#include "engine/core/files.h"
#include "engine/device/state_prefix.h"
#include "engine/graph/registry.h"
#include "engine/io/tensorflow/graph_limits.h"
#include "engine/io/tensorflow/import_nodes.h"
#include "engine/ops/autodiff/custom_gradient.h"

namespace engine::internal {
namespace {

// Up to this version of the format, a placeholder's shape of [] meant that it was unknown.
constexpr int kLastProducerWithoutScalarPlaceholders = 21;

// A copy of a generic function with the caller's attributes in place of its variables.
std::shared_ptr<const proto::FunctionDef> specialize(const proto::FunctionDef& generic, const AttrEntries& given) {
  AttrEntries bound;
  for (const auto& attr : generic.signature().attr()) mutable_attr(bound, attr.name()) = attr.default_value();
  bound.MergeFrom(given);
  auto def = std::make_shared<proto::FunctionDef>(generic);
  for (auto* args : {def->mutable_signature()->mutable_input_arg(), def->mutable_signature()->mutable_output_arg()}) {
    for (proto::OpDef::ArgDef& arg : *args) {
      if (!arg.type_attr().empty()) arg.set_type(attr_of(bound, arg.type_attr()).type());
    }
  }
  for (proto::NodeDef& node : *def->mutable_node_def()) {
    for_each_value(*node.mutable_attr(), [&](proto::AttrValue& value) {
      if (value.has_placeholder()) value = attr_of(bound, value.placeholder());
    });
  }
  return def;
}

bool takes_lists(const proto::OpDef& signature) {
  const auto is_list = [](const auto& arg) { return !arg.number_attr().empty() || !arg.type_list_attr().empty(); };
  return std::ranges::any_of(signature.input_arg(), is_list) || std::ranges::any_of(signature.output_arg(), is_list);
}

Node& add_argument(GraphData& body, const proto::OpDef::ArgDef& arg) {
  require(!arg.name().empty() && body.find(arg.name()) == nullptr, "the argument '{}' needs a name of its own",
          arg.name());
  Node node;
  node.name = arg.name();
  node.type = "Placeholder";
  node.attrs = {{"dtype", from_proto(arg.type())}, {"shape", Shape::unknown()}};
  node.imported = true;
  node.def = op_registry().find(node.type);
  node.outputs = {{.dtype = from_proto(arg.type())}};
  return body.add(std::move(node));
}

}  // namespace

Library::Library(std::shared_ptr<const proto::GraphDef> file) : file_(std::move(file)) {
  for (const proto::FunctionDef& def : file_->library().function()) {
    const auto [place, is_new] = defs_.emplace(def.signature().name(), &def);
    if (!is_new && place->second->SerializeAsString() != def.SerializeAsString()) {
      fail(ErrorCode::already_exists, "two functions are named '{}'", def.signature().name());
    }
  }
}

const proto::FunctionDef* Library::find(std::string_view name) const {
  const auto found = defs_.find(name);
  return found == defs_.end() ? nullptr : found->second;
}

std::shared_ptr<const Function> Library::instantiate(const proto::NameAttrList& call) {
  const proto::FunctionDef* def = find(call.name());
  if (def == nullptr || takes_lists(def->signature())) return nullptr;
  const bool is_generic = def->signature().attr_size() > 0;
  const std::string key = is_generic ? call.SerializeAsString() : call.name();
  if (const auto found = instances_.find(key); found != instances_.end()) return found->second;

  require(std::ranges::find(open_, call.name()) == open_.end(), "the function '{}' is recursive", call.name());
  check_call_depth(open_.size(), call.name());  // Only here is it known what a generic function calls.
  open_.push_back(def->signature().name());
  std::shared_ptr<const Function> function;
  about(text("in the function '{}'", call.name()), [&] {
    function = import_function(is_generic ? specialize(*def, call.attr())
                                          : std::shared_ptr<const proto::FunctionDef>(file_, def));
  });
  open_.pop_back();
  return instances_[key] = function;
}

std::shared_ptr<const Function> Library::import_function(const std::shared_ptr<const proto::FunctionDef>& def) {
  auto function = std::make_shared<Function>();
  function->name = def->signature().name();
  function->body = std::make_shared<GraphData>();
  // Set now, since a run may use only the copy of this body that a gradient made.
  function->body->extension<StatePrefix>().text = function->name + '/';
  std::unordered_map<std::string_view, Node*> arguments;
  for (const proto::OpDef::ArgDef& arg : def->signature().input_arg()) {
    Node& node = add_argument(*function->body, arg);
    arguments[arg.name()] = &node;
    function->arguments.push_back({&node, 0});
  }

  NodeImporter importer(*function->body, def->node_def(), std::move(arguments));
  importer.run([&](const proto::NodeDef& node_def, Node& node) { describe(node_def, def, node); });

  std::unordered_map<std::string_view, std::string_view> returned;
  for (const auto& entry : def->ret()) returned[entry.key()] = entry.value();
  for (const proto::OpDef::ArgDef& arg : def->signature().output_arg()) {
    require(returned.contains(arg.name()), "nothing is returned as '{}'", arg.name());
    function->results.push_back(importer.output(Edge(returned[arg.name()])));
  }
  for (const auto& entry : def->control_ret()) function->control_results.push_back(&importer.node(Edge(entry.value())));
  if (def->control_ret().empty()) {  // Before functions listed their effects, a call had all of them.
    std::ranges::copy_if(importer.nodes(), std::back_inserter(function->control_results),
                         [](const Node* node) { return node->effect >= Effect::visible; });
  }
  function->effect = strongest_effect(*function->body);
  return function;
}

void Library::describe(const proto::NodeDef& def, const std::shared_ptr<const void>& owner, Node& node) {
  node.type = def.op();
  node.attrs = from_proto(def.attr(), owner, [this](const proto::NameAttrList& call) { return instantiate(call); });

  if (def.op() == "Placeholder" && file_->versions().producer() <= kLastProducerWithoutScalarPlaceholders) {
    const Attr* shape = find_attr(node.attrs, "shape");
    if (shape != nullptr && *shape == Attr(Shape())) set_attr(node.attrs, "shape", Shape::unknown());
  }

  const proto::FunctionDef* callee = find(def.op());
  if (callee == nullptr || op_registry().find(def.op()) != nullptr) return;
  proto::NameAttrList call;
  call.set_name(def.op());
  *call.mutable_attr() = def.attr();
  FunctionRef function{.name = def.op(), .attrs = std::move(node.attrs), .function = instantiate(call)};
  std::vector<DType> types;
  std::vector<std::string> names;
  for (const proto::OpDef::ArgDef& arg : callee->signature().output_arg()) {
    types.push_back(from_proto(arg.type_attr().empty() ? arg.type() : attr_of(def.attr(), arg.type_attr()).type()));
    names.push_back(arg.name());
  }
  node.type = "StatefulPartitionedCall";
  node.attrs = {{"f", std::move(function)}, {"Tout", std::move(types)}};
  set_attr(node.attrs, kOutputNamesAttr, std::move(names));

  const auto& gradients = file_->library().gradient();
  const auto own = std::ranges::find_if(gradients, [&](const auto& item) { return item.function_name() == def.op(); });
  // The function of a gradient may call the one that it is for.
  if (own == gradients.end() || std::ranges::find(open_, own->gradient_func()) != open_.end()) return;
  call.set_name(own->gradient_func());
  set_attr(node.attrs, kGradientFunctionAttr, FunctionRef{.name = call.name(), .function = instantiate(call)});
}

std::vector<std::shared_ptr<const Function>> Library::functions() const {
  std::vector<std::shared_ptr<const Function>> all;
  for (const auto& [key, function] : instances_) all.push_back(function);
  return all;
}

}  // namespace engine::internal
