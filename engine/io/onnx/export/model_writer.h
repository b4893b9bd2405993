// Writing an ONNX model without copying its weights.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "proto/onnx.pb.h"

namespace engine::internal::onnx_export {

// The bytes of a tensor that is marked as external.
using TensorBytes = std::function<std::string_view(const proto::onnx::TensorProto&)>;

// An empty value removes its key.
void set_metadata(proto::onnx::ModelProto& model, const std::map<std::string, std::string>& metadata);

// Those bytes go into the file; or, with `external_data` or if they would not fit, into PATH.data.
void write_model(proto::onnx::ModelProto model, const TensorBytes& bytes_of, const std::string& path,
                 bool external_data);

}  // namespace engine::internal::onnx_export
