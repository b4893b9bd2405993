// Restoring several objects as one step.
#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "engine/checkpointable.h"

namespace engine::internal {

// Unless commit() is reached, every object goes back to what it was.
class Restoration {
 public:
  Restoration() = default;
  Restoration(const Restoration&) = delete;
  Restoration& operator=(const Restoration&) = delete;
  ~Restoration();

  // An error names the object.
  void restore(std::string_view name, Checkpointable& object, const Tensor& state);
  void commit() { earlier_.clear(); }

 private:
  std::vector<std::pair<Checkpointable*, Tensor>> earlier_;
};

}  // namespace engine::internal
