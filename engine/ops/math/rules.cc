// What the families of arithmetic ops share.
#include "engine/ops/math/rules.h"

namespace engine::internal {

OpDef synonym_of(const OpDef& def, std::string_view name) {
  return {
      .signature = std::string(name) + def.signature.substr(def.name.size()),
      .attrs = def.attrs,
      .shape = def.shape,
      .gradient = def.gradient,
      .lower = [op = def.name](const LowerContext& context) -> Values {
        return {make_op(op, context.inputs(), context.node().attrs)};
      },
      .lowers_any_shape = true,
  };
}

void merged_shape(ShapeContext& context) {
  Shape shape = Shape::unknown();
  for (int i = 0; i < context.input_count(); ++i) shape = merge_shapes(shape, context.input_shape(i));
  context.set_output(shape);
}

Value root_of(const Value& sum, std::string_view name) {
  const Value is_zero = equal(sum, 0);
  return where(is_zero, 0, sqrt(where(is_zero, 1, sum)), name);
}

}  // namespace engine::internal
