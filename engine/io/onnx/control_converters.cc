// If, Loop, Scan and SequenceMap: the ops that hold graphs.
#include "engine/control_flow.h"
#include "engine/core/shape_math.h"
#include "engine/io/onnx/families.h"
#include "engine/io/onnx/frame.h"
#include "engine/io/onnx/loop.h"
#include "engine/io/onnx/sequences.h"
#include "engine/ops/control/lists.h"

namespace engine::internal::onnx {
namespace {

using namespace forms;

const Attribute& graph_in(NodeContext& node, std::string_view name) {
  const Attribute* graph = node.state().attribute(name, pb::AttributeProto::GRAPH);
  require(graph != nullptr, "the attribute '{}' is missing", name);
  return *graph;
}

// The outputs of `graph`, of which those from `first` on tell of the node's own.
Values call(NodeContext& node, const Attribute& graph, const Bindings& arguments, size_t first = 0) {
  const Bindings results = convert_subgraph(graph, arguments);
  Bindings& outputs = node.state().outputs;
  require(results.size() >= first + outputs.size(), "its graph has {} outputs, but needs {}", results.size(),
          first + outputs.size());
  Values values;
  for (const Binding& result : results) values.push_back(result.value);
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].narrow_type = results[first + i].narrow_type;
    outputs[i].is_optional = results[first + i].is_optional;
    outputs[i].is_doubtful |= results[first + i].is_doubtful;
  }
  return values;
}

// An argument of a body that is like an input of the node.
Binding argument_like(NodeContext& node, size_t input, const Value& value) {
  Binding binding = node.state().inputs[input];
  binding.value = value;
  binding.origin = nullptr;
  return binding;
}

Values inputs_between(NodeContext& node, int first, int last) {
  Values values;
  for (int i = first; i < last; ++i) values.push_back(node.input(i));
  return values;
}

Outputs branch(NodeContext& node) {
  const Attribute &then_graph = graph_in(node, "then_branch"), &else_graph = graph_in(node, "else_branch");
  // PyTorch writes squeeze() as a branch on a length. Its results differ in rank, which only inlining keeps known.
  if (const std::optional<Tensor> known = node.known(0))
    return call(node, known->item<bool>() ? then_graph : else_graph, {});
  const auto build = [&](const Attribute& graph) { return ListBranch([&] { return call(node, graph, {}); }); };
  return cond(as_scalar(node.input(0)), build(then_graph), build(else_graph));
}

Outputs loop(NodeContext& node) {
  const Attribute& body = graph_in(node, "body");
  const auto scalar_input = [&](int input) { return node.has_input(input) ? as_scalar(node.input(input)) : Value(); };
  // The body may declare its first two inputs as vectors of one element.
  const auto as_declared = [&](int input, const Value& scalar) -> Binding {
    const auto& inputs = body.proto->g().input();
    const bool is_vector = input < inputs.size() && declared_info(inputs[input].type()).shape.rank() == 1;
    return {is_vector ? expand_dims(scalar, 0) : scalar};
  };
  const auto step = [&](const Value& number, const Values& states) {
    Bindings arguments = {as_declared(0, number), as_declared(1, constant(true))};
    for (size_t i = 0; i < states.size(); ++i) arguments.push_back(argument_like(node, i + 2, states[i]));
    const Values results = call(node, body, arguments, 1);
    require(results.size() > states.size(), "its body must give a condition and {} states", states.size());
    const auto items = results.begin() + 1 + std::ssize(states);
    return Iteration{as_scalar(results[0]), {results.begin() + 1, items}, {items, results.end()}};
  };
  const LoopResult result =
      build_loop(scalar_input(0), scalar_input(1), inputs_between(node, 2, node.num_inputs()), step);
  Outputs outputs = result.states;
  for (const Collected& list : result.lists) outputs.push_back(list.stacked());
  return outputs;
}

// One pass along the first axis of `sources`. The node's states begin at its input `first`.
Values scan_rows(NodeContext& node, int first, const Values& states, const Values& sources) {
  // The rows go through lists: the gradient of a slice would cost as much as the whole tensor on every iteration.
  Values lists;
  std::vector<Operation> checks;
  const Value count = length_of(sources[0], 0);
  for (const Value& source : sources) {
    if (!lists.empty())
      checks.push_back(assert_equal(count, length_of(source, 0), {.message = "the lengths to scan differ:"}));
    lists.push_back(list_from_tensor(source));
  }
  const Value limit = [&] {
    const Scope checked = control_dependencies(checks);
    return identity(count);
  }();
  const auto step = [&](const Value& number, const Values& current) {
    Bindings arguments;
    for (const Value& state : current) arguments.push_back(argument_like(node, first + arguments.size(), state));
    for (size_t i = 0; i < lists.size(); ++i) {
      const Value dims = shape_description(sub_shape(sources[i].shape(), 1));
      const Value row = list_get(lists[i], cast(number, int32), sources[i].dtype(), dims);
      arguments.push_back(argument_like(node, first + arguments.size(), row));
    }
    const Values results = call(node, graph_in(node, "body"), arguments);
    require(results.size() >= current.size(), "its body must give {} states", current.size());
    const auto items = results.begin() + std::ssize(current);
    return Iteration{{}, {results.begin(), items}, {items, results.end()}};
  };
  LoopResult result = build_loop(limit, {}, states, step);
  for (const Collected& list : result.lists) {
    result.states.push_back(ensure_shape(list.stacked(), concat_shapes({sources[0].shape()[0]}, list.item_shape)));
  }
  return result.states;
}

