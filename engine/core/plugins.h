// Finding and loading the optional shared libraries, such as libengine_cuda.so for the name "cuda".
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace engine::internal {

// The plugin's file, if there is one. With ENGINE_PLUGIN_PATH set, only the folders that it lists are searched.
// Otherwise the search starts from the file that holds this code, so that an installed tree can be moved.
std::optional<std::string> find_plugin(std::string_view name);

// The address of `symbol` in the plugin, which stays loaded for good. Fails as `unavailable`, saying whether the
// plugin is missing, needs a library that is, or is of another version.
void* load_plugin(std::string_view name, const char* symbol);

}  // namespace engine::internal
