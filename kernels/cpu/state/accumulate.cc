// Adding to and subtracting from a variable, in place.
#include "engine/device/kernel.h"
#include "engine/device/variable_state.h"

namespace engine::internal {

namespace {

using Loop = void (*)(void* total, const void* delta, int64_t begin, int64_t end);

template <class T, bool Subtract>
void accumulate(void* total, const void* delta, int64_t begin, int64_t end) {
  auto* to = static_cast<T*>(total);
  const auto* from = static_cast<const T*>(delta);
#pragma omp simd
  for (int64_t i = begin; i < end; ++i) to[i] = Subtract ? to[i] - from[i] : to[i] + from[i];
}

TensorKernel prepare_accumulate(KernelSetup& setup) {
  const bool subtract = setup.node().type == "AssignSubVariableOp";
  const Loop loop = dispatch<float, double, int32_t, int64_t>(
      setup.input_type(1), [&]<class T>(T) -> Loop { return subtract ? accumulate<T, true> : accumulate<T, false>; });
  VariableState* known = setup.constant(0) != nullptr ? &object_as<VariableState>(*setup.constant(0)) : nullptr;
  return [loop, known, &pool = setup.runtime().pool()](std::span<const Tensor> inputs, std::span<Tensor> /*outputs*/) {
    VariableState& variable = known != nullptr ? *known : object_as<VariableState>(inputs[0]);
    const Tensor& delta = inputs[1];
    variable.update([&](Tensor& total) {
      require(total.dtype() == delta.dtype() && total.shape() == delta.shape(),
              "the variable '{}' is {} {}, but the change is {} {}", variable.name(), total.dtype(), total.shape(),
              delta.dtype(), delta.shape());
      pool.parallel_for(total.size(), 0.2,
                        [&](int64_t begin, int64_t end, int) { loop(total.data(), delta.data(), begin, end); });
    });
  };
}

}  // namespace

void register_accumulate_kernels(KernelTable& table) {
  for (const char* op : {"AssignAddVariableOp", "AssignSubVariableOp"}) {
    table.add({.op = op, .types = kWideFloats | kIndices, .prepare_tensors = prepare_accumulate, .any_shape = true});
  }
}

}  // namespace engine::internal
