// An ONNX file as it was read: its messages, and its weights where they lie.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "engine/core/files.h"
#include "engine/io/onnx/element_types.h"
#include "engine/tensor.h"
#include "proto/onnx.pb.h"

namespace engine::internal::onnx {

namespace pb = proto::onnx;

class ModelFile {
 public:
  // `path` locates external data, and is empty for a model that is not in a file. Without `file.owner`, all is
  // copied out of `file.bytes`.
  ModelFile(MappedFile file, const std::string& path);

  // Every field of the file but large raw data. That stays in the file, and its tensor is marked as external.
  const pb::ModelProto& model() const { return model_; }

  // The raw data of a tensor of `model()` or of a copy, wherever it lies. Empty if the elements are in typed fields.
  std::string_view raw_data(const pb::TensorProto& tensor) const;

  // The elements in their `storage_type`: a view of the file where they are aligned, and otherwise a copy.
  Tensor tensor(const pb::TensorProto& tensor) const;
  Tensor tensor(const pb::SparseTensorProto& tensor) const;

 private:
  // The bytes of `tensor`, and what keeps them.
  MappedFile locate(const pb::TensorProto& tensor) const;

  pb::ModelProto model_;
  // By location: the model's own file, and those of its external data.
  std::map<std::string, MappedFile, std::less<>> files_;
};

// Null if the file is of another kind.
std::shared_ptr<const ModelFile> open_model(const std::string& path);

// Whether the bytes begin as an ONNX model does.
bool is_onnx(std::string_view bytes);

// Visits each tensor: initializers, attributes and the parts of sparse ones, in subgraphs and functions too.
void for_each_tensor(pb::ModelProto& model, const std::function<void(pb::TensorProto&)>& visit);

}  // namespace engine::internal::onnx
