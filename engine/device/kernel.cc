// The kernel table.
#include "engine/device/kernel.h"

#include <mutex>
#include <shared_mutex>
#include <string>
#include <unordered_map>

#include "engine/device/state_prefix.h"
#include "engine/graph/graph_data.h"

namespace engine::internal {

std::string KernelSetup::state_key(std::string_view kind) const {
  const Node& source = node().source();
  // A name is unique only in its own graph, which for a function's body has a prefix that sets it apart.
  if (source.graph != nullptr) return text("{}:{}{}", kind, source.graph->extension<StatePrefix>().text, source.name);
  // In eager mode each call makes a new node, so calls that look alike count as one.
  std::string key = text("{}:{}", kind, source.type);
  for (const auto& [name, value] : source.attrs) key += text(" {}={}", name, to_string(value));
  return key;
}

struct KernelIndex::Table {
  mutable std::shared_mutex mutex;
  std::unordered_map<std::string_view, std::shared_ptr<const void>> defs;
};

KernelIndex::KernelIndex() : table_(std::make_unique<Table>()) {}
KernelIndex::~KernelIndex() = default;

void KernelIndex::add(std::string_view op, std::shared_ptr<const void> def) {
  const std::unique_lock guard(table_->mutex);
  if (!table_->defs.try_emplace(op, std::move(def)).second) {
    fail(ErrorCode::already_exists, "the op {} already has a kernel", op);
  }
}

const void* KernelIndex::find(std::string_view op) const {
  const std::shared_lock guard(table_->mutex);
  const auto found = table_->defs.find(op);
  return found == table_->defs.end() ? nullptr : found->second.get();
}

}  // namespace engine::internal
