// Restores objects, and undoes that after a failure.
#include "engine/runtime/restoration.h"

#include "engine/core/fail.h"

namespace engine::internal {

Restoration::~Restoration() {
  for (const auto& [object, state] : earlier_) {
    try {
      object->restore_state(state);
    } catch (const std::exception&) {  // The failure that is on its way to the caller says more.
    }
  }
}

void Restoration::restore(std::string_view name, Checkpointable& object, const Tensor& state) {
  try {
    Tensor before = object.save_state();
    object.restore_state(state);
    earlier_.emplace_back(&object, std::move(before));
  } catch (const Error& error) {
    fail(error.code(), "the state of '{}' does not fit: {}", name, error.cause());
  }
}

}  // namespace engine::internal
