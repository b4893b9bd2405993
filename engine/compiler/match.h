// Patterns of nodes, written as the expressions that they match.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "engine/graph/node.h"

namespace engine::internal {

struct Pattern {
  std::string_view op;         // If empty, `parts` are alternatives; if there are none either, anything matches.
  std::vector<Pattern> parts;  // The first inputs. Those of a commutative op match in either order.
  bool (*test)(Output) = nullptr;
  int name = -1;  // Patterns of one name match one value, which the Match holds.

  Pattern named(int id) const { return {op, parts, test, id}; }
};

inline Pattern any(int name, bool (*test)(Output) = nullptr) { return {.test = test, .name = name}; }
inline Pattern one_of(std::vector<Pattern> alternatives) { return {.parts = std::move(alternatives)}; }

struct Match {
  // Without a node if the pattern that matched has no such name.
  Output operator[](int name) const { return values.at(name); }

  std::array<Output, 12> values;
  std::vector<Node*> nodes;  // Those that matched an op, some of them twice.
};

std::optional<Match> match(const Pattern& pattern, Output value);

}  // namespace engine::internal
