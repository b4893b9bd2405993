// Ops that have no builder: they arrive in models that were trained elsewhere.
#pragma once

#include "engine/graph/registry.h"

namespace engine::internal {

void register_imported_ops(OpRegistry& registry);

void register_audio_ops(OpRegistry& registry);
void register_box_ops(OpRegistry& registry);
void register_character_ops(OpRegistry& registry);
void register_color_ops(OpRegistry& registry);
void register_distribution_ops(OpRegistry& registry);
void register_example_ops(OpRegistry& registry);
void register_lookup_table_ops(OpRegistry& registry);
void register_quantization_ops(OpRegistry& registry);
void register_rank_ops(OpRegistry& registry);
void register_recurrent_ops(OpRegistry& registry);
void register_regex_ops(OpRegistry& registry);
void register_resample_ops(OpRegistry& registry);
void register_string_ops(OpRegistry& registry);
void register_synonym_ops(OpRegistry& registry);
void register_text_ops(OpRegistry& registry);
void register_unsupported_op(OpRegistry& registry);
void register_variable_edit_ops(OpRegistry& registry);
void register_warp_ops(OpRegistry& registry);
void register_window_ops(OpRegistry& registry);

}  // namespace engine::internal
