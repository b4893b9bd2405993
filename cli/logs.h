// `engine logs`: TensorBoard's scalars and more, in a terminal.
#pragma once

#include <string>
#include <vector>

namespace engine::cli {

struct LogsOptions {
  std::string folder;
  // Regular expressions. A tag is shown if any of them matches a part of it, or if there are none.
  std::vector<std::string> tags;
  bool plot = false;
  bool follow = false;
  bool csv = false;
};

void logs(const LogsOptions& options);

}  // namespace engine::cli
