// Turning exceptions into the statuses of the C interface.
#pragma once

#include "engine/c_api.h"
#include "engine/core/fail.h"

namespace engine::internal {

// In a catch block: keeps the exception's message for engine_last_error, and gives its status.
engine_status status_of_exception();

template <class Work>
engine_status with_status(const Work& work) {
  try {
    work();
    return ENGINE_OK;
  } catch (const std::exception&) {  // Not everything, since a cancelled thread must go on unwinding.
    return status_of_exception();
  }
}

template <class T>
T* given(T* argument, std::string_view name) {
  require(argument != nullptr, "the argument '{}' is NULL", name);
  return argument;
}

}  // namespace engine::internal
