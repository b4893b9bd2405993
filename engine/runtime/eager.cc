// Running a node as soon as it is built.
#include "engine/eager.h"

#include <algorithm>

#include "cuda/backend/devices.h"
#include "engine/compiler/substitute.h"
#include "engine/core/names.h"
#include "engine/graph/infer.h"
#include "engine/graph/operand_types.h"
#include "engine/graph/traits.h"
#include "engine/ops/control/legacy.h"
#include "engine/runtime/eager_cache.h"
#include "engine/runtime/immediate.h"

namespace engine {
namespace internal {
namespace {

// As the shape of a tensor is, once the shape rule has run.
bool is_known(const Node& node) {
  return !node.outputs.empty() && node.effect < Effect::visible &&
         std::all_of(
             node.outputs.begin(), node.outputs.end(), [](const auto& output) { return output.value.has_value(); });
}

void require_eager_form(const Node& node) {
  const bool is_reference =
      std::any_of(node.outputs.begin(), node.outputs.end(), [](const TensorInfo& output) { return output.is_ref; });
  const auto refuse = [&](std::string_view instead) {
    fail(ErrorCode::failed_precondition, "the op {} needs a graph; in eager mode, use {}", node.type, instead);
  };
  if (is_reference) refuse("variable()");
  if (has_trait(node, Trait::placeholder) && node.inputs.empty()) refuse("the data itself");
  if (is_legacy_control_flow(node)) refuse("the branches, loops and containers of C++");
}

void compute_from_parts(Node& node) {
  require_eager_form(node);
  const Scope scope = enter({.eager = true, .origin = &node.source()});
  const Values outputs = substitute(node, to_values(node.inputs), eager_environment().kernels());
  for (size_t i = 0; i < outputs.size(); ++i) node.outputs[i] = Access::output(outputs[i]).info();
}

}  // namespace

void execute_eagerly(Node& node) {
  at_node(node, [&] {
    if (!node.device.empty() && gpu::DeviceName::parse(node.device).is_gpu) {
      fail(ErrorCode::unimplemented,
           "eager mode runs on the CPU only; to use '{}', build a graph and run it in a Session",
           printable(node.device));
    }
    const std::shared_ptr<const PreparedOp> prepared = prepared_op(node);
    if (prepared) {
      node.implied_attrs = prepared->node.implied_attrs;
      node.outputs = prepared->node.outputs;
      node.effect = prepared->node.effect;
    } else {
      infer(node);
    }
    if (is_known(node)) return;
    if (prepared && prepared->kernel) return store_outputs(node, prepared->kernel->run(node));
    if (!compute(node, eager_environment())) compute_from_parts(node);
  });
}

Timeline& eager_timeline() {
  static const std::shared_ptr<Timeline> timeline = Timeline::of(eager_environment());
  return *timeline;
}

void at_one_moment(const std::function<void()>& work) {
  const Timeline::Reader moment(eager_timeline());
  work();
}

void restart_eager_streams() { eager_environment().restore_states({}); }

}  // namespace internal

Tensor eval(const Value& value, std::source_location where) {
  using namespace internal;
  note_call_site(where);
  return at_call_site([&] {
    if (Access::output(value).node->graph != nullptr) {
      fail(ErrorCode::failed_precondition, "'{}' belongs to a graph, so it has data only in Session::run",
           value.name());
    }
    return value.static_value().value();
  });
}

}  // namespace engine
