// Putting new weights into the messages of an imported model.
#include "engine/io/onnx/export/original.h"

#include <algorithm>

#include "engine/core/fail.h"
#include "engine/core/names.h"
#include "engine/io/onnx/export/model_writer.h"
#include "engine/io/onnx/export/prune.h"
#include "engine/io/onnx/model_file.h"
#include "engine/io/onnx/tensors.h"

namespace engine::internal::onnx_export {
namespace {

void keep_outputs(pb::GraphProto& graph, const std::vector<std::string>& names) {
  const auto all = graph.output();
  graph.clear_output();
  for (const std::string& name : names) *graph.add_output() = *std::ranges::find(all, name, &pb::ValueInfoProto::name);
  prune(graph);
  const Names needed = needed_names(graph, {names.begin(), names.end()});
  for (int i = graph.input_size() - 1; i >= 0; --i) {
    if (!needed.contains(graph.input(i).name())) graph.mutable_input()->DeleteSubrange(i, 1);
  }
}

// Training fills the gaps of a sparse initializer.
void make_dense(pb::GraphProto& graph, const std::map<std::string, Tensor>& weights) {
  for (int i = graph.sparse_initializer_size() - 1; i >= 0; --i) {
    const pb::SparseTensorProto& sparse = graph.sparse_initializer(i);
    if (!weights.contains(sparse.values().name())) continue;
    pb::TensorProto& dense = *graph.add_initializer() = sparse.values();
    *dense.mutable_dims() = sparse.dims();
    graph.mutable_sparse_initializer()->DeleteSubrange(i, 1);
  }
}

Tensor fitted(const Tensor& value, const pb::TensorProto& initializer) {
  const auto type = static_cast<onnx::ElementType>(initializer.data_type());
  const DType dtype = onnx::storage_type(type);
  const Shape shape(std::span(initializer.dims().data(), initializer.dims().size()));
  const bool converts = value.dtype() == dtype || (is_floating(value.dtype()) && is_floating(dtype));
  require(converts && !onnx::is_narrow(type) && value.shape() == shape,
          "the initializer '{}' is {} {}, and cannot take a value that is {} {}", initializer.name(), to_string(type),
          shape, value.dtype(), value.shape());
  return value.cast(dtype);
}

}  // namespace

void write_original(const OriginalModel& original, const std::string& path, bool external_data) {
  pb::ModelProto model = original.file->model();
  pb::GraphProto& graph = *model.mutable_graph();
  make_dense(graph, original.weights);
  std::map<std::string, Tensor> replaced;
  std::vector<std::string_view> names;
  for (pb::TensorProto& initializer : *graph.mutable_initializer()) {
    names.push_back(initializer.name());
    const auto value = original.weights.find(initializer.name());
    if (value == original.weights.end()) continue;
    const Tensor& tensor = replaced[value->first] = fitted(value->second, initializer);
    onnx::set_tensor(initializer, tensor, /*with_data=*/false);
    if (tensor.dtype() != DType::string) initializer.set_data_location(1);
  }
  for (const auto& [name, value] : original.weights) {
    if (!replaced.contains(name))
      fail(ErrorCode::not_found, "the model has no initializer '{}'{}", name, suggest_names(name, names));
  }
  set_metadata(model, original.metadata);
  if (original.extend) original.extend(model);
  if (!original.outputs.empty()) keep_outputs(graph, original.outputs);
  const auto bytes_of = [&](const pb::TensorProto& tensor) -> std::string_view {
    if (!tensor.external_data().empty()) return original.file->raw_data(tensor);
    const Tensor& value = replaced.at(tensor.name());
    return {static_cast<const char*>(value.data()), value.byte_size()};
  };
  write_model(std::move(model), bytes_of, path, external_data);
}

}  // namespace engine::internal::onnx_export
