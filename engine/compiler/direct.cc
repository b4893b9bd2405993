// One-off kernel calls.
#include "engine/compiler/direct.h"

#include <algorithm>
#include <numeric>

#include "engine/compiler/substitute.h"
#include "engine/device/denormals.h"

namespace engine::internal {
namespace {

std::vector<Tensor> run_tensor_kernel(const Node& node, const TensorKernel& kernel) {
  std::vector<Tensor> inputs, outputs(node.outputs.size());
  inputs.reserve(node.inputs.size());
  for (const Output& input : node.inputs) inputs.push_back(input.info().value);
  kernel(inputs, outputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    check_output(outputs[i], node.outputs[i]);
    outputs[i] = outputs[i].owned();
  }
  return outputs;
}

}  // namespace

DirectKernel::DirectKernel(const Node& node, const KernelDef& kernel, Runtime& runtime) : pool_(runtime.pool()) {
  const FlushDenormals mode;
  KernelSetup setup(node, runtime);
  if (kernel.prepare_tensors) {
    tensor_kernel_ = kernel.prepare_tensors(setup);
  } else if (!computes_nothing(node)) {
    kernel_ = kernel.prepare(setup);
    scratch_bytes_ = setup.scratch_bytes();
    slots_.resize(node.inputs.size() + 1 + node.outputs.size());
    std::iota(slots_.begin(), slots_.end(), 0);
  }
}

std::vector<Tensor> DirectKernel::run(const Node& node) const {
  const FlushDenormals mode;
  if (tensor_kernel_) return run_tensor_kernel(node, tensor_kernel_);
  std::vector<Tensor> outputs;
  for (const TensorInfo& output : node.outputs) outputs.push_back(Tensor::uninitialized(output.dtype, output.shape));
  if (!kernel_) return outputs;
  Tensor scratch;
  if (scratch_bytes_ > 0) {
    scratch = Tensor::uninitialized(uint8, {static_cast<int64_t>(std::max<size_t>(scratch_bytes_, 64))});
  }
  std::vector<void*> buffers;
  buffers.reserve(slots_.size());
  for (const Output& input : node.inputs) buffers.push_back(const_cast<void*>(input.info().value.data()));
  buffers.push_back(scratch.data());
  for (Tensor& output : outputs) buffers.push_back(output.data());
  kernel_(KernelCall(buffers.data(), slots_.data(), slots_.data() + node.inputs.size() + 1, pool_));
  return outputs;
}

std::vector<Tensor> run_directly(const Node& node, const KernelDef& kernel, Runtime& runtime) {
  return DirectKernel(node, kernel, runtime).run(node);
}

std::vector<Tensor> move_strings(const Node& node, std::span<const Tensor> inputs, const KernelDef& kernel,
                                 Runtime& runtime) {
  const std::string empty;
  std::vector<const std::string*> strings = {&empty};  // A kernel pads with zeros.
  Node stand_ins, numbered = node;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Tensor input = inputs[i];
    if (input.dtype() == DType::string) {
      input = Tensor::uninitialized(int64, input.shape());
      std::iota(input.values<int64_t>().begin(), input.values<int64_t>().end(), strings.size());
      for (const std::string& element : inputs[i].values<std::string>()) strings.push_back(&element);
    }
    stand_ins.outputs.push_back(describe(std::move(input)));
    numbered.inputs[i] = {&stand_ins, static_cast<int>(i)};
  }
  set_attr(numbered.attrs, node.def->type_variables[0].name, int64);
  for (TensorInfo& output : numbered.outputs) {
    if (output.dtype == DType::string) output.dtype = int64;
  }

  std::vector<Tensor> outputs = run_directly(numbered, kernel, runtime);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (node.outputs[i].dtype != DType::string) continue;
    Tensor moved(DType::string, outputs[i].shape());
    std::string* next = moved.values<std::string>().data();
    for (const int64_t number : outputs[i].values<int64_t>()) *next++ = *strings.at(number);
    outputs[i] = std::move(moved);
  }
  return outputs;
}

bool computes_nothing(const Node& node) {
  return node.effect == Effect::none && std::all_of(node.outputs.begin(), node.outputs.end(), [](const auto& output) {
           return output.shape.num_elements() == 0;
         });
}

void check_output(const Tensor& output, const TensorInfo& promised) {
  if (output.dtype() == promised.dtype &&
      (output.shape() == promised.shape || output.shape().is_compatible_with(promised.shape))) {
    return;
  }
  fail("a result is {} {}, but was declared as {} {}", output.dtype(), output.shape(), promised.dtype, promised.shape);
}

}  // namespace engine::internal
