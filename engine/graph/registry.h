// The table of ops.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "engine/graph/op_def.h"

namespace engine::internal {

// Thread-safe. Definitions stay at their address for good.
class OpRegistry {
 public:
  OpRegistry();
  ~OpRegistry();

  // Fails on a malformed signature, a taken name, or a missing shape or gradient rule.
  const OpDef& add(OpDef def);
  const OpDef* find(std::string_view name) const;
  // Fails on an unknown op, listing the nearest ones.
  const OpDef& get(std::string_view name) const;
  // Sorted by name.
  std::vector<const OpDef*> all() const;

 private:
  struct Table;
  std::unique_ptr<Table> table_;
};

// The process's registry, with the built-in ops in it.
OpRegistry& op_registry();

}  // namespace engine::internal
