// Ops that have no builder: they arrive in models that were trained elsewhere.
#pragma once

#include "engine/graph/registry.h"

namespace engine::internal {

void register_imported_ops(OpRegistry& registry);

void register_audio_ops(OpRegistry& registry);
void register_box_ops(OpRegistry& registry);
void register_lookup_table_ops(OpRegistry& registry);
void register_quantization_ops(OpRegistry& registry);
void register_text_ops(OpRegistry& registry);
void register_warp_ops(OpRegistry& registry);

}  // namespace engine::internal
