// Naming the nodes of a builder that makes several.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/graph.h"

namespace engine::internal {

// The scope of such a builder. Its nodes go inside its name, and its result takes the name itself, so that "name:0"
// fetches it.
class Composite {
 public:
  Composite(const Value& input, std::string_view name, std::string_view default_name);

  // For a builder that makes its last node itself.
  const std::string& result_name() const { return result_name_; }

  // `value` under that name, and in `dtype` if one is given. The node that computes it is not renamed, since
  // checkpoints know a random op by its name.
  Value result(const Value& value, DType dtype = DType::invalid) const;

  // Those of `values` that are not empty, as "name:0", "name:1" and so on, if the caller chose a name.
  std::vector<Value> results(std::vector<Value> values) const;

 private:
  Scope scope_;
  std::string result_name_;
  bool has_own_name_;
};

}  // namespace engine::internal
