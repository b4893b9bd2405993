// Packing a bucket into one buffer, and handing out views of it once it is summed.
#include "engine/distributed/averaging.h"

#include <algorithm>

#include "engine/device/cpu.h"
#include "engine/distributed/job.h"
#include "engine/graph/build.h"
#include "engine/graph/registry.h"
#include "engine/graph/schedule_marks.h"

namespace engine::internal {
namespace {

class Bucket final : public Collective {
 public:
  static constexpr std::string_view kKind = "a bucket of tensors";

  Bucket(Intent intent, DType dtype, std::vector<Shape> shapes)
      : Collective(std::move(intent)), dtype_(dtype), shapes_(std::move(shapes)) {
    for (const Shape& shape : shapes_) count_ += shape.num_elements();
  }

  // Dividing first keeps the sum from overflowing, and leaves nothing to do afterwards.
  void pack(std::span<const Tensor> inputs, int ranks) {
    if (!buffer_ || !buffer_.is_unique())
      buffer_ = Tensor::uninitialized(dtype_ == float64 ? float64 : float32, {count_});
    dispatch<float, double>(buffer_.dtype(), [&]<class T>(T) {
      T* to = buffer_.values<T>().data();
      for (const Tensor& input : inputs) {
        const Tensor wide = input.cast(buffer_.dtype());
        to = scale(wide.values<T>(), T{1} / static_cast<T>(ranks), to);
      }
    });
  }

  void unpack(std::span<Tensor> outputs) const {
    require(outputs.size() == shapes_.size(), "the bucket holds {} tensors, not {}", shapes_.size(), outputs.size());
    const auto owner = std::make_shared<const Tensor>(buffer_);
    const auto* from = static_cast<const std::byte*>(buffer_.data());
    for (size_t i = 0; i < shapes_.size(); ++i) {
      const Tensor view = Tensor::wrap(buffer_.dtype(), shapes_[i], from, owner);
      from += view.byte_size();
      outputs[i] = view.cast(dtype_);
    }
  }

 private:
  // At -O2 GCC vectorizes only loops of a known length.
  template <class T>
  static T* scale(std::span<const T> from, T factor, T* __restrict to) {
    constexpr size_t kBlock = 16;
    const T* __restrict numbers = from.data();
    size_t done = 0;
    for (; done + kBlock <= from.size(); done += kBlock) {
      for (size_t i = 0; i < kBlock; ++i) to[done + i] = numbers[done + i] * factor;
    }
    for (; done < from.size(); ++done) to[done] = numbers[done] * factor;
    return to + done;
  }

  void run(Channel& channel) override { channel.sum(buffer_); }

  const DType dtype_;
  const std::vector<Shape> shapes_;
  int64_t count_ = 0;
  Tensor buffer_;
};

TensorKernel start_kernel(KernelSetup& setup) {
  const auto& labels = setup.attr<std::vector<std::string>>("labels");
  std::vector<std::string> clauses;
  std::vector<Shape> shapes;
  for (int i = 0; i < setup.input_count(); ++i) {
    shapes.push_back(setup.input_shape(i));
    clauses.push_back(text("averages {} ({} {})", labels.at(i), setup.input_type(i), shapes.back()));
  }
  const auto make = [intent = Intent(clauses), dtype = setup.input_type(0), shapes] {
    return std::make_shared<Bucket>(intent, dtype, shapes);
  };
  // A steady step fills the same buffer each time.
  return [make, usual = make(), mutex = std::make_shared<std::mutex>(), &job = Job::get()](
             std::span<const Tensor> inputs, std::span<Tensor> outputs) {
    std::unique_lock lock(*mutex);
    const std::shared_ptr<Bucket> bucket = usual.use_count() == 1 ? usual : make();
    lock.unlock();
    bucket->pack(inputs, job.size());
    job.submit(bucket);
    outputs[0] = object_tensor(DType::variant, bucket);
  };
}

TensorKernel finish_kernel(KernelSetup& /*setup*/) {
  return [&job = Job::get()](std::span<const Tensor> inputs, std::span<Tensor> outputs) {
    const Bucket& bucket = object_as<Bucket>(inputs[0]);
    job.wait(bucket);
    bucket.unpack(outputs);
  };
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
