// A fixture for tests in eager mode.
#pragma once

#include "engine/eager.h"
#include "test/support/engine_test.h"

namespace engine::test {

// The scope ends eager mode, and its graph keeps the test's random seed from other tests.
struct Eagerly {
  Eagerly() { enable_eager_execution(); }
  Scope scope = Graph().as_default();
};

}  // namespace engine::test
