// vectorized_map: traces a function on one example, and has the trace batched.
#include <algorithm>
#include <unordered_set>

#include "engine/control_flow.h"
#include "engine/derivatives.h"
#include "engine/graph/graph_data.h"
#include "engine/graph/recording.h"
#include "engine/ops/array/dimensions.h"
#include "engine/ops/autodiff/batcher.h"
#include "engine/ops/autodiff/batching.h"
#include "engine/ops/autodiff/replay.h"
#include "engine/ops/composite.h"
#include "engine/ops/control/body.h"

namespace engine {

using namespace internal;

namespace {

Trace trace_of(const ListFunction& fn, const Values& elems, bool is_eager) {
  Trace trace;
  for (const Value& tensor : elems) {
    const Value first = gather(tensor, 0);
    // No builder may take the first row of a constant for a constant.
    trace.examples.push_back(is_eager ? first : placeholder_with_default(first, first.shape(), "example"));
  }
  const std::source_location where = last_call_site();
  trace.first_id = next_node_id();
  trace.results = fn(trace.examples);
  note_call_site(where);
  for (Value& result : trace.results) {
    check_call(result.has_value(), "the function of vectorized_map gave an empty Value");
    result = identity(result);  // Reads a variable, and captures a value from outside a loop.
  }
  return trace;
}

// An eager trace holds for other examples only if the code did not look at this one's data or at shapes that follow
// from it, and did nothing but compute.
bool holds_for_all(const Trace& trace, const Recording& recording) {
  std::vector<Output> roots = to_outputs(trace.results);
  for (const Operation& operation : recording.operations()) roots.push_back({&Access::node(operation), -1});
  std::unordered_set<int64_t> own;  // The ids of the nodes whose data belongs to the example.
  for (const Value& example : trace.examples) own.insert(Access::output(example).node->id);
  for (const Node* node : nodes_behind(roots, [&](Output edge) { return edge.node->id >= trace.first_id; })) {
    if (node->effect >= Effect::visible && find_attr(node->attrs, kInitializerMark) == nullptr) return false;
    const auto is_own = [&](Output input) { return own.contains(input.node->id); };
    if (!varies(*node) && std::ranges::none_of(node->inputs, is_own)) continue;
    const BatchRule* rule = batch_rule(*node);
    if (rule == nullptr && !node->def->lower && node->effect < Effect::visible) return false;
    const auto args = input_args(*node->def, node->attrs, node->inputs.size());
    for (size_t i = 0; i < args.size(); ++i) {
      if (args[i]->is_const && is_own(node->inputs[i])) return false;
    }
    if (rule == nullptr || !rule->gives_shared) own.insert(node->id);
  }
  return std::ranges::none_of(recording.inspected(), [&](int64_t id) { return own.contains(id); });
}

Values map_eagerly(const ListFunction& fn, const Values& elems) {
  Values results;
  {
    Recording recording;
    recording.note_inspections();
    const Trace trace = trace_of(fn, elems, true);
    if (holds_for_all(trace, recording)) {
      const size_t inspections = recording.inspected().size();
      const std::optional<Values> batched = batch_trace(trace, elems, dimension(elems[0], 0));
      // Lowerings may have looked as well.
      if (batched && (recording.inspected().size() == inspections || holds_for_all(trace, recording))) return *batched;
    }
    for (const Value& result : trace.results) results.push_back(expand_dims(result, 0));
  }
  if (elems[0].shape()[0] == 1) return results;
  Values others;
  for (const Value& tensor : elems) others.push_back(index(tensor, {Slice{1}}));
  others = map_fn(fn, others);
  check_call(others.size() == results.size(), "the function must give as many results for each row");
  for (size_t i = 0; i < results.size(); ++i) results[i] = concat({results[i], others[i]}, 0);
  return results;
}

Values map_in_graph(const ListFunction& fn, Values elems) {
  const Value count = dimension(elems[0], 0);
  // A single row would otherwise broadcast.
  for (size_t i = 1; i < elems.size(); ++i) {
    if (elems[0].shape()[0] >= 0 && elems[i].shape()[0] >= 0) continue;
    const Scope checked = control_dependencies(
        {assert_equal(count, dimension(elems[i], 0), {.message = "the numbers of rows must be equal:"})});
    elems[i] = identity(elems[i]);
  }
  const Trace trace = trace_of(fn, elems, false);
  if (std::optional<Values> batched = batch_trace(trace, elems, count)) return *std::move(batched);
  return map_fn([&](const Values& rows) { return replay_trace(trace, rows); }, elems);
}

}  // namespace

Values vectorized_map(const ListFunction& fn, const Operands& elems, std::string_view name) {
  check_call(!elems.empty(), "there must be at least one tensor to go through");
  const Value* anchor = first_value(elems);
  const Composite composite(anchor != nullptr ? *anchor : Value(), name, "vectorized_map");
  Values tensors;
  int64_t count = -1;
  for (const Operand& tensor : elems) {
    tensors.push_back(identity(tensor));
    at_call_site([&] {
      require_min_rank(tensors.back().shape(), 1, "a tensor to go through");
      count = merge_dims(count, tensors.back().shape()[0], "the numbers of rows");
    });
  }
  if (count == 0) return composite.results(map_fn(fn, tensors));
  return composite.results(runs_eagerly(elems) ? map_eagerly(fn, tensors) : map_in_graph(fn, tensors));
}

Value vectorized_map(const ValueFunction& fn, const Operand& elems, std::string_view name) {
  return vectorized_map([&](const Values& rows) { return Values{fn(rows[0])}; }, Operands{elems}, name)[0];
}

Values vectorized_map(const Values& outputs, const Values& inputs, const Operands& elems, std::string_view name) {
  check_call(!inputs.empty() && inputs.size() == elems.size(), "there are {} inputs, but {} tensors to go through",
             inputs.size(), elems.size());
  const GraphData* graph = Access::output(inputs[0]).node->graph;
  const auto is_in_graph = [&](const Value& value) { return Access::output(value).node->graph == graph; };
  check_call(graph != nullptr && std::ranges::all_of(inputs, is_in_graph) && std::ranges::all_of(outputs, is_in_graph),
             "the inputs and outputs must belong to one graph; in eager mode, pass a function");
  const Scope scope = scope_of(inputs[0]);
  Values tensors;
  for (size_t i = 0; i < inputs.size(); ++i) {
    tensors.push_back(convert_to_tensor(elems[i], inputs[i].dtype()));
    const Shape row = sub_shape(tensors[i].shape(), 1);
    check_call(row.is_compatible_with(inputs[i].shape()), "'{}' has shape {}, but its rows have shape {}",
               inputs[i].name(), inputs[i].shape(), row);
  }
  const Trace part = {.examples = inputs, .results = outputs};
  return vectorized_map([&](const Values& rows) { return replay_trace(part, rows); }, tensors, name);
}

}  // namespace engine
