// Registers the ops that arrive in models that were trained elsewhere.
#include "engine/ops/imported/register.h"

namespace engine::internal {

void register_imported_ops(OpRegistry& registry) {
  register_audio_ops(registry);
  register_box_ops(registry);
  register_character_ops(registry);
  register_color_ops(registry);
  register_distribution_ops(registry);
  register_example_ops(registry);
  register_lookup_table_ops(registry);
  register_quantization_ops(registry);
  register_rank_ops(registry);
  register_recurrent_ops(registry);
  register_regex_ops(registry);
  register_resample_ops(registry);
  register_string_ops(registry);
  register_synonym_ops(registry);
  register_text_ops(registry);
  register_unsupported_op(registry);
  register_variable_edit_ops(registry);
  register_warp_ops(registry);
  register_window_ops(registry);
}

}  // namespace engine::internal
