// The first stage: what can be done to a program once, for all the shapes that its feeds may have.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/compiler/sizes.h"
#include "engine/compiler/specialize.h"

namespace engine::internal {

// Calls are inlined, constants folded, common subexpressions and shape arithmetic merged, coarse ops recognized and
// layouts cancelled. It never changes, so threads may share it.
class Optimized {
 public:
  // `feeds` is as for `specialize`, with any dimensions unknown.
  Optimized(const Source& source, std::vector<TensorInfo> feeds, const KernelTable& kernels, Runtime& runtime,
            const Passes& passes);

  // Whether it can do more than make later shapes cheaper.
  static bool has_rules_for(const Source& source, const Passes& passes);

  const std::vector<TensorInfo>& feeds() const { return feeds_; }
  // Whether feeds that fit `feeds()` also meet what was assumed of their sizes.
  bool serves(std::span<const Tensor> feeds) const;

  // The second stage. Gives nothing if a node fails or an assumption does not hold. The source may still run then, and
  // if not it is the one to tell why.
  std::optional<Specialized> specialize(std::span<const TensorInfo> feeds) const;
  // The same for feeds with open dimensions. The program has one more fetch, and its results count only if that one
  // is confirmed.
  std::optional<Specialized> specialize_unconfirmed(std::span<const TensorInfo> feeds) const;
  bool confirms(const Tensor& last_fetch) const;

 private:
  const KernelTable& kernels_;
  Runtime& runtime_;
  const Passes passes_;
  const std::vector<TensorInfo> feeds_;
  std::optional<Source> program_;                  // Empty if a node failed.
  std::vector<std::pair<size_t, int>> feed_axes_;  // By symbol.
  // The sizes of the second kind are the program's last fetch.
  std::vector<Assumption> of_feeds_, of_nodes_;
};

}  // namespace engine::internal
