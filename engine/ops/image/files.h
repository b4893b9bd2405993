// The ops that decode and encode image files.
#pragma once

#include "engine/codecs/image.h"
#include "engine/graph/registry.h"

namespace engine::internal {

// A node's attributes, checked. Shape rules and kernels share these.
DecodeSettings decode_settings(const NodeView& node);
JpegSettings jpeg_settings(const NodeView& node);

void register_image_file_ops(OpRegistry& registry);

}  // namespace engine::internal
