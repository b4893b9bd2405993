// One reader for Saver's checkpoints, TensorFlow's, and files of weights.
#include "engine/io/checkpoint/folder.h"
#include "engine/io/checkpoint/upgrade.h"
#include "engine/io/tensorflow/tensor_bundle.h"
#include "engine/io/weights/safetensors.h"
#include "engine/saved_model.h"

namespace engine {

using namespace internal;

NamedTensors internal::read_weights(const std::string& path) {
  if (is_engine_checkpoint(path)) {
    Checkpoint checkpoint = read_checkpoint_file(path);
    checkpoint.trainable_variables.merge(checkpoint.other_variables);
    return std::move(checkpoint.trainable_variables);
  }
  if (is_weights_file(path)) return read_weights_file(path);
  const CheckpointReader reader(path);
  NamedTensors tensors;
  for (const std::string& name : reader.names()) tensors[name] = reader.get_tensor(name);
  return tensors;
}

CheckpointReader::CheckpointReader(const std::string& path) {
  if (is_engine_checkpoint(path)) {
    own_ = std::make_shared<Checkpoint>(read_checkpoint_file(path));
  } else if (is_weights_file(path)) {
    const auto weights = std::make_shared<Checkpoint>();
    for (auto& [name, tensor] : read_weights_file(path)) {
      (is_floating(real_type(tensor.dtype())) ? weights->trainable_variables : weights->other_variables)[name] = tensor;
    }
    mark_layer_names(*weights, {});  // Or it would pass for one of release 0.1.
    own_ = weights;
  } else {
    bundle_ = std::make_shared<TensorBundle>(path);
  }
}

std::vector<std::string> CheckpointReader::names() const { return own_ ? own_->variable_names() : bundle_->names(); }

bool CheckpointReader::has_tensor(std::string_view name) const {
  return own_ ? own_->find_variable(std::string(name)) != nullptr : bundle_->contains(name);
}

Tensor CheckpointReader::get_tensor(std::string_view name) const {
  return own_ ? own_->variable(std::string(name)).clone() : bundle_->read(name);
}

}  // namespace engine
