// The features of a serialized tf.Example.
#pragma once

#include <memory>
#include <string_view>

#include "engine/tensor.h"

namespace engine::internal {

class Example {
 public:
  explicit Example(std::string_view serialized);

  // The feature's list as a vector, or no value if it is missing or has no list. Fails on a list of another type.
  Tensor values(std::string_view name, DType dtype) const;
  // Fails, with the nearest names, if there is no such feature.
  void require_feature(std::string_view name) const;

 private:
  struct Parsed;
  std::shared_ptr<Parsed> parsed_;
};

}  // namespace engine::internal
