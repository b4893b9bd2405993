// The op that stands for a node that could not be imported.
#include "engine/ops/imported/unsupported.h"

#include "engine/ops/imported/register.h"
#include "engine/ops/support.h"

namespace engine::internal {
namespace {

constexpr std::string_view kOp = "_Unsupported";

Values refuse(const NodeView& view) {
  const Refusal refusal = *refusal_of(view.node());
  if (refusal.is_lacking) fail(ErrorCode::unimplemented, "the engine lacks {}", refusal.cause);
  fail("{}: {}", refusal.op, refusal.cause);
}

void unsupported_shape(ShapeContext& context) {
  refusal_of(context.node());  // Checks the attributes.
  const auto& shapes = context.attr<std::vector<Shape>>("shapes");
  require(std::ssize(shapes) == context.output_count(), "there must be a shape for each output");
  for (int i = 0; i < context.output_count(); ++i) context.set_output(i, shapes[i]);
}

}  // namespace

Values add_unsupported(const Refusal& refusal, const Values& inputs, const std::vector<TensorInfo>& outputs,
                       std::string_view name) {
  std::vector<DType> types;
  std::vector<Shape> shapes;
  for (const TensorInfo& output : outputs) {
    types.push_back(output.dtype);
    shapes.push_back(output.shape);
  }
  const Attrs attrs = {{"Tout", types},
                       {"shapes", shapes},
                       {"op", refusal.op},
                       {"cause", refusal.cause},
                       {"is_lacking", refusal.is_lacking},
                       {"is_consequence", refusal.is_consequence}};
  return make_operation(kOp, inputs, attrs, name).outputs();
}

std::optional<Refusal> refusal_of(const Node& node) {
  if (node.type != kOp) return std::nullopt;
  return Refusal{node.attr<std::string>("op"), node.attr<std::string>("cause"), node.attr<bool>("is_lacking"),
                 node.attr<bool>("is_consequence")};
}

void register_unsupported_op(OpRegistry& registry) {
  registry.add({
      .signature = text("{}(inputs: *Tin) -> (outputs: *Tout)", kOp),
      .attrs = {{"shapes", Attr()}, {"op", ""}, {"cause", ""}, {"is_lacking", true}, {"is_consequence", false}},
      .shape = unsupported_shape,
      .gradient = refuse,
      .lower = refuse,
      .lowers_any_shape = true,
      .effect = Effect::reads_state,  // Or it would be folded, and merged with its like.
  });
}

}  // namespace engine::internal
