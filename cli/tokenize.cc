// `engine tokenize`: the ids of each line of standard input.
#include "cli/tokenize.h"

#include <cstdio>
#include <iostream>

#include "engine/core/fail.h"
#include "engine/core/files.h"
#include "engine/tokenizer.h"

namespace engine::cli {

void tokenize(const TokenizeOptions& options) {
  constexpr std::string_view kByteOrderMark = "\ufeff";
  const data::Tokenizer tokenizer(options.tokenizer);
  std::string line, printed;
  // Reading flushes the output, so a program at the other end of two pipes gets each answer before it asks again.
  for (int64_t number = 1; std::cout && std::getline(std::cin, line); ++number) {
    if (number == 1 && line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
    if (line.ends_with('\r')) line.pop_back();
    printed.clear();
    internal::about(internal::text("line {}", number), [&] {
      for (const int64_t id : tokenizer.encode(line)) printed.append(printed.empty() ? "" : " ") += std::to_string(id);
    });
    std::cout << printed << '\n';
  }
  if (std::ferror(stdin) != 0) internal::fail(ErrorCode::unavailable, "standard input cannot be read");
}

}  // namespace engine::cli
