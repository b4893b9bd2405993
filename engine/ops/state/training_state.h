// Telling the variables that only training needs from a model's weights.
#pragma once

#include <string_view>

namespace engine::internal {

// On the handles of an optimizer's variables and of the global step.
inline constexpr std::string_view kTrainingStateMark = "_training_state";

}  // namespace engine::internal
