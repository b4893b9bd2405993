// Freezing: variables become constants, and whatever passed their handles around passes their values instead.
#include <algorithm>
#include <map>

#include "engine/graph/registry.h"
#include "engine/graph/traits.h"
#include "engine/io/onnx/export/endpoints.h"
#include "engine/io/tensorflow/export.h"
#include "engine/io/tensorflow/graph_editor.h"
#include "engine/io/tensorflow/import.h"
#include "engine/io/tensorflow/inline_calls.h"
#include "engine/io/tensorflow/layer_aliases.h"
#include "engine/io/tensorflow/named_tensors.h"
#include "engine/saved_model.h"

namespace engine {

using namespace internal;

namespace {

// An output, of a node or an argument, that was a variable.
struct Frozen {
  std::string node;
  int index;
  DType dtype;
};

// By position, the arguments of a function that become values.
using FrozenArguments = std::map<int, DType>;

bool is_one_of(const proto::NodeDef& node, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, node.op()) != ops.end();
}

bool is_loop(const proto::NodeDef& node) { return is_one_of(node, {"While", "StatelessWhile"}); }

[[noreturn]] void refuse(const proto::NodeDef& node, std::string_view cause) {
  throw Error(ErrorCode::invalid_argument, text("cannot freeze: {}", cause), {.node = node.name(), .op = node.op()});
}

// What TensorFlow noted about handles would be wrong for values.
void forget_handles(proto::NodeDef& node) {
  node.clear_experimental_type();
  for (const char* note : {"_output_shapes", "_read_only_resource_inputs", "_handle_dtypes", "_handle_shapes"}) {
    erase_attr(*node.mutable_attr(), note);
  }
}

void retype_item(proto::NodeDef& node, std::string_view list, int index, DType dtype) {
  if (index < 0 || index >= attr_of(node.attr(), list).list().type_size())
    refuse(node, "its list of types is too short");
  mutable_attr(*node.mutable_attr(), list).mutable_list()->set_type(index, to_proto(dtype));
  forget_handles(node);
}

class Freezer {
 public:
  explicit Freezer(proto::GraphDef& def) : def_(def), functions_(functions_by_name(def)) {}

  // Rewrites all that uses the `pending` outputs. Gives every output that is now a value, with its type.
  std::map<std::pair<std::string, int>, DType> propagate(NodeDefs& nodes, std::vector<Frozen> pending,
                                                         bool in_function) {
    GraphEditor editor(nodes);
    std::multimap<std::pair<std::string, int>, std::pair<proto::NodeDef*, int>> consumers;
    for (proto::NodeDef& node : nodes) {
      for (int slot = 0; slot < node.input_size(); ++slot) {
        const Edge edge(node.input(slot));
        if (!edge.is_control) consumers.emplace(std::pair(std::string(edge.node), edge.index), std::pair(&node, slot));
      }
    }
    std::map<std::pair<std::string, int>, DType> values;
    std::map<std::string, FrozenArguments> callers;
    while (!pending.empty()) {
      const Frozen frozen = std::move(pending.back());
      pending.pop_back();
      if (!values.emplace(std::pair(frozen.node, frozen.index), frozen.dtype).second) continue;
      for (auto [use, end] = consumers.equal_range({frozen.node, frozen.index}); use != end; ++use) {
        const auto [node, slot] = use->second;
        if (rewrite_read(editor, *node, frozen.dtype, in_function)) continue;
        const int argument = pass_value(*node, slot, frozen.dtype, pending);
        if (argument >= 0) callers[node->name()][argument] = frozen.dtype;
      }
    }
    for (const auto& [name, arguments] : callers) {
      proto::NodeDef& caller = editor.at(name);
      for_each_value(*caller.mutable_attr(), [&](proto::AttrValue& value) {
        if (value.has_func()) specialize(*value.mutable_func(), arguments, caller);
        for (int i = 0; i < value.list().func_size(); ++i)
          specialize(*value.mutable_list()->mutable_func(i), arguments, caller);
      });
    }
    return values;
  }

