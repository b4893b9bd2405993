// scan and map_fn: loops over the rows of tensors.
#include <algorithm>

#include "engine/array.h"
#include "engine/control_flow.h"
#include "engine/graph/operand_types.h"
#include "engine/math.h"
#include "engine/ops/composite.h"
#include "engine/ops/control/lists.h"
#include "engine/ops/control/loops.h"
#include "engine/ops/control/static_info.h"
#include "engine/ops/support.h"

namespace engine {

using namespace internal;

namespace {

using Step = std::function<Values(const Values& states, const Values& rows)>;

struct Sweep {
  const Step& step;  // With states it gives the next ones. What it gives is stacked.
  Values elems;
  Values states;
  bool reverse = false;
  bool first_row_is_state = false;
  std::source_location where = last_call_site();

  Values next(const Values& previous, const Values& rows) const {
    Values results = step(previous, rows);
    note_call_site(where);
    if (previous.empty()) return results;
    std::vector<Shape> shapes;
    for (const Value& state : previous) shapes.push_back(state.shape());
    return conform_loop_variables(std::move(results), previous, shapes);
  }
};

TensorInfo row_info(const Value& elems) { return {.dtype = elems.dtype(), .shape = sub_shape(elems.shape(), 1)}; }

// The number of rows, or -1.
int64_t check_rows(const Values& elems) {
  require(!elems.empty(), "there must be at least one tensor to go through");
  int64_t count = -1;
  for (const Value& tensor : elems) {
    require_min_rank(tensor.shape(), 1, "a tensor to go through");
    count = merge_dims(count, tensor.shape()[0], "the numbers of rows");
  }
  return count;
}

// The step never runs, so only building it can tell the types and shapes of its results.
Values empty_results(const Sweep& sweep) {
  Values examples = sweep.states;
  if (examples.empty()) {
    Body body;
    const Scope inside = body.enter();
    Values rows;
    for (const Value& tensor : sweep.elems) rows.push_back(body.add_argument(row_info(tensor)));
    examples = sweep.next({}, rows);
  }
  Values results;
  for (const Value& example : examples) {
    results.push_back(constant(Tensor(example.dtype(), concat_shapes({0}, example.shape()))));
  }
  return results;
}

Values run_eagerly(const Sweep& sweep, int64_t count) {
  if (count == 0) return empty_results(sweep);
  std::vector<Values> rows(count);
  for (const Value& tensor : sweep.elems) {
    const Values parts = unstack(tensor);
    for (int64_t i = 0; i < count; ++i) rows[sweep.reverse ? count - 1 - i : i].push_back(parts[i]);
  }
  Values states;
  for (const Value& state : sweep.states) states.push_back(identity(state));
  std::vector<Values> columns;
  for (int64_t i = 0; i < count; ++i) {
    const Values results = i == 0 && sweep.first_row_is_state ? rows[0] : sweep.next(states, rows[i]);
    if (sweep.first_row_is_state || !states.empty()) states = results;
    columns.resize(std::max(columns.size(), results.size()));
    for (size_t k = 0; k < results.size(); ++k) columns[k].push_back(results[k]);
  }
  Values stacked;
  for (Values& column : columns) {
    if (sweep.reverse) std::ranges::reverse(column);
    stacked.push_back(stack(column));
  }
  return stacked;
}

Value count_rows(const Values& lists) {
  const Value count = list_length(lists[0]);
  std::vector<Operation> checks;
  for (size_t i = 1; i < lists.size(); ++i) {
    const Value other = list_length(lists[i]);
    if (count.static_value() && other.static_value()) continue;
    checks.push_back(assert_equal(count, other, {.message = "the numbers of rows must be equal:"}));
  }
  const Scope after_checks = control_dependencies(checks);
  return identity(count);
}

// The rows go through lists: the gradient of a slice would cost as much as the whole tensor on every iteration.
Values build_loop(const Sweep& sweep, int64_t static_count) {
  Values sources;
  for (const Value& tensor : sweep.elems) sources.push_back(list_from_tensor(tensor));
  const Value count = count_rows(sources);
  const auto position_on = [&](const Operand& iteration) {
    return sweep.reverse ? subtract(subtract(count, 1), iteration) : convert_to_tensor(iteration);
  };
  const auto rows_at = [&](const Value& position) {
    Values rows;
    for (size_t i = 0; i < sources.size(); ++i) {
      const TensorInfo row = row_info(sweep.elems[i]);
      rows.push_back(list_get(sources[i], position, row.dtype, shape_description(row.shape)));
    }
    return rows;
  };
  const Values first_states = sweep.first_row_is_state ? rows_at(position_on(0)) : sweep.states;
  Values initial = {constant(sweep.first_row_is_state ? 1 : 0)};
  initial.insert(initial.end(), first_states.begin(), first_states.end());

  Body condition, body;
  const TensorInfo counter = {.dtype = int32, .shape = {}};
  {
    const Scope inside = condition.enter("condition");
    condition.add_result(less(condition.add_argument(counter), count));
  }
  Values results;
  {
    const Scope inside = body.enter();
    const Value iteration = body.add_argument(counter), position = position_on(iteration);
    Values states;
    for (const Value& state : first_states)
      states.push_back(body.add_argument(loop_variable_info(state, state.shape())));
    results = sweep.next(states, rows_at(position));
    body.add_result(add(iteration, 1));
    for (size_t i = 0; i < states.size(); ++i) body.add_result(results[i]);
    for (const Value& result : results) {
      body.add_result(list_set(body.add_argument(container_info(result.dtype(), result.shape())), position, result));
    }
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const Value list = reserve_list(results[i].dtype(), Shape::unknown(), count);
    initial.push_back(sweep.first_row_is_state ? list_set(list, position_on(0), first_states[i]) : list);
  }
  const Operation loop = add_loop(initial, condition, body, "while");
  Values stacked;
  for (size_t i = 0; i < results.size(); ++i) {
    const Value list = loop.output(static_cast<int>(1 + first_states.size() + i));
    stacked.push_back(make_op("TensorListStack", {list, shape_description(results[i].shape())},
                              {{"element_dtype", results[i].dtype()}, {"num_elements", static_count}}));
  }
  return stacked;
}

Values sweep_rows(Sweep sweep, const Operands& elems, const Operands& states, std::string_view name,
                  std::string_view default_name) {
  Operands inputs = elems;
  inputs.insert(inputs.end(), states.begin(), states.end());
  const Value* anchor = first_value(inputs);
  const Composite composite(anchor != nullptr ? *anchor : Value(), name, default_name);
  for (const Operand& tensor : elems) sweep.elems.push_back(convert_to_tensor(tensor));
  const int64_t count = at_call_site([&] {
    const int64_t rows = check_rows(sweep.elems);
    require(rows != 0 || !sweep.first_row_is_state, "a scan of no rows needs an initializer");
    return rows;
  });
  for (const Operand& state : states) {
    const bool follows_rows = Access::is_literal(state) && is_floating(sweep.elems[0].dtype()) && states.size() == 1 &&
                              is_floating(Access::tensor_in(state).dtype());
    sweep.states.push_back(convert_to_tensor(state, follows_rows ? sweep.elems[0].dtype() : DType::invalid));
  }
  return composite.results(runs_eagerly(inputs) ? run_eagerly(sweep, count) : build_loop(sweep, count));
}

}  // namespace

Values scan(const Step& fn, const Operands& elems, const Operands& initializer, const ScanOptions& options) {
  return sweep_rows({.step = fn, .reverse = options.reverse, .first_row_is_state = initializer.empty()}, elems,
                    initializer, options.name, "scan");
}

Value scan(const std::function<Value(const Value&, const Value&)>& fn, const Operand& elems, const Operand& initializer,
           const ScanOptions& options) {
  const Step step = [&](const Values& states, const Values& rows) { return Values{fn(states[0], rows[0])}; };
  return scan(step, Operands{elems}, initializer.has_value() ? Operands{initializer} : Operands(), options)[0];
}

Values map_fn(const std::function<Values(const Values&)>& fn, const Operands& elems, std::string_view name) {
  const Step step = [&](const Values& /*states*/, const Values& rows) { return fn(rows); };
  return sweep_rows({.step = step}, elems, {}, name, "map");
}

Value map_fn(const std::function<Value(const Value&)>& fn, const Operand& elems, std::string_view name) {
  return map_fn([&](const Values& rows) { return Values{fn(rows[0])}; }, Operands{elems}, name)[0];
}

}  // namespace engine
