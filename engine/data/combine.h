// Joining any number of datasets end to end.
#pragma once

#include <vector>

#include "engine/dataset.h"

namespace engine::internal::pipeline {

// Each part is opened only when it is reached. There must be at least one.
data::Dataset concatenate(const std::vector<data::Dataset>& parts);

}  // namespace engine::internal::pipeline
