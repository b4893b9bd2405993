// The cache of prepared ops, by attributes, types and shapes.
#include "engine/runtime/eager_cache.h"

#include <algorithm>
#include <bitset>
#include <string_view>
#include <unordered_map>

#include "engine/compiler/substitute.h"
#include "engine/graph/function.h"
#include "engine/graph/graph_data.h"
#include "engine/graph/infer.h"
#include "engine/runtime/environment.h"

namespace engine::internal {
namespace {

constexpr size_t kMostOps = 4096, kMostInputs = 64, kMostConstBytes = 512;

using InputSet = std::bitset<kMostInputs>;

bool is_variable(const TensorInfo& input) {
  return input.dtype == DType::resource && input.element_dtype != DType::invalid;
}

// An optimizer's update lowers to many ops, which are worth compiling together.
bool is_compiled(const Node& node) { return node.def->effect == Effect::writes_variables && node.def->lower; }

// The inputs whose data the prepared op depends on.
InputSet inputs_by_value(const Node& node) {
  const std::vector<ArgDef>& args = node.def->inputs;
  InputSet set;
  for (size_t i = 0; is_compiled(node) && i < node.inputs.size(); ++i) set[i] = is_variable(node.input(i));
  if (std::none_of(args.begin(), args.end(), [](const ArgDef& arg) { return arg.is_const; })) return set;
  const std::vector<const ArgDef*> arg_of = input_args(*node.def, node.attrs, node.inputs.size());
  for (size_t i = 0; i < arg_of.size(); ++i) set[i] = set[i] || arg_of[i]->is_const;
  return set;
}

// A kernel with state of its own, such as a random counter, must find that state anew, and what is known of a list is
// more than a type and a shape.
bool is_repeatable(const Node& node, InputSet by_value) {
  bool on_variable = false;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const TensorInfo& input = node.input(i);
    if (input.dtype == DType::variant) return false;
    const bool is_small = kPlain.contains(input.dtype) && input.value.byte_size() <= kMostConstBytes;
    if (by_value[i] && !is_small && !is_variable(input)) return false;
    on_variable |= is_variable(input);
  }
  return node.def->effect == Effect::none || on_variable;
}

size_t hash_of(const Node& node, InputSet by_value) {
  auto hash = reinterpret_cast<size_t>(node.def);
  const auto mix = [&](size_t number) { hash = hash * 1'000'003 + number; };
  if (!node.name.empty()) mix(std::hash<std::string>()(node.name));
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const TensorInfo& input = node.input(i);
    mix(static_cast<size_t>(input.dtype));
    for (const int64_t dim : input.dtype == DType::resource ? input.element_shape : input.shape) mix(dim);
    if (!by_value[i]) continue;
    const std::string_view bytes(static_cast<const char*>(input.value.data()), input.value.byte_size());
    mix(is_variable(input) ? reinterpret_cast<size_t>(object_in(input.value)) : std::hash<std::string_view>()(bytes));
  }
  return hash;
}

bool fits(const Node& known, const Node& node) {
  const auto is_like = [](Output stand_in, Output given) {
    const TensorInfo &expected = stand_in.info(), &input = given.info();
    return expected.dtype == input.dtype && expected.shape == input.shape &&
           expected.element_dtype == input.element_dtype && expected.element_shape == input.element_shape &&
           (!expected.value.has_value() || identical(expected.value, input.value));
  };
  return known.def == node.def && known.attrs == node.attrs && known.name == node.name &&
         narrow_type_of(known) == narrow_type_of(node) &&
         std::equal(known.inputs.begin(), known.inputs.end(), node.inputs.begin(), node.inputs.end(), is_like);
}

bool is_obsolete(const PreparedOp& op) {
  return std::any_of(op.variables.begin(), op.variables.end(), [](const auto& variable) { return variable.expired(); });
}

// A copy, since a view would keep all of what it views in memory.
Tensor kept_copy(const TensorInfo& input, PreparedOp& op) {
  if (!is_variable(input)) return input.value.clone();
  const ObjectPointer& variable = *static_cast<const ObjectPointer*>(input.value.data());
  op.variables.push_back(variable);
  return object_tensor(DType::resource, ObjectPointer(ObjectPointer(), variable.get()));
}

TensorKernel compile_alone(const PreparedOp& op, Environment& environment) {
  const auto body = std::make_shared<GraphData>();
  Node arguments = op.inputs, call = op.node;
  arguments.type = "Placeholder";
  call.name.clear();
  Node& fed = body->add(std::move(arguments));
  std::vector<Tensor> constants;
  for (Output& input : call.inputs) {
    input.node = &fed;
    constants.push_back(input.info().value);
  }
  Node& node = body->add(std::move(call));
  Function function{.body = body, .arguments = node.inputs, .control_results = {&node}};
  for (size_t i = 0; i < node.outputs.size(); ++i) function.results.push_back({&node, static_cast<int>(i)});
  // The site of an error is that of the call that failed, not of the first one.
  return [kernel = environment.compile(std::make_shared<Function>(std::move(function)), constants)](auto in, auto out) {
    try {
      kernel(in, out);
    } catch (const Error& error) {
      throw Error(error.code(), error.cause());
    }
  };
}

std::shared_ptr<const PreparedOp> prepare(const Node& node, InputSet by_value) {
  auto op = std::make_shared<PreparedOp>();
  op->node = node;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    TensorInfo& stand_in = op->inputs.outputs.emplace_back(node.input(i));
    stand_in.value = by_value[i] ? kept_copy(stand_in, *op) : Tensor();
    stand_in.partial_value = Tensor();
    op->node.inputs[i] = {&op->inputs, static_cast<int>(i)};
  }
  infer(op->node);
  op->node.origin = nullptr;  // That node is about to go.
  if (narrow_type_of(node) != DType::invalid) {
    op->narrow.type = node.type;
    op->narrow.outputs = {{.dtype = narrow_type_of(node)}};
    op->node.origin = &op->narrow;
  }
  Environment& environment = eager_environment();
  if (const KernelDef* kernel = kernel_for(op->node, environment.kernels())) {
    if (!node.def->is_view) op->kernel.emplace(op->node, *kernel, environment);
  } else if (is_compiled(node)) {
    op->kernel.emplace(compile_alone(*op, environment), environment);
  }
  return op;
}

}  // namespace

std::shared_ptr<const PreparedOp> prepared_op(const Node& node) {
  if (node.inputs.empty() || node.inputs.size() > kMostInputs) return nullptr;
  const InputSet by_value = inputs_by_value(node);
  if (!is_repeatable(node, by_value)) return nullptr;

  thread_local std::unordered_multimap<size_t, std::shared_ptr<const PreparedOp>> cache;
  const size_t hash = hash_of(node, by_value);
  const auto [first, last] = cache.equal_range(hash);
  const auto known = std::find_if(
      first, last, [&](const auto& entry) { return fits(entry.second->node, node) && !is_obsolete(*entry.second); });
  if (known != last) return known->second;

  std::shared_ptr<const PreparedOp> op = prepare(node, by_value);
  // Each kind has a bound of its own. A step must keep the updates of all its variables, however many there are.
  thread_local size_t others = 0, until_sweep = 0;
  if (op->variables.empty()) {
    if (++others % kMostOps == 0)
      std::erase_if(cache, [](const auto& entry) { return entry.second->variables.empty(); });
  } else if (until_sweep-- == 0) {
    std::erase_if(cache, [](const auto& entry) { return is_obsolete(*entry.second); });
    until_sweep = cache.size() / 8;
  }
  cache.emplace(hash, op);
  return op;
}

}  // namespace engine::internal
