// Running a kernel that wants the channels last on tensors that have them first.
#pragma once

#include <initializer_list>

#include "engine/device/kernel.h"

namespace engine::ENGINE_ISA {

// Gives `kernel`, whose scratch `setup` has reserved, copies of `inputs` with the channels last. If `output_too`, it
// writes such a copy of its output. The op has at most three inputs.
internal::Kernel through_channels_last(internal::KernelSetup& setup, internal::Kernel kernel,
                                       std::initializer_list<int> inputs, bool output_too);

}  // namespace engine::ENGINE_ISA
