// One reader for both kinds of checkpoint: Saver's and TensorFlow's.
#include "engine/io/checkpoint/folder.h"
#include "engine/io/tensorflow/tensor_bundle.h"
#include "engine/saved_model.h"

namespace engine {

using namespace internal;

CheckpointReader::CheckpointReader(const std::string& path) {
  if (is_engine_checkpoint(path)) {
    own_ = std::make_shared<Checkpoint>(read_checkpoint_file(path));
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
