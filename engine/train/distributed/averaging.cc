// The definitions and kernels of the averaging ops.
#include "engine/train/distributed/averaging.h"

#include <algorithm>

#include "engine/core/device_tensor.h"
#include "engine/device/cpu.h"
#include "engine/graph/build.h"
#include "engine/graph/registry.h"
#include "engine/graph/schedule_marks.h"
#include "engine/train/distributed/bucket.h"

namespace engine::internal {
namespace {

TensorKernel start_kernel(KernelSetup& setup) {
  const auto& labels = setup.attr<std::vector<std::string>>("labels");
  std::vector<std::string> clauses;
  clauses.reserve(setup.input_count());
  for (int i = 0; i < setup.input_count(); ++i) {
    clauses.push_back(text("averages {} ({} {})", labels.at(i), setup.input_type(i), setup.input_shape(i)));
  }
  const Intent intent(clauses);
  clauses.emplace_back("sends through NCCL");
  return
      [intent, gpu_intent = Intent(clauses), usual = make_host_bucket(intent), mutex = std::make_shared<std::mutex>(),
       &runtime = setup.runtime()](std::span<const Tensor> inputs, std::span<Tensor> outputs) {
        const bool suits_nccl = kWideFloats.contains(inputs[0].dtype()) && std::ranges::any_of(inputs, is_on_device);
        std::shared_ptr<Bucket> bucket = suits_nccl ? make_gpu_bucket(gpu_intent, runtime) : nullptr;
        if (!bucket) {
          // A steady step fills the same buffer each time.
          const std::lock_guard guard(*mutex);
          bucket = usual.use_count() == 1 ? usual : make_host_bucket(intent);
        }
        bucket->start(inputs);
        outputs[0] = object_tensor(DType::variant, bucket);
      };
}

TensorKernel finish_kernel(KernelSetup& /*setup*/) {
  return
      [](std::span<const Tensor> inputs, std::span<Tensor> outputs) { object_as<Bucket>(inputs[0]).finish(outputs); };
}

// They are registered on first use, since they mean nothing outside a job.
void register_averaging_ops() {
  op_registry().add({.signature = text("{}<T: float>(inputs: N*T) -> (ticket: variant)", kStartAverage),
                     .attrs = {{"labels", Attr()}},
                     .shape = [](ShapeContext& context) { context.set_output(Shape()); },
                     .gradient = no_gradient,
                     .effect = Effect::reads_state});
  op_registry().add({.signature = text("{}<T: float>(ticket: variant) -> (outputs: N*T)", kFinishAverage),
                     .attrs = {{"shapes", Attr()}},
                     .shape =
                         [](ShapeContext& context) {
                           const auto& shapes = context.attr<std::vector<Shape>>("shapes");
                           for (int i = 0; i < context.output_count(); ++i) context.set_output(i, shapes.at(i));
                         },
                     .gradient = no_gradient,
                     .effect = Effect::reads_state});
  for (const std::string& set : cpu_instruction_sets()) {
    cpu_kernels(set).add({.op = kStartAverage, .prepare_tensors = start_kernel});
    cpu_kernels(set).add({.op = kFinishAverage, .prepare_tensors = finish_kernel});
  }
}

}  // namespace

Value start_average(const std::vector<Summand>& bucket) {
  static std::once_flag registered;
  std::call_once(registered, register_averaging_ops);
  Operands inputs;
  std::vector<std::string> labels;
  for (const Summand& summand : bucket) {
    inputs.emplace_back(summand.value);
    labels.push_back(summand.label);
  }
  return make_op(kStartAverage, inputs, {{"labels", labels}, {std::string(kRunsEarly), true}});
}

std::vector<Value> finish_average(const Value& ticket, const std::vector<Summand>& bucket, std::string_view name) {
  std::vector<Shape> shapes;
  for (const Summand& summand : bucket) shapes.push_back(summand.shape);
  const Attrs attrs = {{"T", bucket[0].value.dtype()},
                       {"N", static_cast<int64_t>(bucket.size())},
                       {"shapes", shapes},
                       {std::string(kRunsLate), true}};
  return make_operation(kFinishAverage, {ticket}, attrs, name).outputs();
}

}  // namespace engine::internal
