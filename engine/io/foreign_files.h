// Recognizing the files that people mistake for ours.
#pragma once

#include <string_view>

namespace engine::internal {

// Fails, saying what the file is and what to do, if it is empty or of a kind that has a signature.
void refuse_foreign_file(std::string_view bytes);

}  // namespace engine::internal
