// Looking at what the compiler makes of a graph.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "engine/compiler/plan_text.h"
#include "engine/compiler/substitute.h"
#include "engine/device/cpu.h"
#include "engine/engine.h"
#include "engine/graph/build.h"
#include "engine/graph/graph_data.h"
#include "engine/runtime/compilation.h"
#include "test/support/engine_test.h"

namespace engine::test {

using Feeds = std::vector<std::pair<Value, Tensor>>;

inline internal::Source source_of(const std::vector<Value>& fetches, const Feeds& feeds) {
  internal::Subgraph part = {.fetches = internal::to_outputs(fetches)};
  for (const auto& [value, tensor] : feeds) part.feeds.push_back(internal::Access::output(value));
  return {internal::Access::data(fetches[0].graph()).shared_from_this(), std::move(part)};
}

// Compiles fetches as a session does.
struct Compiler {
  Compiler(const std::vector<Value>& fetches, const Feeds& feeds) : source(source_of(fetches, feeds)) {}

  static std::vector<Tensor> tensors_of(const Feeds& feeds) {
    std::vector<Tensor> tensors;
    for (const auto& [value, tensor] : feeds) tensors.push_back(tensor);
    return tensors;
  }
  static std::vector<internal::TensorInfo> infos_of(const Feeds& feeds) {
    std::vector<internal::TensorInfo> infos;
    for (const auto& [value, tensor] : feeds) infos.push_back({.dtype = tensor.dtype(), .shape = tensor.shape()});
    return infos;
  }
  std::shared_ptr<const internal::Plan> plan(const Feeds& feeds) {
    return compilation.plan(tensors_of(feeds), infos_of(feeds), false);
  }

  internal::Environment environment{internal::cpu_kernels(), 1};
  internal::Source source;
  internal::Compilation compilation{source, environment, false};
};

inline int64_t steps_of(const internal::Plan& plan, std::string_view op) {
  return std::ranges::count(plan.steps, op, [](const internal::Step& step) -> auto& { return step.node->type; });
}

inline Results run_with(const Session& session, const std::vector<Value>& fetches, const Feeds& feeds) {
  RunSpec spec = {.fetches = fetches};
  for (const auto& [value, tensor] : feeds) spec.feeds.push_back({value, tensor});
  return session.run(spec);
}

// Checks that the passes change no result, and that the plan has so many steps of each op.
inline void check_plan(const std::vector<Value>& fetches, const Feeds& feeds,
                       const std::vector<std::pair<std::string, int64_t>>& steps) {
  Compiler compiler(fetches, feeds);
  const auto plan = compiler.plan(feeds);
  INFO(to_text(*plan));
  for (const auto& [op, count] : steps) {
    INFO(op);
    CHECK(steps_of(*plan, op) == count);
  }
  const Results plain = run_with(Session({.disabled_passes = {"all"}}), fetches, feeds);
  const Results optimized = run_with(Session(), fetches, feeds);
  for (size_t i = 0; i < fetches.size(); ++i) CHECK(difference(optimized[i], plain[i], 2e-4) == "");
}

inline Tensor noise(const Shape& shape, uint32_t seed = 1) { return random_tensor(float32, shape, seed); }

}  // namespace engine::test
