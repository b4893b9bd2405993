// The tables that map a model's vocabulary to numbers, and back.
#include "engine/graph/traits.h"
#include "engine/ops/imported/register.h"
#include "engine/ops/support.h"

namespace engine::internal {

void register_lookup_table_ops(OpRegistry& registry) {
  registry.add(
      {.signature = "HashTableV2<key_dtype: index|string, value_dtype: plain|string>() -> (table_handle: resource)",
       .attrs = {{"container", ""}, {"shared_name", ""}, {"use_node_name_sharing", false}},
       .shape = scalar_shape,
       .gradient = no_gradient,
       .effect = Effect::reads_state});
  for (const char* signature :
       {"LookupTableImportV2<Tin: any, Tout: any>(table_handle: resource, keys: Tin, values: Tout)",
        "InitializeTableV2<Tkey: any, Tval: any>(table_handle: resource, keys: Tkey, values: Tval)"}) {
    registry.add({.signature = signature,
                  .shape = [](ShapeContext& context) { merge_shapes(context.input_shape(1), context.input_shape(2)); },
                  .gradient = no_gradient,
                  .effect = Effect::visible,
                  .traits = Trait::fills_table});
  }
  registry.add(
      {.signature = "InitializeTableFromTextFileV2(table_handle: resource, filename: string)",
       .attrs =
           {{"key_index", Attr()}, {"value_index", Attr()}, {"vocab_size", -1}, {"delimiter", "\t"}, {"offset", 0}},
       .shape =
           [](ShapeContext&) {
             fail(ErrorCode::unimplemented,
                  "the engine opens no file that a model names but a SavedModel's assets; export it with the "
                  "vocabulary as an asset, or as a list of words");
           },
       .gradient = no_gradient,
       .effect = Effect::visible,
       .traits = Trait::fills_table});
  registry.add({.signature = "LookupTableFindV2<Tin: any, Tout: any>(table_handle: resource, keys: Tin, default_value: "
                             "Tout) -> (values: Tout)",
                .shape =
                    [](ShapeContext& context) {
                      with_rank(context.input_shape(2), 0, "the default value");
                      context.set_output(context.input_shape(1));
                    },
                .gradient = no_gradient,
                .effect = Effect::reads_state});
  registry.add({.signature = "LookupTableSizeV2(table_handle: resource) -> (size: int64)",
                .shape = scalar_shape,
                .gradient = no_gradient,
                .effect = Effect::reads_state});
}

}  // namespace engine::internal
