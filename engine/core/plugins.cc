// Where plugins live: beside libengine.so once installed, and in a folder of their own name in bazel-bin.
#include "engine/core/plugins.h"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <vector>

#include "engine/core/fail.h"

namespace engine::internal {
namespace {

namespace fs = std::filesystem;

// That of libengine.so, or of a program that has the library linked in.
fs::path find_own_folder() {
  Dl_info unused;
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&find_own_folder), &unused, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  const bool is_program = object == nullptr || object->l_name[0] == '\0';
  std::error_code deleted;
  return fs::canonical(is_program ? "/proc/self/exe" : object->l_name, deleted).parent_path();
}

std::vector<fs::path> folders_for(std::string_view name) {
  std::vector<fs::path> folders;
  if (const char* listed = secure_getenv("ENGINE_PLUGIN_PATH"); listed != nullptr && *listed != '\0') {
    std::istringstream entries(listed);
    for (std::string entry; std::getline(entries, entry, ':');) {
      if (!entry.empty()) folders.emplace_back(entry);
    }
  } else if (static const fs::path own = find_own_folder(); !own.empty()) {
    folders = {own};
    if (own.filename() != "lib") folders.push_back(own.parent_path() / (own.filename() == "bin" ? "lib" : name));
  }
  return folders;
}

std::string file_name(std::string_view name) { return text("libengine_{}.so", name); }

}  // namespace

std::optional<std::string> find_plugin(std::string_view name) {
  for (const fs::path& folder : folders_for(name)) {
    std::error_code unreadable;
    if (const fs::path file = folder / file_name(name); fs::exists(file, unreadable)) return file.string();
  }
  return std::nullopt;
}

void* load_plugin(std::string_view name, const char* symbol) {
  const std::optional<std::string> file = find_plugin(name);
  if (!file) {
    std::string folders;
    for (const fs::path& folder : folders_for(name)) folders += (folders.empty() ? "" : " or ") + folder.string();
    fail(ErrorCode::unavailable, "the plugin {} is missing: it is not in {}; ENGINE_PLUGIN_PATH can name its folder",
         file_name(name), folders.empty() ? "any known folder" : folders);
  }
  void* const library = dlopen(file->c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail(ErrorCode::unavailable, "the plugin {} cannot be loaded: {}", *file, dlerror());
  void* const address = dlsym(library, symbol);
  if (address == nullptr) {
    fail(ErrorCode::unavailable, "the plugin {} is for another version of libengine: it lacks {}", *file, symbol);
  }
  return address;
}

}  // namespace engine::internal
