// Each thread's last error, and the version.
#include "engine/c_api/status.h"

#include <new>

namespace engine::internal {
namespace {

constexpr engine_status status_of(ErrorCode code) { return static_cast<engine_status>(code) + 1; }
static_assert(status_of(ErrorCode::invalid_argument) == ENGINE_INVALID_ARGUMENT);
static_assert(status_of(ErrorCode::internal) == ENGINE_INTERNAL);

// Keeping the exception, and not a copy of its text, needs no memory.
thread_local std::exception_ptr last_exception;
thread_local const char* last_message = "";

}  // namespace

engine_status status_of_exception() {
  last_exception = std::current_exception();
  try {
    throw;
  } catch (const Error& error) {
    last_message = error.what();
    return status_of(error.code());
  } catch (const std::bad_alloc&) {
    last_message = "not enough memory";
    return ENGINE_RESOURCE_EXHAUSTED;
  } catch (const std::exception& error) {
    last_message = error.what();
    return ENGINE_INTERNAL;
  }
}

}  // namespace engine::internal

const char* engine_last_error() { return engine::internal::last_message; }

const char* engine_version() { return ENGINE_VERSION; }
