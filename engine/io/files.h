// Whole files, with errors that name the path.
#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>

namespace engine::internal {

std::string read_bytes(const std::string& path);

// Writes `pieces` one after another, making the folder if need be. An existing file is replaced only on success.
void write_bytes(const std::string& path, std::initializer_list<std::string_view> pieces);

// Runs `work`, and puts `subject` and a colon before the message of any Error that it throws.
void about(std::string_view subject, const std::function<void()>& work);

}  // namespace engine::internal
