// Print, its TensorFlow 2 forms, and CheckNumerics.
#include "engine/debug.h"

#include "engine/graph/traits.h"
#include "engine/ops/debug/register.h"
#include "engine/ops/support.h"

namespace engine {

Value print(const Operand& input, const Operands& data, std::string_view message, const PrintOptions& options) {
  Operands inputs = data;
  inputs.insert(inputs.begin(), input);
  return internal::make_op(
      "Print", inputs,
      {{"message", std::string(message)}, {"summarize", options.summarize}, {"first_n", options.first_n}},
      options.name);
}

Value check_numerics(const Operand& input, std::string_view message, std::string_view name) {
  return internal::make_op("CheckNumerics", {input}, {{"message", std::string(message)}}, name);
}

namespace internal {
namespace {

void print_v2_shape(ShapeContext& context) {
  with_rank(context.input_shape(0), 0, "the text");
  const auto& stream = context.attr<std::string>("output_stream");
  require(stream == "stdout" || stream == "stderr" || stream.starts_with("log("),
          "the output_stream '{}' is refused: a graph may print to stdout, stderr or log(...), but not to a file",
          stream);
}

void string_format_shape(ShapeContext& context) {
  const auto &pattern = context.attr<std::string>("template"), &gap = context.attr<std::string>("placeholder");
  require(!gap.empty(), "the placeholder is empty");
  int gaps = 0;
  for (size_t at = pattern.find(gap); at != pattern.npos; at = pattern.find(gap, at + gap.size())) ++gaps;
  require(gaps == context.input_count(), "the template has {} placeholders for {} inputs", gaps, context.input_count());
  context.set_output({});
}

Values check_numerics_gradient(const GradientContext& context) {
  constexpr std::string_view kPrefix = "in the gradient: ";
  const auto& message = context.attr<std::string>("message");
  return {check_numerics(context.grad(), message.starts_with(kPrefix) ? message : text("{}{}", kPrefix, message))};
}

}  // namespace

void register_debug_ops(OpRegistry& registry) {
  registry.add({.signature = "Print<T: any>(input: T, data: *U) -> (output: T)",
                .attrs = {{"message", ""}, {"first_n", -1}, {"summarize", 3}},
                .shape = same_shape,
                .gradient = identity_gradient,
                .effect = Effect::visible,
                .traits = Trait::prints});
  registry.add({.signature = "PrintV2(input: string) -> ()",
                .attrs = {{"output_stream", "stderr"}, {"end", "\n"}},
                .shape = print_v2_shape,
                .gradient = no_gradient,
                .effect = Effect::visible,
                .traits = Trait::prints});
  registry.add({.signature = "StringFormat(inputs: *T) -> (output: string)",
                .attrs = {{"template", "%s"}, {"placeholder", "%s"}, {"summarize", 3}},
                .shape = string_format_shape,
                .gradient = no_gradient});
  for (const std::string name : {"CheckNumerics", "CheckNumericsV2"}) {
    registry.add({.signature = name + "<T: float>(tensor: T) -> (output: T)",
                  .attrs = {{"message", Attr()}},
                  .shape = same_shape,
                  .gradient = check_numerics_gradient,
                  .effect = Effect::visible});
  }
}

}  // namespace internal
}  // namespace engine
