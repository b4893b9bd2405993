// The one exception type of the library.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "engine/shape.h"

namespace engine {

/// The kind of a failure.
enum class ErrorCode {
  invalid_argument,     ///< A wrong type, shape, value or option.
  not_found,            ///< No such name or file.
  already_exists,       ///< The name is taken.
  failed_precondition,  ///< The state is wrong, as when a variable is read before it is initialized.
  out_of_range,         ///< The end of the data was passed.
  unimplemented,        ///< The engine lacks this op, type or attribute.
  resource_exhausted,   ///< Memory or disk space ran out, or a limit was passed.
  data_loss,            ///< A file is damaged or cut short.
  unavailable,          ///< A device is missing, or a file cannot be read or written.
  cancelled,            ///< The caller stopped the work.
  deadline_exceeded,    ///< A run took longer than its timeout.
  internal,             ///< A fault in the library.
};

/// The node at which an error arose. Fields that do not apply are empty.
struct ErrorSite {
  std::string node = {};
  std::string op = {};
  std::vector<Shape> input_shapes = {};
  std::string file = {};  ///< The source file of the call that built the node.
  int line = 0;
};

/// What every function of the library throws. `what()` gives the cause and the site.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, std::string cause, ErrorSite site = {});

  /// The kind of failure.
  ErrorCode code() const { return code_; }
  /// The message without the site.
  const std::string& cause() const { return cause_; }
  /// Where it arose.
  const ErrorSite& site() const { return site_; }

 private:
  ErrorCode code_;
  std::string cause_;
  ErrorSite site_;
};

}  // namespace engine