// An entry for each of `count` tensors, which is 0 if the attribute is absent.
Integers per_tensor(NodeContext& node, std::string_view name, size_t count) {
  Integers entries = node.integers(name, Integers(count));
  require(entries.size() == count, "{} has {} entries for {} tensors", name, entries.size(), count);
  return entries;
}

Value directed(const Value& rows, int64_t direction) { return direction != 0 ? reverse(rows, {0}) : rows; }

// Opset 8 scans each item of a batch, for as many steps as its first input says.
Outputs batched_scan(NodeContext& node, const Values& states, const Values& sources) {
  const Integers directions = per_tensor(node, "directions", sources.size());
  const Value lengths = node.optional_input(0), most = length_of(sources[0], 1);
  const auto scan_item = [&](const Value& item, const Values& /*states*/) {
    const Value length = lengths.has_value() ? gather(lengths, item) : most;
    Values own_states, own_sources;
    for (const Value& state : states) own_states.push_back(gather(state, item));
    for (size_t i = 0; i < sources.size(); ++i) {
      own_sources.push_back(directed(index(sources[i], {item, Slice{0, length}}), directions[i]));
    }
    Values results = scan_rows(node, 1, own_states, own_sources);
    for (size_t i = states.size(); i < results.size(); ++i) {
      const Value dims = concat({{most - length}, index(shape(results[i], int64), {Slice{1}})}, 0);
      results[i] = concat({results[i], zeros(dims, results[i].dtype())}, 0);
    }
    return Iteration{.items = results};
  };
  Outputs outputs;
  for (const Collected& list : build_loop(length_of(sources[0], 0), {}, {}, scan_item).lists)
    outputs.push_back(list.stacked());
  return outputs;
}

Outputs scan_of(NodeContext& node) {
  const int first = node.opset() < 9 ? 1 : 0;
  const int64_t count = node.integer("num_scan_inputs");
  require(count > 0 && count <= node.num_inputs() - first, "num_scan_inputs cannot be {}", count);
  const int first_source = node.num_inputs() - static_cast<int>(count);
  const Values states = inputs_between(node, first, first_source);
  Values sources = inputs_between(node, first_source, node.num_inputs());
  if (first == 1) return batched_scan(node, states, sources);

  const Integers axes = per_tensor(node, "scan_input_axes", count);
  const Integers directions = per_tensor(node, "scan_input_directions", count);
  for (int64_t i = 0; i < count; ++i) sources[i] = directed(move_axis(sources[i], axes[i], 0), directions[i]);
  Values results = scan_rows(node, 0, states, sources);
  const size_t stacked = results.size() - states.size();
  const Integers output_axes = per_tensor(node, "scan_output_axes", stacked);
  const Integers output_directions = per_tensor(node, "scan_output_directions", stacked);
  for (size_t i = 0; i < stacked; ++i) {
    Value& result = results[states.size() + i];
    result = move_axis(directed(result, output_directions[i]), 0, output_axes[i]);
  }
  return results;
}

Outputs sequence_map(NodeContext& node) {
  const Values inputs = node.inputs();
  const auto step = [&](const Value& number, const Values& /*states*/) {
    Bindings arguments;
    for (int i = 0; i < node.num_inputs(); ++i) {
      const bool is_sequence = inputs[i].dtype() == DType::variant;
      arguments.push_back(argument_like(node, i, is_sequence ? Sequence(node, i).at(number) : inputs[i]));
    }
    return Iteration{.items = call(node, graph_in(node, "body"), arguments)};
  };
  Outputs outputs;
  for (const Collected& each : build_loop(Sequence(node, 0).length(), {}, {}, step).lists) outputs.push_back(each.list);
  return outputs;
}

}  // namespace

void register_control_converters(ConverterTable& table) {
  table.add("If", branch);
  table.add("Loop", loop);
  table.add("Scan", scan_of);
  table.add("SequenceMap", sequence_map);
}

}  // namespace engine::internal::onnx
