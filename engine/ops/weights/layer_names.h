// The names of layers, which follow the order of construction: C++ leaves the order of the calls in `a(x) * b(x)` open.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

namespace engine::internal {

class GraphData;

// A layer's place among the others. A layer learns its scope only when it is first called, so the first to be called
// in a scope sets names aside for all that were constructed before it and may yet follow it there.
class LayerName {
 public:
  // `is_given` tells a name that the user chose from that of a kind of layer.
  LayerName(std::string wanted, bool is_given);
  LayerName(const LayerName&) = delete;
  LayerName& operator=(const LayerName&) = delete;
  ~LayerName();

  // Says that `holder` keeps this layer, so layers elsewhere need leave no name for it. The first holder counts.
  void set_holder(const LayerName& holder);

  // The layer whose call is under way, if any.
  struct Caller {
    const LayerName* name = nullptr;
    // Whether layers that were constructed after it may be its members.
    bool has_members = false;
  };
  // Takes a full name in the current name scope and graph, or in eager mode. Call it once.
  std::string claim(const Caller& caller);

 private:
  int precedence(const Caller& caller) const;

  const std::string wanted_;
  const bool is_given_;
  // Times on one clock. The first is also the layer's identity.
  int64_t constructed_, called_ = INT64_MAX, holder_ = 0;
  // The default graph at its construction, and the graph of its first call unless that was eager.
  std::weak_ptr<GraphData> made_in_, called_in_;
};

// Full names of scopes, and what they become.
using Renaming = std::map<std::string, std::string, std::less<>>;

// `name`, with the longest of its scopes that `scopes` lists replaced.
std::string renamed(const std::string& name, const Renaming& scopes);

// For each layer of `graph`, or of eager mode if that is null, the name that the order of first calls would give it.
// The checkpoints of release 0.1 have those.
Renaming names_by_first_call(GraphData* graph);

}  // namespace engine::internal
