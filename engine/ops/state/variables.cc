// The Variable class and its builders.
#include "engine/variables.h"

#include <algorithm>

#include "engine/graph/graph_data.h"
#include "engine/graph/operand_types.h"
#include "engine/ops/state/eager_variables.h"
#include "engine/ops/state/handles.h"

namespace engine {

using namespace internal;

namespace {

// What a variable needs whenever it is used must not wait for the place where it happened to be made.
Scope without_control_dependencies() {
  BuildContext context = build_context();
  context.control_inputs.clear();
  return enter(std::move(context));
}

Value standing_read(const Value& handle, std::string_view name) {
  const DType dtype = Access::output(handle).info().element_dtype;
  Value read = make_op("ReadVariableOp", {handle}, {{"dtype", dtype}, {std::string(kVariableMark), true}}, name);
  Node& node = *Access::output(read).node;
  if (node.graph == nullptr) {
    // Each use reads again, and holding this snapshot would force every update to copy.
    node.outputs[0].value = Tensor();
    node.inputs = {Access::output(handle)};
    node.kept_alive = {node.inputs[0].node->shared_from_this()};
  }
  return read;
}

Value as_variable(const Value& value) {
  const Output output = Access::output(value);
  if (output.info().is_ref || find_attr(output.node->attrs, kVariableMark) != nullptr) return value;
  require(output.node->type == "VarHandleOp", "'{}' (op {}) is not a variable", value.name(), output.node->type);
  if (output.node->graph != nullptr) {
    const std::optional<Operation> read = value.graph().operation(output.node->name + "/read");
    if (read && read->attr(kVariableMark) && read->inputs() == std::vector{value}) return read->output();
  }
  const Scope scope = scope_of(value, output.node->name + '/');
  const Scope unconditional = without_control_dependencies();
  return standing_read(value, "read");
}

bool is_reference(const Variable& variable) { return Access::output(variable).info().is_ref; }

Value change(const Variable& variable, const Operand& value, std::string_view reference_op, std::string_view name) {
  if (is_reference(variable)) return make_op(reference_op, {variable.handle(), value}, {}, name);
  const Scope scope = scope_of(variable, name.empty() ? reference_op : name);
  const Operation write =
      make_operation(text("{}VariableOp", reference_op), {variable.handle(), value}, {{"dtype", variable.dtype()}});
  const Scope after = control_dependencies({write});
  return make_op("ReadVariableOp", {variable.handle()}, {{"dtype", variable.dtype()}}, build_context().name_prefix);
}

// In the name scope that it is named after.
Variable make_variable(const Operand& initial_value, const VariableOptions& options) {
  const Scope unconditional = without_control_dependencies();
  const std::string prefix = build_context().name_prefix;
  const Value initial = convert_to_tensor(initial_value, options.dtype);
  const bool trainable = options.trainable && is_floating(real_type(initial.dtype()));

  Attrs attrs = {
      {"dtype", initial.dtype()}, {"shape", initial.shape()}, {"shared_name", prefix.substr(0, prefix.size() - 1)}};
  if (build_context().eager) attrs.emplace_back("_trainable", trainable);
  const Value handle = make_op("VarHandleOp", {}, std::move(attrs), prefix);
  make_operation("AssignVariableOp", {handle, initial}, {{std::string(kInitializerMark), true}}, "Assign");
  Variable made(standing_read(handle, "read"));
  if (build_context().eager) return made;
  add_to_collection(kGlobalVariables, made);
  if (trainable) add_to_collection(kTrainableVariables, made);
  return made;
}

std::vector<Variable> variables_in(std::string_view collection, std::string_view scope) {
  if (build_context().eager) {
    std::vector<Variable> variables = eager_variables(scope);
    if (collection == kTrainableVariables) std::erase_if(variables, [](const Variable& v) { return !v.trainable(); });
    return variables;
  }
  const std::vector<Value> values = get_collection(collection, scope);
  return std::vector<Variable>(values.begin(), values.end());
}

}  // namespace

Variable::Variable(const Value& value) : Value(at_call_site([&] { return as_variable(value); })) {}

std::string Variable::name() const { return handle().operation().name(); }

Value Variable::handle() const {
  return is_reference(*this) ? Value(*this) : Access::value(Access::output(*this).node->inputs.at(0));
}

Value Variable::read() const {
  // In eager mode the Identity remembers the variable, so that a rate which is made of it can follow.
  const bool is_eager = Access::output(*this).node->graph == nullptr;
  return is_eager || is_reference(*this) ? identity(*this) : read_variable(handle(), dtype());
}

Operation Variable::initializer() const {
  if (Access::output(*this).node->graph == nullptr) return operation();  // In eager mode that has happened already.
  // TensorFlow gives its initializers the same name.
  const std::optional<Operation> found = graph().operation(name() + "/Assign");
  if (!found) fail(ErrorCode::not_found, "the variable '{}' has no initializer", name());
  return *found;
}

bool Variable::trainable() const {
  const Node& node = *Access::output(handle()).node;
  if (node.graph == nullptr) return node.attr<bool>("_trainable");
  const std::vector<Output> members = node.graph->collection(kTrainableVariables);
  return std::any_of(members.begin(), members.end(), [&](Output member) {
    return member.node == &node || (!member.node->inputs.empty() && member.node->inputs[0].node == &node);
  });
}

Variable variable(const Operand& initial_value, std::string_view name, const VariableOptions& options) {
  at_call_site([] {
    require(!build_context().graph || !build_context().graph->capture,
            "a variable cannot be made inside a branch or a loop; make it before, and use it there");
  });
  const Value* anchor = first_value(initial_value);
  const Scope scope = scope_of(anchor != nullptr ? *anchor : Value(), name.empty() ? "Variable" : name);
  if (!build_context().eager) return make_variable(initial_value, options);
  const std::string& prefix = build_context().name_prefix;
  return add_eager_variable(prefix.substr(0, prefix.size() - 1), [&](const std::string& free_name) {
    const Scope renamed = name_scope(free_name + '/');
    return make_variable(initial_value, options);
  });
}

Value assign(const Variable& variable, const Operand& value, std::string_view name) {
  return change(variable, value, "Assign", name);
}

Value assign_add(const Variable& variable, const Operand& delta, std::string_view name) {
  return change(variable, delta, "AssignAdd", name);
}

Value assign_sub(const Variable& variable, const Operand& delta, std::string_view name) {
  return change(variable, delta, "AssignSub", name);
}

std::vector<Variable> global_variables(std::string_view scope) { return variables_in(kGlobalVariables, scope); }

std::vector<Variable> trainable_variables(std::string_view scope) { return variables_in(kTrainableVariables, scope); }

Operation variables_initializer(const std::vector<Variable>& variables, std::source_location where) {
  std::vector<Operation> initializers;
  for (const Variable& variable : variables) initializers.push_back(variable.initializer());
  return group(initializers, "init", where);
}

Operation global_variables_initializer(std::source_location where) {
  return variables_initializer(global_variables(), where);
}

}  // namespace engine
