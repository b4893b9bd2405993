// Optional values, which carry what one branch computed to its gradient; and the sum and zeros of any variant.
#include "engine/ops/control/lists.h"
#include "engine/ops/control/register.h"
#include "engine/ops/control/static_info.h"
#include "engine/ops/support.h"

namespace engine::internal {
namespace {

void from_value_shape(ShapeContext& context) {
  require(context.input_count() > 0, "an optional value needs at least one component");
  context.output() = context.input_count() == 1 ? container_info(context.input_type(0), context.input_shape(0))
                                                : container_info(DType::invalid, Shape::unknown());
}

void get_value_shape(ShapeContext& context) {
  const auto& shapes = context.attr<std::vector<Shape>>("output_shapes");
  require(static_cast<int>(shapes.size()) == context.output_count(), "output_shapes has {} items, but output_types {}",
          shapes.size(), context.output_count());
  for (int i = 0; i < context.output_count(); ++i) context.set_output(i, shapes[i]);
  const TensorInfo& optional = context.node().input(0);
  if (shapes.size() == 1 && !optional.is_blank) context.set_output(merge_shapes(shapes[0], optional.element_shape));
}

Operation unpack(const Value& optional, const std::vector<DType>& types, const std::vector<Shape>& shapes) {
  return make_operation("OptionalGetValue", {optional}, {{"output_types", types}, {"output_shapes", shapes}});
}

Values from_value_gradient(const GradientContext& context) {
  std::vector<DType> types;
  std::vector<Shape> shapes;
  for (const Output& input : context.node().inputs) {
    const TensorInfo gradient = gradient_info(input.info());
    types.push_back(gradient.dtype);
    shapes.push_back(gradient.shape);
  }
  return unpack(context.grad(), types, shapes).outputs();
}

Values get_value_gradient(const GradientContext& context) {
  Operands components;
  for (int i = 0; i < context.output_count(); ++i) components.emplace_back(context.grad(i));
  return {make_op("OptionalFromValue", components)};
}

}  // namespace

Value optional_of(const Value& value) { return make_op("OptionalFromValue", {value}); }

Value no_optional() { return make_op("OptionalNone", {}); }

Value optional_value(const Value& optional, DType dtype, const Shape& shape) {
  return unpack(optional, {dtype}, {shape}).output(0);
}

void register_optional_ops(OpRegistry& registry) {
  registry.add({
      .signature = "OptionalFromValue(components: *Toutput_types) -> (optional: variant)",
      .shape = from_value_shape,
      .gradient = from_value_gradient,
  });
  registry.add({
      .signature = "OptionalNone() -> (optional: variant)",
      .shape =
          [](ShapeContext& context) {
            context.set_output({});
            context.output().is_blank = true;
          },
      .gradient = no_gradient,
  });
  registry.add({
      .signature = "OptionalHasValue(optional: variant) -> (has_value: bool)",
      .shape = scalar_shape,
      .gradient = no_gradient,
  });
  registry.add({
      .signature = "OptionalGetValue(optional: variant) -> (components: *output_types)",
      .attrs = {{"output_shapes", Attr()}},
      .shape = get_value_shape,
      .gradient = get_value_gradient,
  });
  // What AddN and ZerosLike lower to for variants.
  registry.add({
      .signature = "_AddVariants(inputs: N*variant) -> (sum: variant)",
      .shape = [](ShapeContext& context) { context.output() = variant_sum_info(context.node().inputs); },
      .gradient = [](const GradientContext& context) { return Values(context.input_count(), context.grad()); },
  });
  registry.add({
      .signature = "_ZeroVariant(x: variant) -> (y: variant)",
      .shape = [](ShapeContext& context) { context.output() = static_info_of(context.node().input(0)); },
      .gradient = no_gradient,
  });
}

}  // namespace engine::internal
