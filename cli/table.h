// Aligned columns of text on standard output.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace engine::cli {

using Rows = std::vector<std::vector<std::string>>;

// Control characters are escaped, since cells hold names from users' files.
void print_table(const Rows& rows, std::string_view indent = {});

}  // namespace engine::cli
