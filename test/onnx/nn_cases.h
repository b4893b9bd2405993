// Single ONNX nodes of neural networks, with values that follow from the specification.
#pragma once

#include <string>
#include <vector>

#include "test/onnx/models.h"

namespace engine::test {

struct NnCase {
  // Such as "Conv", or "com.microsoft.Gelu".
  std::string op;
  OnnxAttrs attrs;
  // As `parse_tensor` reads them; "" is left out. One whose text begins with its type is not differentiated.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  int opset = 25;
  // Part of the message with which a run fails.
  std::string error = {};
};

const std::vector<NnCase>& nn_cases();

}  // namespace engine::test
