// Keeps the state of nodes in function bodies apart from that of their namesakes.
#pragma once

#include <string>

namespace engine::internal {

// An extension of a function's body. The compiler sets it to the function's name unless it is set already, so a body
// that is a rewritten copy of another can take over that one's prefix, and with it its random streams.
struct StatePrefix {
  std::string text;
};

}  // namespace engine::internal
