// State other than variables that a checkpoint can hold, such as the position of an iterator.
#pragma once

#include "engine/tensor.h"

namespace engine {

/// An object that a Saver can save and restore; see `SaverOptions::objects` in engine/saver.h.
class Checkpointable {
 public:
  virtual ~Checkpointable() = default;

  /// All that is needed to carry on from here, as a tensor of numbers or strings that nothing writes to afterwards.
  virtual Tensor save_state() const = 0;
  /// Goes back to what `save_state` gave, in this process or another. The tensor comes from a file: if it does not fit,
  /// this throws and changes nothing.
  virtual void restore_state(const Tensor& state) = 0;
};

}  // namespace engine
