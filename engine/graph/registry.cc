// The table of ops.
#include "engine/graph/registry.h"

#include <algorithm>
#include <mutex>
#include <shared_mutex>
#include <unordered_map>

#include "engine/core/names.h"
#include "engine/graph/builtins.h"
#include "engine/graph/signature.h"

namespace engine::internal {

struct OpRegistry::Table {
  mutable std::shared_mutex mutex;
  std::unordered_map<std::string_view, std::unique_ptr<OpDef>> defs;
};

OpRegistry::OpRegistry() : table_(std::make_unique<Table>()) {}
OpRegistry::~OpRegistry() = default;

const OpDef& OpRegistry::add(OpDef def) {
  parse_signature(def);
  require(static_cast<bool>(def.shape), "the op {} needs a shape rule", def.name);
  require(static_cast<bool>(def.gradient), "the op {} needs a gradient, or a declaration that it has none", def.name);
  auto stored = std::make_unique<OpDef>(std::move(def));
  const std::string_view name = stored->name;
  const std::unique_lock guard(table_->mutex);
  if (table_->defs.contains(name)) fail(ErrorCode::already_exists, "an op named {} is already registered", name);
  return *table_->defs.emplace(name, std::move(stored)).first->second;
}

const OpDef* OpRegistry::find(std::string_view name) const {
  const std::shared_lock guard(table_->mutex);
  const auto found = table_->defs.find(name);
  return found == table_->defs.end() ? nullptr : found->second.get();
}

const OpDef& OpRegistry::get(std::string_view name) const {
  if (const OpDef* def = find(name)) return *def;
  std::vector<std::string_view> names;
  for (const OpDef* def : all()) names.push_back(def->name);
  fail(ErrorCode::unimplemented, "the engine has no op '{}'{}", name, suggest_names(name, names));
}

std::vector<const OpDef*> OpRegistry::all() const {
  const std::shared_lock guard(table_->mutex);
  std::vector<const OpDef*> defs;
  for (const auto& [name, def] : table_->defs) defs.push_back(def.get());
  std::sort(defs.begin(), defs.end(), [](const OpDef* a, const OpDef* b) { return a->name < b->name; });
  return defs;
}

OpRegistry& op_registry() {
  // Never destroyed: nodes point into it, and other static objects may outlive this one.
  static OpRegistry* const registry = [] {
    auto* created = new OpRegistry;
    kBuiltins.register_ops(*created);
    return created;
  }();
  return *registry;
}

}  // namespace engine::internal
