// TensorFlow's checkpoints: PREFIX.index says where in the files PREFIX.data-N-of-M each tensor is.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "engine/tensor.h"
#include "proto/saved_model.pb.h"

namespace engine::internal {

// The names of its files come from the caller's path and two numbers, so no checkpoint can name another folder.
class TensorBundle {
 public:
  // See CheckpointReader for what `path` may be.
  explicit TensorBundle(const std::string& path);

  std::vector<std::string> names() const;
  bool contains(std::string_view name) const;
  // `slice` is empty, or the part that a partitioned variable holds, such as "4 3 0,2:-" for 2 rows of a 4x3 tensor.
  Tensor read(std::string_view name, std::string_view slice = {}) const;

  // Empty unless TensorFlow 2 wrote the checkpoint.
  const proto::TrackableObjectGraph& objects() const { return objects_; }

 private:
  proto::BundleEntryProto entry(std::string_view key) const;
  Tensor read_stored(const proto::BundleEntryProto& entry) const;
  Tensor read_sliced(std::string_view key, const proto::BundleEntryProto& whole) const;

  std::string prefix_;
  std::map<std::string, std::string, std::less<>> index_;
  int shards_ = 0;
  proto::TrackableObjectGraph objects_;
  // From the names of variables to their keys; empty for a name that several have.
  std::map<std::string, std::string, std::less<>> aliases_;
};

}  // namespace engine::internal
