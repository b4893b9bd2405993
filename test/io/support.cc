// Scratch files and short checks for the tests of files.
#include "test/io/support.h"

#include <cstdlib>
#include <filesystem>

namespace engine::test {

namespace fs = std::filesystem;

ScratchFolder::ScratchFolder() : root_(fs::temp_directory_path() / "engine-io-XXXXXX") {
  REQUIRE(mkdtemp(root_.data()) != nullptr);
}

ScratchFolder::~ScratchFolder() { fs::remove_all(root_); }

std::string ScratchFolder::write(std::string_view name, std::string_view bytes) const {
  internal::write_bytes(path(name), {bytes});
  return path(name);
}

std::string ScratchFolder::copy(const std::string& folder) const {
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_directory())
      write(entry.path().lexically_relative(folder).string(), internal::read_bytes(entry.path()));
  }
  return root_;
}

Tensor evaluate(const Graph& graph, const std::string& name, const std::vector<Feed>& feeds) {
  const Scope scope = graph.as_default();
  const Session session;
  session.run(global_variables_initializer());
  return session.run(graph.value(name), feeds);
}

std::string names_in(const Graph& graph, std::string_view collection) {
  std::string names;
  for (const Value& value : graph.get_collection(collection)) names += (names.empty() ? "" : " ") + value.name();
  return names;
}

}  // namespace engine::test
