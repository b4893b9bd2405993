// A sequence of tensors, which is one of our lists.
#pragma once

#include "engine/io/onnx/converter.h"

namespace engine::internal::onnx {

struct Sequence {
  // Refuses the node if neither inference nor the file tells the type of the items.
  Sequence(NodeContext& node, int input);

  // Positions and lengths are int64 scalars.
  Value length() const;
  Value at(const Value& position) const;

  Value list;
  DType dtype;
  Shape item_shape;
};

}  // namespace engine::internal::onnx
