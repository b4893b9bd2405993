// The `engine tokenize` command.
#pragma once

#include <string>

namespace engine::cli {

struct TokenizeOptions {
  std::string tokenizer;
};

void tokenize(const TokenizeOptions& options);

}  // namespace engine::cli
