// Copies a subgraph node by node, simplifying as it goes.
#include "engine/compiler/specialize.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "engine/compiler/direct.h"
#include "engine/compiler/folded_constants.h"
#include "engine/compiler/patterns.h"
#include "engine/compiler/simplify.h"
#include "engine/compiler/sizes.h"
#include "engine/compiler/substitute.h"
#include "engine/graph/build.h"
#include "engine/graph/graph_data.h"
#include "engine/graph/infer.h"
#include "engine/graph/registry.h"
#include "engine/graph/traits.h"

namespace engine::internal {
namespace {

using Outputs = std::vector<Output>;

// The function that a call runs, or that a branch with a constant selector takes; null for any other node.
const Function* function_to_inline(const Node& node, const Outputs& inputs) {
  if (has_trait(node, Trait::call)) return &node.attr<FunctionRef>("f").get();
  if (inputs.empty() || inputs[0].info().shape.rank() != 0) return nullptr;
  const Tensor& selector = inputs[0].info().value;
  if (selector.dtype() == boolean && (node.type == "If" || node.type == "StatelessIf")) {
    return &node.attr<FunctionRef>(selector.item<bool>() ? "then_branch" : "else_branch").get();
  }
  if (selector.dtype() == int32 && (node.type == "Case" || node.type == "StatelessCase")) {
    const auto& branches = node.attr<std::vector<FunctionRef>>("branches");
    require(!branches.empty(), "there are no branches");
    return &branches[std::min<size_t>(selector.item<int32_t>(), branches.size() - 1)].get();
  }
  return nullptr;
}

// Importers name each tensor with one, so it is worth skipping its lowering. Any that may be wrong goes the usual way.
bool is_identity(const Node& node, const Outputs& inputs) {
  return node.type == "Identity" && inputs.size() == 1 && node.outputs.size() == 1 && node.attrs.empty();
}

bool has_ref_argument(const OpDef& def) {
  const auto is_ref = [](const ArgDef& arg) { return arg.is_ref; };
  return std::any_of(def.inputs.begin(), def.inputs.end(), is_ref) ||
         std::any_of(def.outputs.begin(), def.outputs.end(), is_ref);
}

class Specializer {
 public:
  Specializer(const KernelTable& kernels, Runtime& runtime, const Passes& passes, const Probes& probes, Sizes* sizes)
      : kernels_(kernels), runtime_(runtime), passes_(passes), probes_(probes), sizes_(sizes) {
    graph_->folds_all_constants = true;
  }

  Specialized run(const Source& source, std::span<const TensorInfo> feed_infos, Copies& copies) {
    Node feed_node;
    feed_node.type = "Placeholder";
    feed_node.outputs.assign(feed_infos.begin(), feed_infos.end());
    const Outputs feeds = outputs_of(graph_->add(std::move(feed_node)));
    if (sizes_ != nullptr && !feeds.empty()) sizes_->add_feeds(*feeds[0].node);
    for (size_t i = 0; i < feeds.size() && probes_.feeds; ++i) {
      add_probe(*source.subgraph.feeds[i].node, {feeds[i]}, {{"fed", true}});
    }
    Outputs fetches = copy_subgraph(source, feeds, copies);
    Specialized program = {graph_, feeds, std::move(nodes_), std::move(fetches), std::move(demanded_)};
    drop_dead_nodes(program);
    return program;
  }

 private:
  struct Emitted {
    const Node* node;
    Outputs outputs;
  };

  static Outputs outputs_of(Node& node) {
    Outputs outputs;
    for (size_t i = 0; i < node.outputs.size(); ++i) outputs.push_back({&node, static_cast<int>(i)});
    return outputs;
  }

  Outputs copy_subgraph(const Source& source, const Outputs& feeds, Copies& copies) {
    const auto guard = source.graph->lock();
    const Subgraph& subgraph = source.subgraph;
    require(feeds.size() == subgraph.feeds.size(), "a function of {} arguments was given {}", subgraph.feeds.size(),
            feeds.size());
    Copies fetched_refs;
    copies.reserve(source.order.size());
    if (emitted_.empty()) emitted_.reserve(source.order.size());
    for (size_t i = 0; i < feeds.size(); ++i) {
      // One value may be passed twice, and compiled in only once.
      if (feeds[i].info().value.has_value() || !copies.contains(subgraph.feeds[i]))
        copies[subgraph.feeds[i]] = feeds[i];
    }
    const std::unordered_set<Output> fetches(subgraph.fetches.begin(), subgraph.fetches.end());
    for (Node* node : source.order) {
      copy_node(*node, copies);
      for (Output output = {node, 0}; output.index < std::ssize(node->outputs); ++output.index) {
        // A reference is read as soon as it exists, before later writes.
        if (output.info().is_ref && fetches.contains(output)) {
          fetched_refs[output] = dereference(output, copies.at(output), *node);
        }
      }
    }
    demand_targets(subgraph.targets, copies);
    Outputs results;
    for (const Output& fetch : subgraph.fetches)
      results.push_back(copy_of(fetch, fetched_refs.contains(fetch) ? fetched_refs : copies));
    return results;
  }

