// Ops that take strings apart into characters, and put them together.
#include "engine/codecs/encodings.h"
#include "engine/core/names.h"
#include "engine/ops/imported/register.h"
#include "engine/ops/support.h"

namespace engine::internal {
namespace {

void check_attrs(const ShapeContext& context) {
  const auto& errors = context.attr<std::string>("errors");
  require(errors == "strict" || errors == "replace" || errors == "ignore",
          "errors must be strict, replace or ignore, not '{}'", printable(errors));
  if (context.node().find_attr("input_encoding") != nullptr)
    encoding_named(context.attr<std::string>("input_encoding"));
  if (context.node().find_attr("output_encoding") == nullptr) return;
  const Encoding output = encoding_named(context.attr<std::string>("output_encoding"));
  require(output != Encoding::latin1 && output != Encoding::ascii, "output_encoding must be one of Unicode's");
  require(is_scalar_value(context.attr<int64_t>("replacement_char")), "replacement_char is not a character");
}

void decode_shape(ShapeContext& context) {
  check_attrs(context);
  const Shape& input = context.input_shape(0);
  context.set_output(0, {input.is_fully_defined() ? add_dims(input.num_elements(), 1) : -1});
  for (int i = 1; i < context.output_count(); ++i) context.set_output(i, {-1});
}

void encode_shape(ShapeContext& context) {
  check_attrs(context);
  with_rank(context.input_shape(0), 1, "the code points");
  const int64_t splits = with_rank(context.input_shape(1), 1, "the row splits")[0];
  require(splits != 0, "the row splits cannot be empty");
  context.set_output({splits < 0 ? -1 : splits - 1});
}

void transcode_shape(ShapeContext& context) {
  check_attrs(context);
  same_shape(context);
}

void substring_shape(ShapeContext& context) {
  const auto& unit = context.attr<std::string>("unit");
  require(unit == "BYTE" || unit == "UTF8_CHAR", "the unit '{}' is unknown", printable(unit));
  context.set_output(
      broadcast_shapes(context.input_shape(0), merge_shapes(context.input_shape(1), context.input_shape(2))));
}

}  // namespace

void register_character_ops(OpRegistry& registry) {
  const auto add = [&](const char* signature, Attrs attrs, ShapeRule shape) {
    attrs.insert(attrs.end(), {{"errors", "replace"}, {"replacement_char", 0xfffd}});
    registry.add(
        {.signature = signature, .attrs = std::move(attrs), .shape = std::move(shape), .gradient = no_gradient});
  };
  const Attrs decoding = {{"input_encoding", Attr()}, {"replace_control_characters", false}};
  add("UnicodeDecode<Tsplits: index = int64>(input: string) -> (row_splits: Tsplits, char_values: int32)", decoding,
      decode_shape);
  add("UnicodeDecodeWithOffsets<Tsplits: index = int64>(input: string) -> (row_splits: Tsplits, char_values: int32, "
      "char_to_byte_starts: int64)",
      decoding, decode_shape);
  add("UnicodeEncode<Tsplits: index>(input_values: int32, input_splits: Tsplits) -> (output: string)",
      {{"output_encoding", Attr()}}, encode_shape);
  add("UnicodeTranscode(input: string) -> (output: string)", {decoding[0], decoding[1], {"output_encoding", Attr()}},
      transcode_shape);
  registry.add({.signature = "Substr<T: index>(input: string, pos: T, len: T) -> (output: string)",
                .attrs = {{"unit", "BYTE"}},
                .shape = substring_shape,
                .gradient = no_gradient});
}

}  // namespace engine::internal
