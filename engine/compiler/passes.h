// The switches of the compiler's optimizations.
#pragma once

#include <span>
#include <string>

namespace engine::internal {

struct Passes {
  bool fold = true;      // Compute constants once. Shape arithmetic is folded in any case.
  bool merge = true;     // Compute equal nodes once.
  bool simplify = true;  // See simplify.h.
  bool optimize = true;  // See optimize.h. The next two are parts of it.
  bool coarse = true;    // See first_stage.h.
  bool layout = true;    // Likewise.
  bool regions = true;   // See regions.h.
  bool products = true;  // See products.h.
  bool fuse = true;      // See fuse.h.
  bool in_place = true;  // Write results over dead inputs, and read variables where they lie.

  // Takes the names above, or "all". Fails on any other.
  static Passes without(std::span<const std::string> names);
};

}  // namespace engine::internal
