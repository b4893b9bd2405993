// The kernel of every element-wise op: one driver that broadcasts, splits the work and calls the op's flat loop.
#include <algorithm>
#include <array>

#include "engine/device/kernel.h"
#include "kernels/cpu/simd/fused/broadcast_reader.h"
#include "kernels/cpu/simd/fused/element_loop.h"

namespace engine::ENGINE_ISA {
using namespace internal;
namespace {

// Threads get whole blocks, so that they share no cache line.
constexpr int64_t kBlockElements = 64;

std::array<std::span<const ElementOp>, 3> op_tables() { return {arithmetic_ops(), function_ops(), cast_ops()}; }

// Tiny graphs spend most of their time here: no broadcasting but of scalars, and no threads.
template <int kInputs>
Kernel single_call(const ElementLoop& loop, unsigned repeated, int64_t count) {
  return [run = loop.run, repeated, count](const KernelCall& call) {
    const void* inputs[kInputs];
    for (int i = 0; i < kInputs; ++i) inputs[i] = call.input(i);
    run(inputs, repeated, call.output(), count);
  };
}

class BroadcastKernel {
 public:
  BroadcastKernel(const KernelSetup& setup, const ElementOp& op, const ElementLoop& loop)
      : loop_(loop),
        input_count_(setup.input_count()),
        count_(setup.output_shape().num_elements()),
        result_size_(size_of(loop.result)) {
    for (int i = 0; i < input_count_; ++i) {
      layouts_[i] = BroadcastLayout(setup.input_shape(i), setup.output_shape(), size_of(setup.input_type(i)));
    }
    if (!op.attribute.empty()) attribute_ = Tensor(setup.attr<float>(op.attribute)).cast(loop.type);
  }

  Kernel fastest_form(const ThreadPool& pool) const {
    unsigned repeated = 0;
    for (int i = 0; i < input_count_; ++i) {
      if (!layouts_[i].is_flat()) return *this;
      repeated |= unsigned{layouts_[i].repeats()} << i;
    }
    if (attribute_.has_value() || pool.shards_for(count_, loop_.nanoseconds) > 1) return *this;
    if (input_count_ == 1) return single_call<1>(loop_, repeated, count_);
    return input_count_ == 2 ? single_call<2>(loop_, repeated, count_) : single_call<3>(loop_, repeated, count_);
  }

  void operator()(const KernelCall& call) const {
    call.pool().parallel_for((count_ + kBlockElements - 1) / kBlockElements, loop_.nanoseconds * kBlockElements,
                             [&](int64_t begin, int64_t end, int) {
                               compute(call, begin * kBlockElements, std::min(end * kBlockElements, count_));
                             });
  }

 private:
  void compute(const KernelCall& call, int64_t position, int64_t end) const {
    BroadcastReader readers[kMostLoopInputs];
    for (int i = 0; i < input_count_; ++i) readers[i].open(layouts_[i], call.input(i), end - position);
    const void* inputs[kMostLoopInputs];
    if (attribute_.has_value()) inputs[input_count_] = attribute_.data();
    while (position < end) {
      int64_t count = end - position;
      unsigned repeated = attribute_.has_value() ? 1U << input_count_ : 0;
      for (int i = 0; i < input_count_; ++i) {
        const BroadcastReader::Run run = readers[i].read(position, count);
        inputs[i] = run.data;
        count = run.count;
        repeated |= unsigned{run.repeated} << i;
      }
      loop_.run(inputs, repeated, call.output<std::byte>() + position * result_size_, count);
      position += count;
    }
  }

  ElementLoop loop_;
  int input_count_;
  int64_t count_;
  size_t result_size_;
  BroadcastLayout layouts_[kMostLoopInputs];
  Tensor attribute_;
};

bool takes_strings(std::string_view op) { return op == "AddV2" || op == "Equal" || op == "NotEqual"; }

// The element of a tensor of shape `from` that a position in its broadcast stands for.
int64_t source_of(int64_t position, const Shape& from, const Shape& to) {
  int64_t source = 0, stride = 1;
  for (int back = 1; back <= from.rank(); ++back) {
    source += position % from[-back] * stride;
    stride *= from[-back];
    position /= to[-back];
  }
  return source;
}

// Strings cannot be copied into tiles, and are too slow to need it.
Kernel prepare_strings(const KernelSetup& setup, std::string_view op) {
  return [op, x_shape = setup.input_shape(0), y_shape = setup.input_shape(1),
          shape = setup.output_shape()](const KernelCall& call) {
    for (int64_t i = 0, count = shape.num_elements(); i < count; ++i) {
      const std::string& x = call.input<std::string>(0)[source_of(i, x_shape, shape)];
      const std::string& y = call.input<std::string>(1)[source_of(i, y_shape, shape)];
      if (op == "AddV2") {
        call.output<std::string>()[i] = x + y;
      } else {
        call.output<bool>()[i] = (x == y) == (op == "Equal");
      }
    }
  };
}

Kernel prepare(const KernelSetup& setup, const ElementOp& op) {
  // Only Equal and NotEqual can lose axes: they answer with one boolean when allowed shapes that do not broadcast.
  if (setup.output_shape().rank() < setup.input_shape(0).rank()) {
    return [answer = op.name == "NotEqual"](const KernelCall& call) { *call.output<bool>() = answer; };
  }
  const DType type = setup.input_type(setup.input_count() - 1);
  if (type == DType::string) return prepare_strings(setup, op.name);
  const ElementLoop* const loop = find_element_loop(op.name, type, setup.output_type());
  if (loop == nullptr) fail(ErrorCode::unimplemented, "{} has no kernel for {}", op.name, type);
  return BroadcastKernel(setup, op, *loop).fastest_form(setup.runtime().pool());
}

}  // namespace

const ElementOp* find_element_op(std::string_view name) {
  for (const std::span<const ElementOp> table : op_tables()) {
    for (const ElementOp& op : table) {
      if (op.name == name) return &op;
    }
  }
  return nullptr;
}

const ElementLoop* find_element_loop(std::string_view name, DType type, DType result) {
  const ElementOp* const op = find_element_op(name);
  if (op == nullptr) return nullptr;
  for (const ElementLoop& loop : op->loops) {
    if (loop.type == type && loop.result == result) return &loop;
  }
  return nullptr;
}

void register_elementwise_kernels(KernelTable& table) {
  for (const std::span<const ElementOp> ops : op_tables()) {
    for (const ElementOp& op : ops) {
      TypeSet types = takes_strings(op.name) ? TypeSet{DType::string} : TypeSet();
      for (const ElementLoop& loop : op.loops) types = types | TypeSet{loop.type};
      table.add({.op = op.name,
                 .types = types,
                 .prepare = [&op](KernelSetup& setup) { return prepare(setup, op); },
                 .in_place = true,
                 .elementwise = true});
    }
  }
}

}  // namespace engine::ENGINE_ISA
