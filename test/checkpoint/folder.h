// A folder for one test's checkpoints.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

namespace engine::test {

struct Folder {
  Folder() {
    if (mkdtemp(path.data()) == nullptr) throw std::runtime_error("cannot make " + path);
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { std::filesystem::remove_all(path); }

  std::vector<std::string> names() const {
    std::vector<std::string> found;
    for (const auto& entry : std::filesystem::directory_iterator(path)) found.push_back(entry.path().filename());
    std::sort(found.begin(), found.end());
    return found;
  }

  // Gives the file's path.
  std::string write(const std::string& name, const std::string& bytes) const {
    std::ofstream(path + '/' + name, std::ios::binary) << bytes;
    return path + '/' + name;
  }

  std::string path = std::filesystem::temp_directory_path() / "checkpoints-XXXXXX";
};

}  // namespace engine::test
