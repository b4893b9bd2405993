// Turning passes off by name.
#include "engine/compiler/passes.h"

#include <string_view>
#include <utility>

#include "engine/core/fail.h"

namespace engine::internal {

Passes Passes::without(std::span<const std::string> names) {
  constexpr std::pair<std::string_view, bool Passes::*> kSwitches[] = {
      {"fold", &Passes::fold},         {"merge", &Passes::merge},       {"simplify", &Passes::simplify},
      {"optimize", &Passes::optimize}, {"coarse", &Passes::coarse},     {"layout", &Passes::layout},
      {"regions", &Passes::regions},   {"products", &Passes::products}, {"fuse", &Passes::fuse},
      {"in_place", &Passes::in_place}};
  Passes passes;
  for (const std::string& name : names) {
    bool found = false;
    std::string known;
    for (const auto& [pass, enabled] : kSwitches) {
      known += text("{}, ", pass);
      if (name != pass && name != "all") continue;
      passes.*enabled = false;
      found = true;
    }
    require(found, "there is no pass '{}'; the names are {}and all", name, known);
  }
  return passes;
}

}  // namespace engine::internal
