// What a test of the public API includes.
#pragma once

#include <catch2/catch_test_macros.hpp>
#include <string>

#include "engine/inputs.h"
#include "engine/session.h"
#include "test/support/tensors.h"

// Checks that `expression` throws an Error whose message holds `part`.
#define CHECK_FAILS(expression, part)                                                \
  do {                                                                               \
    const std::string message = engine::test::error_of([&] { (void)(expression); }); \
    INFO("expected '" << (part) << "' in: " << message);                             \
    CHECK(message.find(part) != std::string::npos);                                  \
  } while (false)

namespace engine::test {

// A fixture: each test builds in a default graph of its own, and has a session on it.
struct InGraph {
  Graph graph;
  Scope scope = graph.as_default();
  Session session;
};

}  // namespace engine::test
