// Keeps packed weights for as long as a plan uses them and their variable is not written.
#include "kernels/cpu/product/packed_weights.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "engine/core/constant_files.h"
#include "engine/device/fused_product.h"
#include "engine/device/variable_state.h"

namespace engine::internal {

struct PackedWeights::Kept {
  // The constant or the handle, held so that no other gets its address.
  Tensor source;
  const VariableState* variable = nullptr;
  std::mutex mutex;
  Tensor packed;
  std::optional<uint64_t> version;
};

// Plans for other batch sizes find the same copy here.
struct PackedWeights::Index : Object {
  std::mutex mutex;
  std::map<std::pair<const void*, std::string>, std::weak_ptr<Kept>> entries;
  size_t size_after_sweep = 0;
};

bool PackedWeights::are_prepacked(const KernelSetup& setup) {
  return setup.node().find_attr(kPrepackedWeights) != nullptr;
}

PackedWeights::PackedWeights(const KernelSetup& setup, std::string_view layout, int64_t bytes) : bytes_(bytes) {
  if (!are_prepacked(setup)) return;
  const auto& source = setup.attr<Tensor>(kPrepackedWeights);
  const auto* variable = dynamic_cast<const VariableState*>(object_in(source));
  const auto index = std::static_pointer_cast<Index>(
      setup.runtime().state("packed weights", [] { return std::make_shared<Index>(); }));
  const std::lock_guard guard(index->mutex);
  if (index->entries.size() > 2 * index->size_after_sweep) {
    std::erase_if(index->entries, [](const auto& entry) { return entry.second.expired(); });
    index->size_after_sweep = index->entries.size();
  }
  std::weak_ptr<Kept>& entry = index->entries[{variable != nullptr ? variable : source.data(), std::string(layout)}];
  kept_ = entry.lock();
  if (kept_) return;
  entry = kept_ = std::make_shared<Kept>();
  kept_->source = source;
  kept_->variable = variable;
}

Tensor PackedWeights::get_kept(const void* weights, const void* pack, void (*call)(const void* pack, void* to)) const {
  // A snapshot that its variable has left behind has no version, and is packed each time.
  const std::optional<uint64_t> version = kept_->variable != nullptr ? kept_->variable->version_of(weights) : 0;
  const std::lock_guard guard(kept_->mutex);
  if (!version || version != kept_->version) {
    kept_->version.reset();
    if (!kept_->packed.has_value() || !kept_->packed.is_unique())
      kept_->packed = Tensor::uninitialized(uint8, {bytes_});
    call(pack, kept_->packed.data());
    if (kept_->variable == nullptr) release_constant_pages(kept_->source.data(), kept_->source.byte_size());
    kept_->version = version;
  }
  return kept_->packed;
}

}  // namespace engine::internal
