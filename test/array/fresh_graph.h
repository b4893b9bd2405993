// A fixture that gives each test a default graph of its own.
#pragma once

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "engine/engine.h"
#include "test/support/tensors.h"

namespace engine::test {

using Catch::Matchers::ContainsSubstring;

struct FreshGraph {
  Graph graph;
  Scope in_graph = graph.as_default();
};

// In a new session, after initializing the variables.
inline Tensor computed(const Value& value, const std::vector<Feed>& feeds = {}) {
  const Session session;
  session.run(global_variables_initializer());
  return session.run(value, feeds);
}

}  // namespace engine::test