  // A target is computed even if it is pure, since it may fail or be timed. So are the members of a group.
  void demand_targets(std::vector<Node*> targets, const Copies& copies) {
    std::unordered_set<const Node*> seen;
    while (!targets.empty()) {
      Node& target = *targets.back();
      targets.pop_back();
      if (!seen.insert(&target).second) continue;
      for (const Output& output : outputs_of(target)) {
        if (copies.contains(output)) demanded_.push_back(copies.at(output));
      }
      if (target.type == "NoOp")
        targets.insert(targets.end(), target.control_inputs.begin(), target.control_inputs.end());
    }
  }

  void copy_node(Node& node, Copies& copies) {
    // Most of an imported graph's nodes are constants, and few of those differ. Each is copied when it is read.
    if (node.inputs.empty() && node.effect == Effect::none && node.outputs.size() == 1 && all_known(node) &&
        !probes_.wanted) {
      if (node.graph == graph_.get()) copies.emplace(Output{&node, 0}, intern({&node, 0}));
      return;
    }
    at_node(node, [&] {
      const OpDef& def = node.def != nullptr ? *node.def : op_registry().get(node.type);
      const std::vector<const ArgDef*> args = input_args(def, node.attrs, node.inputs.size());
      Outputs inputs;
      inputs.reserve(args.size());
      for (size_t i = 0; i < args.size(); ++i) {
        const Output input = node.inputs[i];
        const Output copy = copy_of(input, copies);
        if (args[i]->is_const) fold_now(copy);
        inputs.push_back(args[i]->is_ref ? copy : dereference(input, copy, node));
      }
      const Outputs outputs = has_ref_argument(def) ? expand_with_handles(node, inputs) : emit(node, inputs);
      // The compiler's own graphs hold the parts of nodes that have had their probes.
      if (probes_.wanted && !node.graph->folds_all_constants) {
        inputs.insert(inputs.end(), outputs.begin(), outputs.end());
        add_probe(node, inputs);
      }
      // A fed output keeps its feed.
      for (size_t i = 0; i < outputs.size(); ++i) copies.emplace(Output{&node, static_cast<int>(i)}, outputs[i]);
    });
  }

  void add_probe(const Node& node, const Outputs& values, Attrs attrs = {}) {
    if (!probes_.wanted || node.type != node.source().type || !probes_.wanted(node.source())) return;
    Node probe;
    probe.type = kProbe;
    probe.inputs = values;
    probe.attrs = std::move(attrs);
    probe.origin = &node.source();
    probe.def = &op_registry().get("NoOp");
    probe.effect = Effect::visible;
    nodes_.push_back(&graph_->add(std::move(probe)));
  }

  // What a lowering takes from outside itself is already a copy. An optimized program's constants are in no order.
  Output copy_of(Output output, Copies& copies) {
    if (const auto found = copies.find(output); found != copies.end()) return found->second;
    if (output.node->graph == graph_.get()) return output;
    if (!output.info().value.has_value()) fail("the input '{}' does not exist", output.name());
    if (const Output* same = find_interned(output.info().value)) return copies[output] = *same;
    static const OpDef& const_op = op_registry().get("Const");
    Node& constant = add_bare_node(*graph_, const_op, output.node->source());
    constant.outputs.push_back(output.info());
    return copies[output] = intern({&constant, 0});
  }

  void fold_now(Output value) {
    if (value.info().value.has_value() || !constants_.is_constant(value)) return;
    constants_.fold({&value.node, 1}, runtime_);
    refined_at_ = next_node_id();
  }

  // The copy of a reference is the variable's handle, and `reader` needs its value.
  Output dereference(Output original, Output copy, const Node& reader) {
    if (!original.info().is_ref || copy.info().dtype != DType::resource) return copy;
    Node read;
    read.type = "ReadVariableOp";
    read.attrs = {{"dtype", original.info().dtype}};
    read.origin = &reader.source();
    return emit(read, {copy})[0];
  }

  // Handles do not fit the signature of an op on references, so the node is checked where it stands.
  Outputs expand_with_handles(const Node& node, const Outputs& inputs) {
    Node checked = node;
    checked.origin = &node.source();
    infer(checked);
    return expand(checked, inputs);
  }

