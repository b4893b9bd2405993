// Combining a graph's seed with an op's own, as TensorFlow does.
#include "engine/ops/random/seeds.h"

#include <atomic>
#include <map>

#include "engine/graph/build.h"
#include "engine/graph/builtins.h"
#include "engine/graph/graph_data.h"
#include "engine/graph/infer.h"
#include "engine/ops/enclosing_graph.h"
#include "engine/random.h"

namespace engine {
namespace internal {
namespace {

constexpr int64_t kDefaultGraphSeed = 87654321;
constexpr int64_t kSeedModulus = INT32_MAX;

struct GraphSeed {
  std::optional<int64_t> seed;
  int64_t serial = 0;
  int64_t next_op_seed = 0;
  std::map<uint64_t, int64_t> next_epochs;
};

int64_t reduced(int64_t seed) { return (seed % kSeedModulus + kSeedModulus) % kSeedModulus; }

}  // namespace

Attrs seed_attrs(std::optional<int64_t> op_seed) {
  const Graph graph = outermost_graph();
  GraphData& data = Access::data(graph);
  const auto guard = data.lock();
  GraphSeed& seeds = data.extension<GraphSeed>();
  if (!op_seed && !seeds.seed) return {{"seed", 0}, {"seed2", 0}};
  // Eager ops share one stream, which moves on. In a graph each op has its own.
  if (!op_seed) op_seed = build_context().eager ? 0 : seeds.next_op_seed++;
  const int64_t seed = reduced(seeds.seed.value_or(kDefaultGraphSeed));
  const int64_t seed2 = reduced(*op_seed);
  // Two zeros would mean no seed.
  return {{"seed", seed}, {"seed2", seed == 0 && seed2 == 0 ? kSeedModulus : seed2}};
}

SeedSetting seed_setting() {
  const Graph graph = outermost_graph();
  const auto guard = Access::data(graph).lock();
  const GraphSeed& seeds = Access::data(graph).extension<GraphSeed>();
  return {seeds.seed.value_or(0), seeds.serial};
}

int64_t next_epoch_of(uint64_t source) {
  const Graph graph = outermost_graph();
  const auto guard = Access::data(graph).lock();
  const auto& epochs = Access::data(graph).extension<GraphSeed>().next_epochs;
  return epochs.contains(source) ? epochs.at(source) : 0;
}

void set_next_epoch_of(uint64_t source, int64_t epoch) {
  const Graph graph = outermost_graph();
  const auto guard = Access::data(graph).lock();
  Access::data(graph).extension<GraphSeed>().next_epochs[source] = epoch;
}

}  // namespace internal

void set_random_seed(int64_t seed) {
  using namespace internal;
  const Graph graph = outermost_graph();
  const auto guard = Access::data(graph).lock();
  static std::atomic<int64_t> calls = 0;
  GraphSeed& seeds = Access::data(graph).extension<GraphSeed>();
  seeds.seed = seed;
  seeds.serial = ++calls;
  seeds.next_epochs.clear();
  if (build_context().eager) kBuiltins.restart_eager_streams();
}

}  // namespace engine