 private:
  // If the node reads a variable, makes it the op that does the same with a value.
  static bool rewrite_read(GraphEditor& editor, proto::NodeDef& node, DType dtype, bool in_function) {
    const auto type_attr = [&](const char* name) {
      const proto::AttrValue& value = attr_of(node.attr(), name);
      return value.has_type() ? from_proto(value.type()) : int32;
    };
    if (node.op() == "ReadVariableOp") {
      replace_op(node, "Identity", {{"T", dtype}});
    } else if (node.op() == "VariableShape") {
      replace_op(node, "Shape", {{"T", dtype}, {"out_type", type_attr("out_type")}});
    } else if (node.op() == "ResourceGatherNd") {
      replace_op(node, "GatherNd", {{"Tparams", dtype}, {"Tindices", type_attr("Tindices")}});
    } else if (node.op() == "ResourceGather" && node.input_size() >= 2) {
      const int64_t batch_dims = attr_of(node.attr(), "batch_dims").i();
      const std::string axis = editor.add(node.name() + "/axis", "Const", {}, constant_attrs(batch_dims)).name();
      // In a loop of Switch and Merge nodes, a constant takes its frame from a control input.
      if (!in_function) editor.at(axis).add_input(text("^{}", Edge(node.input(1)).node));
      node.add_input(in_function ? axis + ":output:0" : axis);
      std::rotate(node.mutable_input()->begin() + 2, node.mutable_input()->end() - 1, node.mutable_input()->end());
      replace_op(
          node, "GatherV2",
          {{"Tparams", dtype}, {"Tindices", type_attr("Tindices")}, {"Taxis", int64}, {"batch_dims", batch_dims}});
    } else if (is_one_of(node, {"VarIsInitializedOp", "IsVariableInitialized"})) {
      node.set_input(0, text("^{}", Edge(node.input(0)).node));
      replace_op(node, "Const", constant_attrs(true));
    } else {
      return false;
    }
    return true;
  }

  // For a node that hands the variable on. Gives the argument of its functions that receives it, or -1.
  static int pass_value(proto::NodeDef& node, int slot, DType dtype, std::vector<Frozen>& pending) {
    if (is_call(node) || is_one_of(node, {"If", "StatelessIf", "Case", "StatelessCase"})) {
      const int argument = is_call(node) ? slot : slot - 1;
      retype_item(node, "Tin", argument, dtype);
      return argument;
    }
    if (is_loop(node) || node.op() == "IdentityN") {
      if (attr_of(node.attr(), "T").list().type_size() > slot &&
          attr_of(node.attr(), "T").list().type(slot) != proto::DT_RESOURCE)
        return -1;
      retype_item(node, "T", slot, dtype);
      if (slot < attr_of(node.attr(), "output_shapes").list().shape_size()) {
        to_proto(Shape::unknown(),
                 *mutable_attr(*node.mutable_attr(), "output_shapes").mutable_list()->mutable_shape(slot));
      }
      pending.push_back({node.name(), slot, dtype});
      return is_loop(node) ? slot : -1;
    }
    const bool passes_reference = is_one_of(node, {"RefIdentity", "RefEnter", "RefSwitch"});
    if (passes_reference ||
        (is_one_of(node, {"Identity", "Enter", "Switch"}) && attr_of(node.attr(), "T").type() == proto::DT_RESOURCE)) {
      if (passes_reference) node.set_op(node.op().substr(3));
      mutable_attr(*node.mutable_attr(), "T").set_type(to_proto(dtype));
      forget_handles(node);
      for (int i = 0; i < (node.op() == "Switch" ? 2 : 1); ++i) pending.push_back({node.name(), i, dtype});
      return -1;
    }
    // Any op may take a reference variable as a value.
    const OpDef* def = op_registry().find(node.op());
    const bool needs_variable = def != nullptr && slot < std::ssize(def->inputs) &&
                                (def->inputs[slot].is_ref || def->inputs[slot].dtype == DType::resource);
    if (needs_variable || (!has_trait(def, Trait::application) && node.op().starts_with("Resource"))) {
      refuse(node, "the outputs need a node that changes a variable; choose outputs that do not train");
    }
    return -1;
  }

  // Makes `call` name a copy of its function that takes values.
  void specialize(proto::NameAttrList& call, const FrozenArguments& arguments, const proto::NodeDef& caller) {
    const auto original = functions_.find(call.name());
    if (original == functions_.end()) refuse(caller, text("the function '{}' is missing", call.name()));
    const auto [copy_name, is_new] = copies_.try_emplace({call.name(), arguments});
    if (!is_new) return call.set_name(copy_name->second);
    for (int i = 0; copy_name->second.empty() || functions_.contains(copy_name->second); ++i) {
      copy_name->second = text("{}_frozen_{}", call.name(), i);
    }
    proto::FunctionDef& function = *def_.mutable_library()->add_function() = *original->second;
    function.mutable_signature()->set_name(copy_name->second);
    functions_.emplace(function.signature().name(), &function);
    call.set_name(copy_name->second);
    function.clear_arg_attr();
    function.clear_resource_arg_unique_id();
    erase_attr(*function.mutable_attr(), "_input_shapes");

    const auto retype = [](proto::OpDef::ArgDef& arg, DType dtype) {
      arg.set_type(to_proto(dtype));
      arg.clear_handle_data();
      arg.clear_experimental_full_type();
    };
    std::vector<Frozen> frozen;
    for (const auto& [position, dtype] : arguments) {
      if (position >= function.signature().input_arg_size()) refuse(caller, "its function has too few arguments");
      retype(*function.mutable_signature()->mutable_input_arg(position), dtype);
      frozen.push_back({function.signature().input_arg(position).name(), 0, dtype});
    }
    const auto values = propagate(*function.mutable_node_def(), std::move(frozen), /*in_function=*/true);
    rename_outputs(function);
    for (proto::OpDef::ArgDef& arg : *function.mutable_signature()->mutable_output_arg()) {
      const auto result = std::ranges::find(function.ret(), arg.name(), &proto::FunctionDef::NameEntry::key);
      if (arg.type() != proto::DT_RESOURCE || result == function.ret().end()) continue;
      const Edge edge(result->value());
      const auto value = values.find({std::string(edge.node), edge.index});
      if (value == values.end()) continue;
      if (!is_loop(caller)) refuse(caller, "its function returns a variable");
      retype(arg, value->second);
    }
  }

