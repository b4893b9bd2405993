// The families of converters for the ops of neural networks.
#pragma once

#include "engine/io/onnx/converter.h"

namespace engine::internal::onnx {

void register_attention_converters(ConverterTable& table);
void register_block_converters(ConverterTable& table);
void register_convolution_converters(ConverterTable& table);
void register_fused_attention_converters(ConverterTable& table);
void register_fused_converters(ConverterTable& table);
void register_grid_converters(ConverterTable& table);
void register_normalization_converters(ConverterTable& table);
void register_pooling_converters(ConverterTable& table);
void register_recurrent_converters(ConverterTable& table);
void register_region_converters(ConverterTable& table);
void register_resize_converters(ConverterTable& table);
void register_signal_converters(ConverterTable& table);
void register_softmax_converters(ConverterTable& table);

}  // namespace engine::internal::onnx
