// The table of every converter.
#include "engine/io/onnx/families.h"

namespace engine::internal::onnx {

const ConverterTable& converters() {
  static const ConverterTable kTable = [] {
    ConverterTable table;
    register_cast_converters(table);
    register_control_converters(table);
    register_elementwise_converters(table);
    register_generator_converters(table);
    register_index_converters(table);
    register_nn_converters(table);
    register_product_converters(table);
    register_quantized_converters(table);
    register_reduction_converters(table);
    register_sequence_converters(table);
    register_shape_converters(table);
    register_slice_converters(table);
    return table;
  }();
  return kTable;
}

}  // namespace engine::internal::onnx