  // In a function, edges name outputs, and the ops that replace reads all call theirs "output".
  static void rename_outputs(proto::FunctionDef& function) {
    const GraphEditor editor(*function.mutable_node_def());
    const auto rename = [&](std::string& input) {
      const Edge edge(input);
      const proto::NodeDef* producer = editor.find(edge.node);
      if (!edge.is_control && producer != nullptr && is_one_of(*producer, {"Identity", "Const"})) {
        input = producer->name() + ":output:0";
      }
    };
    for (proto::NodeDef& node : editor.nodes()) std::ranges::for_each(*node.mutable_input(), rename);
    for (auto& result : *function.mutable_ret()) rename(*result.mutable_value());
  }

  proto::GraphDef& def_;
  FunctionsByName functions_;
  std::map<std::pair<std::string, FrozenArguments>, std::string> copies_;
};

// A lookup table is filled by a node that the outputs do not depend on. Gives TensorFlow's usual op for running those.
std::vector<std::string> group_table_initializers(proto::GraphDef& def, const std::vector<std::string>& roots) {
  GraphEditor editor(*def.mutable_node());
  const std::vector<bool> needed = editor.needed_by(roots);
  std::vector<std::string> fillers;
  for (const proto::NodeDef& node : def.node()) {
    const bool fills = has_trait(op_registry().find(node.op()), Trait::fills_table);
    if (fills && node.input_size() > 0 && needed[editor.position(Edge(node.input(0)).node)])
      fillers.push_back("^" + node.name());
  }
  if (fillers.empty()) return {};
  proto::NodeDef* group = editor.find("init_all_tables");
  if (group == nullptr || group->op() != "NoOp") group = &editor.add("init_all_tables", "NoOp");
  group->mutable_input()->Assign(fillers.begin(), fillers.end());
  return {group->name()};
}

}  // namespace

Graph freeze(const Session& session, const std::vector<Value>& outputs) {
  require(!outputs.empty(), "freezing needs at least one output");
  const Graph graph = session.graph();
  std::vector<std::string> roots;
  for (const Value& output : outputs) {
    require(output.graph() == graph, "'{}' is not of the session's graph", output.name());
    roots.push_back(edge_text(output.operation().name(), output.index()));
  }
  proto::GraphDef def = export_graph(graph).def;
  const LayerAliases layers = take_layer_aliases(def);
  const OutputNames named = take_named_tensors(def);
  inline_calls(def, roots);
  std::ranges::copy(group_table_initializers(def, roots), std::back_inserter(roots));
  keep_only(def, roots);

  // One run reads them all, so that they are from one moment even while another thread trains.
  std::vector<proto::NodeDef*> variables;
  std::vector<Value> reads;
  for (proto::NodeDef& node : *def.mutable_node()) {
    if (!is_variable(node)) continue;
    variables.push_back(&node);
    reads.push_back(Variable(graph.operation(node.name())->output()));
  }
  const Results values = session.run(RunSpec{.fetches = reads});
  std::vector<Frozen> frozen;
  for (size_t i = 0; i < variables.size(); ++i) {
    replace_op(*variables[i], "Const", constant_attrs(values[i]));
    frozen.push_back({variables[i]->name(), 0, values[i].dtype()});
  }
  Freezer(def).propagate(*def.mutable_node(), std::move(frozen), /*in_function=*/false);
  keep_only(def, roots);
  put_layer_aliases(layers, def);
  put_named_tensors(named, def);
  const Graph result = import_graph(std::move(def));
  onnx_export::note_frozen(graph, outputs, result);
  return result;
}

}  // namespace engine
