// The streams of stateful random ops.
#include "kernels/common/random_streams.h"

#include "engine/device/random_state.h"

namespace engine::internal {
namespace {

// A node with seeds of its own draws none, so that equal runs save equal checkpoints.
struct SeededState : RandomState {
  SeededState() : RandomState(0, 0) {}
};

// An eager node runs only once, so those with the same seeds share a stream, whatever their op.
template <class State>
std::shared_ptr<RandomState> state_of(const KernelSetup& setup, int64_t seed, int64_t seed2) {
  if (setup.node().source().graph != nullptr) return setup.node_state<State>();
  const std::string key = text("{}:{},{}", RandomState::kKind, seed, seed2);
  return std::static_pointer_cast<RandomState>(setup.runtime().state(key, [] { return std::make_shared<State>(); }));
}

}  // namespace

std::function<PhiloxStream()> stateful_stream(const KernelSetup& setup, uint64_t blocks) {
  const int64_t seed = setup.attr<int64_t>("seed");
  const int64_t seed2 = setup.attr<int64_t>("seed2");
  const bool is_seeded = seed != 0 || seed2 != 0;
  const auto state = is_seeded ? state_of<SeededState>(setup, seed, seed2) : state_of<RandomState>(setup, seed, seed2);
  return [=] {
    const uint64_t position = state->reserve(blocks);
    if (!is_seeded) return PhiloxStream{state->seed(), position, state->seed2()};
    return PhiloxStream{static_cast<uint64_t>(seed), position, static_cast<uint64_t>(seed2)};
  };
}

}  // namespace engine::internal
