// Recognizing the files that people mistake for ours.
#pragma once

#include <string>
#include <string_view>

namespace engine::internal {

// Fails, saying what the file is and what to do, if it is empty or of a kind that has a signature.
void refuse_foreign_file(std::string_view bytes);

// Such as ".pb", in lower case; empty if the name has none.
std::string extension_of(std::string_view path);

// For a writer: fails if the name promises a well-known format other than `own`, which the message recommends.
void refuse_foreign_name(std::string_view path, std::string_view own);

}  // namespace engine::internal
