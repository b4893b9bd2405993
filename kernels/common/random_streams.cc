// The streams of stateful random ops.
#include "kernels/common/random_streams.h"

#include "engine/device/random_state.h"
#include "engine/device/seeded_streams.h"

namespace engine::internal {
namespace {

// A node with seeds of its own draws none, so that equal runs save equal checkpoints.
struct SeededState : RandomState {
  SeededState() : RandomState(0, 0) {}
};

template <class State>
std::shared_ptr<State> shared_state(const KernelSetup& setup, std::string_view key) {
  return std::static_pointer_cast<State>(setup.runtime().state(key, [] { return std::make_shared<State>(); }));
}

}  // namespace

std::function<PhiloxStream()> stateful_stream(const KernelSetup& setup, uint64_t blocks) {
  const auto seed = static_cast<uint64_t>(setup.attr<int64_t>("seed"));
  const auto seed2 = static_cast<uint64_t>(setup.attr<int64_t>("seed2"));
  // An eager node runs only once, so those with the same seeds share a stream, whatever their op.
  const bool is_eager = setup.node().source().graph == nullptr;
  if (seed == 0 && seed2 == 0) {
    const auto state = is_eager ? shared_state<RandomState>(setup, text("{}:0,0", RandomState::kKind))
                                : setup.node_state<RandomState>();
    return [=] { return PhiloxStream{state->seed(), state->reserve(blocks), state->seed2()}; };
  }
  if (is_eager) {
    const auto streams = shared_state<SeededStreams>(setup, SeededStreams::kKind);
    return [=] { return PhiloxStream{seed, streams->reserve(seed, seed2, blocks), seed2}; };
  }
  return [=, state = setup.node_state<SeededState>()] { return PhiloxStream{seed, state->reserve(blocks), seed2}; };
}

}  // namespace engine::internal
