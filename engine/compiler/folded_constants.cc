// The index of folded constants.
#include "engine/compiler/folded_constants.h"

#include <algorithm>
#include <mutex>
#include <string_view>
#include <unordered_map>

#include "engine/compiler/substitute.h"

namespace engine::internal {
namespace {

// Axes, shapes and scales are made anew for each plan, so they are compared by value. Whatever is larger comes from the
// graph or from an entry, and has one address.
bool is_small(const TensorInfo& info) {
  constexpr int64_t kMostElements = 64;
  return info.shape.is_fully_defined() && info.shape.num_elements() <= kMostElements;
}

size_t hash_of(const Node& node) {
  size_t hash = std::hash<const void*>()(node.def);
  for (const Output& input : node.inputs) {
    const Tensor& value = input.info().value;
    hash *= 1'000'003;
    if (!is_small(input.info())) {
      hash += std::hash<const void*>()(value.data());
    } else if (kPlain.contains(value.dtype())) {
      hash += std::hash<std::string_view>()({static_cast<const char*>(value.data()), value.byte_size()});
    }
  }
  return hash;
}

bool is_same_input(const Tensor& known, Output input) {
  const Tensor& value = input.info().value;
  if (is_small(input.info())) return identical(known, value);
  return known.data() == value.data() && known.dtype() == value.dtype() && known.shape() == value.shape();
}

}  // namespace

struct FoldedConstants::Entry {
  bool stands_for(const Node& node) const {
    return def == node.def && narrow_type == narrow_type_of(node) && attrs == node.attrs &&
           std::ranges::equal(inputs, node.inputs, is_same_input);
  }

  const OpDef* def;
  Attrs attrs;
  DType narrow_type;
  std::vector<Tensor> inputs;  // Held, so that no other buffer gets their addresses.
  std::vector<TensorInfo> outputs;
};

struct FoldedConstants::Index : Object {
  std::recursive_mutex mutex;  // An application's kernel may compile another run.
  std::unordered_multimap<size_t, std::weak_ptr<const Entry>> entries;
  size_t size_after_sweep = 0;
};

void FoldedConstants::share_with(Runtime& runtime) {
  index_ = std::static_pointer_cast<Index>(runtime.state("folded constants", [] { return std::make_shared<Index>(); }));
}

void FoldedConstants::fold(Node& node, const std::function<void()>& compute) {
  const bool is_cheap = std::ranges::all_of(node.inputs, is_small, &Output::info) &&  //
                        std::ranges::all_of(node.outputs, is_small);
  if (!index_ || is_cheap || node.def->is_view) return compute();

  const size_t hash = hash_of(node);
  const std::lock_guard guard(index_->mutex);
  for (auto [next, end] = index_->entries.equal_range(hash); next != end; ++next) {
    std::shared_ptr<const Entry> entry = next->second.lock();
    if (!entry || !entry->stands_for(node)) continue;
    node.outputs = entry->outputs;
    used_.push_back(std::move(entry));
    return;
  }
  compute();
  if (!node.outputs[0].value.has_value()) return;

  Entry entry = {.def = node.def, .attrs = node.attrs, .narrow_type = narrow_type_of(node), .outputs = node.outputs};
  for (const Output& input : node.inputs) entry.inputs.push_back(input.info().value);
  for (const TensorInfo& output : node.outputs) computed_bytes_ += output.value.byte_size();
  if (index_->entries.size() > 2 * index_->size_after_sweep) {
    std::erase_if(index_->entries, [](const auto& old) { return old.second.expired(); });
    index_->size_after_sweep = index_->entries.size();
  }
  index_->entries.emplace(hash, used_.emplace_back(std::make_shared<const Entry>(std::move(entry))));
}

}  // namespace engine::internal
