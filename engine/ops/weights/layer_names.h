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
  // Takes a full name in the current name scope and graph, or in eager mode. Call it once. `outer` called `caller`.
  std::string claim(const Caller& caller, const Caller& outer);

 private:
  int precedence(const Caller& caller) const;
  std::string reserve(const std::string& scope, const Caller& caller, GraphData* graph) const;

  const std::string wanted_;
  const bool is_given_;
  // Times on one clock. The first is also the layer's identity.
  int64_t constructed_, called_ = INT64_MAX, holder_ = 0;
  // The default graph at its construction, and the graph of its first call unless that was eager.
  std::weak_ptr<GraphData> made_in_, called_in_;
  std::string scope_;  // Of its first call.
};

// Full names of scopes, and what they become.
using Renaming = std::map<std::string, std::string, std::less<>>;

// `name`, with the longest of its scopes that `scopes` lists replaced.
std::string renamed(const std::string& name, const Renaming& scopes);

// The other names of a model's layers, by which a checkpoint may know them.
struct LayerAliases {
  Renaming by_first_call;  // As in release 0.1.
  Renaming unnumbered;     // "block_1/dense" for "block_1/dense_2".

  // The names if no number had been skipped for a layer that is not in this model.
  Renaming without_gaps() const;
};

// Those of `graph`, or of eager mode if that is null.
LayerAliases layer_aliases(GraphData* graph);

// For a layer that was read from a file.
void add_layer(GraphData& graph, const std::string& name, const std::string& by_first_call,
               const std::string& unnumbered);

}  // namespace engine::internal
