// Builds branches and loops out of Switch and Merge, as TensorFlow 1 wrote them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/operand.h"

namespace engine::test {

using Values = std::vector<Value>;
using Transform = std::function<Values(const Values&)>;

// Each function gets `inputs`, switched to its side. With the prefix "Ref", the inputs and results are references.
Values legacy_cond(const Value& pred, const Values& inputs, const Transform& if_true, const Transform& if_false,
                   const std::string& prefix = "");

// The functions get the variables followed by `constants`. `body` gives the next variables.
Values legacy_while(const Values& variables, const Values& constants,
                    const std::function<Value(const Values&)>& condition, const Transform& body);

}  // namespace engine::test
