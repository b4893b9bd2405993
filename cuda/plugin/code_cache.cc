// A file per kernel, named by a hash of its recipe. It holds the recipe, a hash of the code, and the code.
#include "cuda/plugin/code_cache.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace engine::internal::gpu {
namespace {

namespace fs = std::filesystem;

std::string hash_of(std::string_view bytes) { return std::to_string(std::hash<std::string_view>()(bytes)); }

// Empty if there is no place for a cache.
fs::path file_for(const std::string& recipe) {
  const std::pair<const char*, const char*> places[] = {
      {"ENGINE_KERNEL_CACHE", "."}, {"XDG_CACHE_HOME", "libengine/kernels"}, {"HOME", ".cache/libengine/kernels"}};
  for (const auto& [variable, below] : places) {
    const char* folder = secure_getenv(variable);
    if (folder != nullptr && *folder != '\0') return fs::path(folder) / below / hash_of(recipe);
  }
  return {};
}

}  // namespace

std::optional<std::string> find_cached_code(const std::string& recipe) {
  std::ifstream file(file_for(recipe), std::ios::binary);
  std::string stored, hash;
  if (!std::getline(file, stored, '\0') || stored != recipe || !std::getline(file, hash, '\0')) return std::nullopt;
  std::ostringstream rest;
  rest << file.rdbuf();
  if (hash_of(rest.view()) != hash) return std::nullopt;
  return std::move(rest).str();
}

void cache_code(const std::string& recipe, const std::string& code) {
  const fs::path path = file_for(recipe);
  if (path.empty()) return;
  std::error_code error;
  // Ranks come here together, and libstdc++'s create_directories can crash if another makes the folder meanwhile.
  fs::path folder;
  for (const fs::path& part : path.parent_path()) fs::create_directory(folder /= part, error);
  const fs::path draft = path.string() + ".draft" + std::to_string(getpid());
  std::ofstream file(draft, std::ios::binary);
  file << recipe << '\0' << hash_of(code) << '\0' << code;
  file.close();
  if (file) fs::rename(draft, path, error);
  fs::remove(draft, error);
}

}  // namespace engine::internal::gpu
