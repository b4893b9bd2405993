// The functions of a GraphDef, each imported when a node first refers to it.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "engine/io/tensorflow/attr_proto.h"

namespace engine::internal {

class Library {
 public:
  explicit Library(std::shared_ptr<const proto::GraphDef> file);

  // Null if the library has no such function.
  const proto::FunctionDef* find(std::string_view name) const;
  // Null too if it takes lists of tensors. Fails if it is recursive or wrongly wired.
  std::shared_ptr<const Function> instantiate(const proto::NameAttrList& call);

  // Gives `node` the type and attributes of `def`, a message that `owner` keeps.
  void describe(const proto::NodeDef& def, const std::shared_ptr<const void>& owner, Node& node);

  // All that were instantiated.
  std::vector<std::shared_ptr<const Function>> functions() const;

 private:
  std::shared_ptr<const Function> import_function(const std::shared_ptr<const proto::FunctionDef>& def);

  std::shared_ptr<const proto::GraphDef> file_;
  std::unordered_map<std::string_view, const proto::FunctionDef*> defs_;
  std::unordered_map<std::string, std::shared_ptr<const Function>> instances_;
  std::vector<std::string_view> open_;  // The chain of calls being imported.
};

}  // namespace engine::internal
