// The `engine train` command.
#pragma once

#include "engine/fine_tuning.h"

namespace engine::cli {

void fine_tune(const train::FineTuningOptions& options);

}  // namespace engine::cli
