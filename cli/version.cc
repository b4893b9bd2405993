// `engine --version`.
#include "engine/version.h"

#include "cli/commands.h"
#include "engine/core/names.h"
#include "engine/core/plugins.h"

namespace engine::cli {

std::string describe_build() {
  const std::vector<std::string> sets = list_instruction_sets();
  std::string text = "engine " ENGINE_VERSION "\ninstruction set: " + sets.back() + " (usable here:";
  for (const std::string& set : sets) text += " " + set;
  std::string plugins;
  for (const std::string name : {"cuda", "mpi"}) {
    if (const std::optional<std::string> file = internal::find_plugin(name)) {
      plugins += (plugins.empty() ? "" : ", ") + name + " (" + internal::printable(*file) + ")";
    }
  }
  return text + ")\nplugins: " + (plugins.empty() ? "none" : plugins);
}

}  // namespace engine::cli
