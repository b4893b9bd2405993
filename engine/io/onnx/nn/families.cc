// Lists the converters for the ops of neural networks.
#include "engine/io/onnx/nn/families.h"

namespace engine::internal::onnx {

void register_nn_converters(ConverterTable& table) {
  register_attention_converters(table);
  register_block_converters(table);
  register_convolution_converters(table);
  register_fused_attention_converters(table);
  register_fused_converters(table);
  register_grid_converters(table);
  register_normalization_converters(table);
  register_pooling_converters(table);
  register_recurrent_converters(table);
  register_region_converters(table);
  register_resize_converters(table);
  register_signal_converters(table);
  register_softmax_converters(table);
}

}  // namespace engine::internal::onnx
