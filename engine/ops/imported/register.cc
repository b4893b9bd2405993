// Registers the ops that arrive in models that were trained elsewhere.
#include "engine/ops/imported/register.h"

namespace engine::internal {

void register_imported_ops(OpRegistry& registry) {
  register_audio_ops(registry);
  register_box_ops(registry);
  register_lookup_table_ops(registry);
  register_quantization_ops(registry);
  register_text_ops(registry);
  register_warp_ops(registry);
}

}  // namespace engine::internal