  Outputs emit(Node& original, const Outputs& inputs) {
    if (is_identity(original, inputs)) return inputs;
    if (const Function* function = function_to_inline(original, inputs)) {
      const bool has_selector = !has_trait(original, Trait::call);
      Copies copies;
      return copy_subgraph(Source(*function), Outputs(inputs.begin() + has_selector, inputs.end()), copies);
    }
    if (const Emitted* equal = find_common_subexpression(original, inputs)) return equal->outputs;
    const VariableState* variable = inputs.empty() ? nullptr : variable_behind(inputs[0]);
    const bool is_read = passes_.merge && variable != nullptr && original.type == "ReadVariableOp";
    if (is_read && current_reads_.contains(variable) && original.attr<DType>("dtype") == variable->dtype()) {
      return {current_reads_[variable]};
    }

    Node& node = inferred_copy(original, inputs);
    Outputs outputs = settle(node);
    if (is_read) current_reads_[variable] = outputs[0];
    if (passes_.merge && node.effect == Effect::none && !inputs.empty()) {
      emitted_.emplace(hash(node.type, inputs), Emitted{&node, outputs});
    }
    return outputs;
  }

  Node& inferred_copy(Node& original, const Outputs& inputs) {
    // A part of a lowering is in this graph already. It can stay, unless more has been learnt of its inputs since.
    const auto is_same = [](Output old, Output now) {
      return old == now || (old.info().value.has_value() && now.info().value.has_value());
    };
    if (original.graph == graph_.get() && passes_.fold && original.id > refined_at_ &&
        std::ranges::equal(original.inputs, inputs, is_same)) {
      original.inputs = inputs;
      original.control_inputs.clear();
      return original;
    }
    Node copy;
    copy.type = original.type;
    copy.attrs = original.attrs;
    copy.inputs = inputs;
    copy.origin = &original.source();
    copy.graph = passes_.fold ? graph_.get() : &unfolded_;
    original.graph != nullptr&& original.graph->folds_all_constants ? infer_copy(copy, original) : infer(copy);
    return graph_->add(std::move(copy));
  }

  // Gives the node's outputs, or those of what replaces it.
  Outputs settle(Node& node) {
    const KernelDef* kernel = kernel_for(node, kernels_);
    if (node.type == "VarHandleOp") {
      node.outputs[0] = describe(run_directly(node, *kernel, runtime_)[0]);
      refined_at_ = next_node_id();
    }
    const bool has_way_to_run = kernel != nullptr || node.def->is_view;
    // These may choose a branch or give a shape, and what has an unknown shape would leave its readers waiting.
    const auto is_urgent = [](const TensorInfo& output) {
      return (is_small(output) && !is_floating(output.dtype)) || !output.shape.is_fully_defined();
    };
    if (!all_known(node) && passes_.fold && has_way_to_run && constants_.note(node) &&
        std::ranges::all_of(node.outputs, is_urgent)) {
      fold_now({&node, 0});
    }
    if (sizes_ != nullptr) {
      sizes_->analyze(node);
      refined_at_ = next_node_id();
    }
    Outputs outputs = outputs_of(node);
    if (all_known(node)) {
      for (Output& output : outputs) output = intern(output);
      return outputs;
    }
    if (Outputs same = sizes_ != nullptr ? equivalents(node) : Outputs(); !same.empty()) return same;
    if (passes_.simplify && may_simplify(node, kernel)) {
      const Outputs simpler = rebuild(node, [&] {
        const Value value = simplify(node, kernel);
        return value.has_value() ? Values{value} : Values();
      });
      if (!simpler.empty()) return simpler;
    }
    if (!has_way_to_run && !(moves_strings(node) && !node.def->lower) && is_lowered_now(node)) {
      return expand(node, node.inputs);
    }
    if (node.effect >= Effect::visible) forget_reads(node);
    nodes_.push_back(&node);
    return outputs;
  }

  static bool all_known(const Node& node) {
    return !node.outputs.empty() && node.effect < Effect::visible &&
           std::ranges::all_of(node.outputs, [](const TensorInfo& output) { return output.value.has_value(); });
  }

  Outputs equivalents(const Node& node) {
    const size_t first = graph_->size();
    const Outputs same = sizes_->equivalents(node);
    for (Node* added : graph_->nodes(first)) nodes_.push_back(added);
    return same;
  }

  // Rules should see the same ops whether or not the shapes are known.
  bool is_lowered_now(const Node& node) const {
    if (node.def->lowers_any_shape) return true;
    const auto is_constant = [&](Output input) { return constants_.is_constant(input); };
    return (sizes_ == nullptr || std::ranges::all_of(node.inputs, is_constant)) && is_ready(node);
  }

  // An assignment outdates the read of its own variable. A loop or an application's kernel may outdate any.
  void forget_reads(const Node& writer) {
    if (const VariableState* variable = variable_written_by(writer)) {
      current_reads_.erase(variable);
    } else {
      current_reads_.clear();
    }
  }

  Outputs expand(const Node& node, const Outputs& inputs) {
    return rebuild(node, [&] { return substitute(node, to_values(inputs), kernels_); });
  }

