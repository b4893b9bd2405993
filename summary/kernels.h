// What the kernels that make summaries share with those that write them.
#pragma once

#include <string>
#include <string_view>

#include "engine/tensor.h"

namespace engine::internal {

// These add to a serialized Summary as TensorFlow 1 does, with a tag for each item of the batch.
void append_numbered_images(std::string& summary, std::string_view tag, const Tensor& images, int64_t max_images,
                            const Tensor& bad_color);
void append_numbered_audio(std::string& summary, std::string_view tag, const Tensor& samples, float sample_rate,
                           int64_t max_outputs);

}  // namespace engine::internal
