// A kernel from a function of one element, for strings, which the element-wise loops do not take.
#pragma once

#include <algorithm>

#include "engine/device/kernel.h"

namespace engine::internal {

template <class From, class Convert>
TensorKernel for_each_element(Convert convert) {
  return [convert](std::span<const Tensor> inputs, std::span<Tensor> outputs) {
    using To = std::invoke_result_t<Convert, From>;
    const Tensor input = inputs[0].cast(dtype_of<From>);
    outputs[0] = Tensor(dtype_of<To>, input.shape());
    std::ranges::transform(input.values<From>(), outputs[0].values<To>().begin(), convert);
  };
}

}  // namespace engine::internal