  // Lets `build` make nodes that stand for `node`, and then copies those like any others.
  template <class Build>
  Outputs rebuild(const Node& node, const Build& build) {
    const size_t first = graph_->size();
    const Outputs built = at_node(node, [&] {
      const Scope scope = enter({.graph = graph_, .origin = &node.source()});
      return to_outputs(build());
    });
    Copies copies;
    for (Node* part : graph_->nodes(first)) copy_node(*part, copies);
    Outputs outputs;
    for (const Output& output : built) outputs.push_back(copy_of(output, copies));
    return outputs;
  }

  // Equal small constants become one, so that their consumers can be common subexpressions.
  Output intern(Output constant) {
    const Tensor& value = constant.info().value;
    if (const Output* same = find_interned(value)) return *same;
    if (const std::optional<size_t> key = hash(value)) interned_.emplace(*key, constant);
    return constant;
  }

  const Output* find_interned(const Tensor& value) const {
    const std::optional<size_t> key = hash(value);
    if (!key) return nullptr;
    for (auto [next, end] = interned_.equal_range(*key); next != end; ++next) {
      if (identical(next->second.info().value, value)) return &next->second;
    }
    return nullptr;
  }

  static std::optional<size_t> hash(const Tensor& value) {
    constexpr size_t kMostBytes = 64;
    if (!kPlain.contains(value.dtype()) || value.byte_size() > kMostBytes) return std::nullopt;
    return std::hash<std::string_view>()({static_cast<const char*>(value.data()), value.byte_size()});
  }

  static size_t hash(const std::string& type, const Outputs& inputs) {
    size_t sum = std::hash<std::string>()(type);
    for (const Output& input : inputs) sum = sum * 1'000'003 + std::hash<Output>()(input);
    return sum;
  }

  const Emitted* find_common_subexpression(const Node& node, const Outputs& inputs) const {
    for (auto [next, end] = emitted_.equal_range(hash(node.type, inputs)); next != end; ++next) {
      const Node& other = *next->second.node;
      if (other.type == node.type && other.inputs == inputs && other.attrs == node.attrs) return &next->second;
    }
    return nullptr;
  }

  const KernelTable& kernels_;
  Runtime& runtime_;
  const Passes passes_;
  const Probes& probes_;
  Sizes* const sizes_;  // Only in the first stage.
  const std::shared_ptr<GraphData> graph_ = std::make_shared<GraphData>();
  FoldedConstants& constants_ = graph_->extension<FoldedConstants>();
  GraphData unfolded_;  // Inference folds only shape arithmetic for a node of this one.
  std::vector<Node*> nodes_;
  Outputs demanded_;
  int64_t refined_at_ = 0;  // The id of the latest moment at which a node's outputs changed after its inference.
  std::unordered_multimap<size_t, Emitted> emitted_;
  std::unordered_multimap<size_t, Output> interned_;
  std::unordered_map<const VariableState*, Output> current_reads_;
};

}  // namespace

Specialized specialize(const Source& source, std::span<const TensorInfo> feeds, const KernelTable& kernels,
                       Runtime& runtime, const Passes& passes, const Probes& probes) {
  Copies copies;
  Specialized program = Specializer(kernels, runtime, passes, probes, nullptr).run(source, feeds, copies);
  // A region takes the op on its product's weights along.
  const StoredWeights stored = passes.regions ? StoredWeights::of_all_products : StoredWeights::of_static_products;
  if (passes.fold) fold_constants(program, kernels, runtime, passes.products ? stored : StoredWeights::none);
  return program;
}

Specialized copy_for_rules(const Source& source, std::span<const TensorInfo> feeds, const KernelTable& kernels,
                           Runtime& runtime, const Passes& passes, Sizes& sizes, Copies& copies) {
  return Specializer(kernels, runtime, passes, Probes(), &sizes).run(source, feeds, copies);
}

Node& add_bare_node(GraphData& graph, const OpDef& op, const Node& origin) {
  Node& node = graph.add(Node());
  node.type = op.name;
  node.def = &op;
  node.origin = &origin;
  return node;
}

void drop_dead_nodes(Specialized& program) {
  std::unordered_set<const Node*> needed(program.nodes.size());
  const auto need = [&](const Outputs& outputs) {
    for (const Output& output : outputs) {
      if (!output.info().value.has_value()) needed.insert(output.node);
    }
  };
  need(program.fetches);
  need(program.demanded);
  for (auto node = program.nodes.rbegin(); node != program.nodes.rend(); ++node) {
    if ((*node)->effect < Effect::visible && !needed.contains(*node)) {
      *node = nullptr;
    } else {
      need((*node)->inputs);
    }
  }
  std::erase(program.nodes, nullptr);
}

}  // namespace engine::internal
