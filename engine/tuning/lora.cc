// Low-rank adapters, and putting them beside the matrix products of a graph.
#include "engine/lora.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "engine/array.h"
#include "engine/graph/build.h"
#include "engine/graph/graph_data.h"
#include "engine/graph/subgraph.h"
#include "engine/graph/traits.h"
#include "engine/inputs.h"
#include "engine/linalg.h"
#include "engine/math.h"
#include "engine/ops/autodiff/between.h"
#include "engine/ops/control/legacy.h"
#include "engine/random.h"

namespace engine::train {
namespace {

using namespace internal;

// A product that has a weight as one operand.
struct Use {
  Node* product;
  int slot;
  bool is_transposed;  // Written as x · M, the product has M = the weight's transpose.
};

using Readers = std::unordered_multimap<Output, std::pair<Node*, int>>;

bool is_one_of(const Node& node, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, node.type) != ops.end();
}

bool transposes(const Node& product, int slot) {
  if (product.type == "MatMul") return product.attr<bool>(slot == 0 ? "transpose_a" : "transpose_b");
  return product.attr<bool>(slot == 0 ? "adj_x" : "adj_y");
}

// Empty if the weight's elements reach anything but products.
std::vector<Use> uses_of(const Variable& weight, const Readers& readers) {
  std::vector<Use> uses;
  std::vector<std::pair<Output, bool>> pending = {{Access::output(weight.handle()), false}};
  while (!pending.empty()) {
    const auto [value, is_transposed] = pending.back();
    pending.pop_back();
    for (auto [reader, end] = readers.equal_range(value); reader != end; ++reader) {
      const auto [node, slot] = reader->second;
      const bool keeps_shape = node->type == "Reshape" && node->outputs[0].shape == value.info().shape;
      if (is_one_of(*node, {"MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"})) {
        uses.push_back({node, slot, (is_transposed != transposes(*node, slot)) != (slot == 0)});
      } else if (has_trait(*node, Trait::variable_read) || is_one_of(*node, {"Identity", "EnsureShape"}) ||
                 keeps_shape || (node->type == "Cast" && is_floating(node->outputs[0].dtype))) {
        pending.emplace_back(Output{node}, is_transposed);
      } else if (node->type == "Transpose" && node->input(1).value.has_value()) {
        pending.emplace_back(Output{node}, is_transposed != (node->input(1).value.to_vector<int64_t>().at(0) != 0));
      } else if (!is_one_of(*node, {"Shape", "VariableShape", "Size", "Rank"})) {
        return {};
      }
    }
  }
  std::ranges::sort(uses, {}, [](const Use& use) { return use.product->id; });
  return uses;
}

Value through_factors(const Value& x, const LowRankAdapter& adapter, bool is_reversed) {
  const Scope scope = scope_of(x);
  const MatmulOptions options = {.transpose_b = is_reversed};
  const Value narrow = matmul(cast(x, float32), is_reversed ? adapter.up : adapter.down, options) * adapter.scale;
  return cast(matmul(narrow, is_reversed ? adapter.down : adapter.up, options), x.dtype());
}

Value adapted_product(Node& product, int slot, const LowRankAdapter& adapter, bool is_reversed) {
  const Value plain = Access::value({&product}), other = Access::value(product.inputs[1 - slot]);
  // W · x is the transpose of xᵀ · Wᵀ.
  const Value x = transposes(product, 1 - slot) != (slot == 0) ? matrix_transpose(other) : other;
  const Value update = cast(through_factors(x, adapter, is_reversed), plain.dtype());
  return plain + (slot == 0 ? matrix_transpose(update) : update);
}

// The node itself if none of its inputs has changed.
Node& with_changed_inputs(Node& node, const Substitution& latest, Substitution& changed) {
  Node copy = node;
  bool differs = false;
  for (Output& input : copy.inputs) {
    differs |= changed.outputs.contains(latest(input));
    input = changed(latest(input));
  }
  if (!differs) return node;
  for (Node*& before : copy.control_inputs) before = changed(latest(before));
  copy.name = node.graph->unique_name(build_context().name_prefix + node.name);
  Node& added = node.graph->add(std::move(copy));
  changed.nodes[&node] = &added;
  for (int i = 0; i < std::ssize(node.outputs); ++i) changed.outputs[{&node, i}] = {&added, i};
  return added;
}

}  // namespace

LowRankAdapter::LowRankAdapter(int64_t inputs, int64_t outputs, const LoRAOptions& options) {
  require(options.rank > 0, "the rank of an adapter must be positive, not {}", options.rank);
  require(inputs > 0 && outputs > 0, "an adapter cannot have {} inputs and {} outputs", inputs, outputs);
  scale = options.alpha ? *options.alpha / static_cast<double>(options.rank) : 1;
  const Scope scope = name_scope(options.name);
  const double bound = 1 / std::sqrt(static_cast<double>(inputs));
  const Tensor seed = {options.seed, int64_t{1}};
  down = variable(stateless_random_uniform(Shape{inputs, options.rank}, seed, {.minval = -bound, .maxval = bound}),
                  "down");
  up = variable(zeros(Shape{options.rank, outputs}), "up");
}

