// From our nodes to ONNX's. As the compiler does, it copies node after node, so that shapes and constants pass through
// calls and lowerings; but sizes that the inputs leave open stay open.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "engine/compiler/source.h"
#include "engine/io/onnx/export/containers.h"

namespace engine::internal::onnx_export {

using Outputs = std::vector<Output>;
// Gives the value of a variable, from its node in the user's graph.
using VariableValues = std::function<Tensor(const Node&)>;

class Translator {
 public:
  explicit Translator(VariableValues values);

  // Every Output that these take and give is one of the copies.
  Outputs translate(const Source& source, const Outputs& feeds);
  Outputs call(const Function& function, const Outputs& arguments);

  // A copy that stands for `bundle`.
  Output bind(TensorInfo info, Bundle bundle);
  Bundle bundle_of(Output value) const;

 private:
  using Copies = std::unordered_map<Output, Output>;

  void translate_node(const Node& node, Copies& copies);
  Outputs emit(const Node& original, const Outputs& inputs);
  Outputs write(Node& node);
  Outputs settle(Node& node, Bundles results);
  Outputs lower(const Node& node);
  Outputs refuse_node(const Node& node, const Outputs& inputs, const std::string& reason);

  VariableValues values_;
  std::shared_ptr<GraphData> copies_;
  std::unordered_map<Output, Bundle> bundles_;
  // What follows from a refused node. It may lack a type or a rank, which is no fault of the ops that take it.
  std::unordered_set<Output> doubtful_;
  std::string scope_;  // The names of the calls, branches and loops that are open.
};

// For a branch whose selector is not known, and for a loop.
Bundles write_branches(Translator& translator, const Node& node);
Bundles write_loop(Translator& translator, const Node& node);

}  // namespace engine::internal::onnx_export
