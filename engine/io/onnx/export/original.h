// Writing a model that was imported from ONNX as its own nodes.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "engine/tensor.h"

namespace engine::proto::onnx {
class ModelProto;
}  // namespace engine::proto::onnx

namespace engine::internal::onnx {
class ModelFile;
}  // namespace engine::internal::onnx

namespace engine::internal::onnx_export {

struct OriginalModel {
  std::shared_ptr<const onnx::ModelFile> file;
  // New values, by the names of initializers.
  std::map<std::string, Tensor> weights = {};
  // Those of the file's outputs to keep; empty for all.
  std::vector<std::string> outputs = {};
  // As in OnnxOptions.
  std::map<std::string, std::string> metadata = {};
  // Adds nodes, and outputs that `outputs` may name.
  std::function<void(proto::onnx::ModelProto&)> extend = {};
};

void write_original(const OriginalModel& original, const std::string& path, bool external_data);

}  // namespace engine::internal::onnx_export