Value LowRankAdapter::operator()(const Operand& x) const {
  return through_factors(convert_to_tensor(x), *this, /*is_reversed=*/false);
}

Value LowRankAdapter::delta() const { return matmul(down * scale, up); }

LoRA::LoRA(const std::vector<Value>& outputs, const std::vector<Variable>& weights, const LoRAOptions& options) {
  require(!outputs.empty() && Access::output(outputs[0]).node->graph != nullptr,
          "LoRA needs the outputs of a graph; in eager mode, use LowRankAdapter");
  GraphData& graph = Access::data(outputs[0].graph());
  std::vector<Output> ends = to_outputs(outputs), handles;
  // A TensorFlow 1 loop is a cycle, which cannot be copied in order.
  if (std::ranges::any_of(prune({.fetches = ends}), [](Node* node) { return is_legacy_control_flow(*node); })) {
    add_structured_replacements(graph, ends);
  }
  const Substitution latest = all_replacements(graph);
  for (Output& end : ends) end = latest(end);
  for (const Variable& weight : weights) handles.push_back(Access::output(weight.handle()));
  const std::vector<Node*> nodes = find_between(ends, handles, [](Output) { return true; }, latest).nodes;
  Readers readers;
  for (Node* node : nodes) {
    for (int i = 0; i < std::ssize(node->inputs); ++i) readers.emplace(latest(node->inputs[i]), std::pair(node, i));
  }

  const Scope scope = scope_of(outputs[0], options.name);
  std::unordered_map<Node*, std::pair<Use, size_t>> products;  // With its place in `adapted_`.
  for (const Variable& weight : weights) {
    if (weight.shape().rank() != 2 || weight.shape().num_elements() <= 0 || !is_floating(weight.dtype())) continue;
    const std::vector<Use> uses = uses_of(weight, readers);
    // With both operands adapted, merging would add the product of the two updates, which training never saw.
    const auto is_taken = [&](const Use& use) {
      return products.contains(use.product) || std::ranges::count(uses, use.product, &Use::product) > 1;
    };
    if (uses.empty() || std::ranges::any_of(uses, is_taken)) continue;
    for (const Use& use : uses) products.emplace(use.product, std::pair(use, adapted_.size()));
    const auto seed = static_cast<int64_t>(static_cast<uint64_t>(options.seed) + (adapted_.size() << 32));
    const int input_axis = uses[0].is_transposed ? 1 : 0;
    adapted_.push_back({weight, uses[0].is_transposed,
                        LowRankAdapter(weight.shape()[input_axis], weight.shape()[1 - input_axis],
                                       {options.rank, options.alpha, seed, weight.name()})});
  }
  require(!adapted_.empty(), "LoRA needs a matrix that is used only in matrix products, and none of the {} weights is",
          weights.size());

  Substitution changed;
  for (Node* node : nodes) {
    Node& copy = with_changed_inputs(*node, latest, changed);
    const auto product = products.find(node);
    if (product == products.end()) continue;
    const auto& [use, place] = product->second;
    const Adapted& adapted = adapted_[place];
    const Scope own = name_scope(node->name + "_update");
    changed.outputs[{node}] =
        Access::output(adapted_product(copy, use.slot, adapted.adapter, use.is_transposed != adapted.is_transposed));
  }
  for (const Output& end : ends) outputs_.push_back(Access::value(changed(end)));
}

std::vector<Variable> LoRA::weights() const {
  std::vector<Variable> weights;
  for (const Adapted& each : adapted_) weights.push_back(each.weight);
  return weights;
}

std::vector<Variable> LoRA::variables() const {
  std::vector<Variable> variables;
  for (const Adapted& each : adapted_) variables.insert(variables.end(), {each.adapter.down, each.adapter.up});
  return variables;
}

Operation LoRA::merge() const {
  const Scope scope = scope_of(outputs_[0], "merge_lora");
  std::vector<Operation> writes;
  for (const auto& [weight, is_transposed, adapter] : adapted_) {
    const DType wide = weight.dtype() == float64 ? float64 : float32;
    const Value delta = cast(is_transposed ? matrix_transpose(adapter.delta()) : adapter.delta(), wide);
    const Scope after = control_dependencies({assign(weight, cast(cast(weight, wide) + delta, weight.dtype()))});
    writes.emplace_back(assign(adapter.up, zeros(adapter.up.shape())));
  }
  return group(writes);
}

}  // namespace engine::train
