// The variables of eager mode, which take the place of a graph's collections. Each is listed while it is in use.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/variables.h"

namespace engine::internal {

// `name`, or the first of name_1, name_2... that no eager variable has, as its name or as a scope.
std::string free_eager_name(const std::string& name);

// Lists the variable that `make` builds under the free name that it is given.
Variable add_eager_variable(const std::string& name, const std::function<Variable(const std::string&)>& make);

// Those in the name scope `scope`, in the order in which they were made.
std::vector<Variable> eager_variables(std::string_view scope = {});

// Each of `values` goes to the next eager variable that is made under its name, in place of the initial value. They
// replace any that are still waiting.
void restore_when_made(std::map<std::string, Tensor> values);
std::map<std::string, Tensor> values_waiting_for_variables();

}  // namespace engine::internal
