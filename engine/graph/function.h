// Subgraphs that nodes own through their attributes: branches, loop bodies and called functions.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/graph/node.h"

namespace engine::internal {

// It does not change once an attribute refers to it.
struct Function {
  std::string name;
  std::shared_ptr<GraphData> body;
  std::vector<Output> arguments;  // Placeholders of the body.
  std::vector<Output> results;
  std::vector<Node*> control_results;  // They run on every call, though no result needs them.
  Effect effect = Effect::none;        // The strongest in the body; see strongest_effect().
};

Effect strongest_effect(const GraphData& body);

// The value of a function attribute.
struct FunctionRef {
  std::string name;
  Attrs attrs;
  std::shared_ptr<const Function> function;  // Null if the imported library lacks it.

  // Fails if the function is missing.
  const Function& get() const;
  bool operator==(const FunctionRef&) const = default;
};

// An imported attribute that the engine cannot represent, as a serialized AttrValue.
struct OpaqueAttr {
  std::string bytes;
  bool operator==(const OpaqueAttr&) const = default;
};

}  // namespace engine::internal
