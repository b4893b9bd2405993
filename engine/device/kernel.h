// What a back end implements for each op.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "engine/core/object.h"
#include "engine/device/thread_pool.h"
#include "engine/graph/op_def.h"

namespace engine::internal {

struct Function;

// The buffers of one call of a prepared kernel. They are dense and row-major, and need not be aligned.
class KernelCall {
 public:
  KernelCall(void* const* buffers, const int* inputs, const int* outputs, ThreadPool& pool)
      : buffers_(buffers), inputs_(inputs), outputs_(outputs), pool_(pool) {}

  template <class T = void>
  const T* input(int index) const {
    return static_cast<const T*>(buffers_[inputs_[index]]);
  }
  template <class T = void>
  T* output(int index = 0) const {
    return static_cast<T*>(buffers_[outputs_[index]]);
  }
  // The bytes that KernelSetup::reserve_scratch asked for. Their slot comes just before those of the outputs.
  template <class T = std::byte>
  T* scratch() const {
    return output<T>(-1);
  }
  ThreadPool& pool() const { return pool_; }

 private:
  void* const* buffers_;
  const int* inputs_;
  const int* outputs_;
  ThreadPool& pool_;
};

// A kernel prepared for fixed shapes. It neither allocates nor changes what it captured, since concurrent runs share
// it. It must write every output element, and cope with empty inputs; it may throw. A pure op's kernel is not prepared
// or called when all its outputs are empty.
using Kernel = std::function<void(const KernelCall&)>;

// A kernel that makes its own outputs, for shapes that depend on data and for ops on state. An input may be a view
// without an owner: keep only `input.owned()`. An output may be an input, or share another tensor's elements. The
// elements of shared tensors are never written.
using TensorKernel = std::function<void(std::span<const Tensor> inputs, std::span<Tensor> outputs)>;

// What outlives a run: the state of a session, or of eager mode.
class Runtime {
 public:
  virtual ~Runtime() = default;

  virtual ThreadPool& pool() = 0;

  // The object kept under `key`, made by `make` on first use.
  virtual ObjectPointer state(std::string_view key, const std::function<ObjectPointer()>& make) = 0;

  // A kernel that calls `function`, compiling it on first use for each set of argument shapes. The arguments that
  // `constants` holds tensors for are compiled in, though they are still passed.
  virtual TensorKernel compile(std::shared_ptr<const Function> function, std::span<const Tensor> constants) = 0;
};

// What a kernel factory sees. The node outlives the kernel.
class KernelSetup : public NodeView {
 public:
  KernelSetup(const Node& node, Runtime& runtime) : NodeView(node), runtime_(runtime) {}

  Runtime& runtime() const { return runtime_; }
  int threads() const { return runtime_.pool().threads(); }

  // Asks for uninitialized memory, aligned to 64 bytes, that lasts for each call.
  void reserve_scratch(size_t bytes) { scratch_bytes_ = bytes; }
  size_t scratch_bytes() const { return scratch_bytes_; }

  // State of this node alone, such as a random counter. Every plan of the session sees the same object.
  template <class T>
  std::shared_ptr<T> node_state() const {
    return std::static_pointer_cast<T>(runtime_.state(state_key(T::kKind), [] { return std::make_shared<T>(); }));
  }

 private:
  std::string state_key(std::string_view kind) const;

  Runtime& runtime_;
  size_t scratch_bytes_ = 0;
};

// With both `prepare` and `prepare_tensors`, the second serves only where an output's shape depends on data.
struct KernelDef {
  std::string_view op;
  // The types of the op's first type variable that the kernel handles. For the others the compiler converts: 16-bit
  // floats to float32, bool and narrow integers to int32, uint32 to int64.
  TypeSet types = kAnyType;
  std::function<Kernel(KernelSetup&)> prepare;
  std::function<TensorKernel(KernelSetup&)> prepare_tensors;
  // With `prepare`: output 0 may be given the buffer of an input of the same type and number of elements.
  bool in_place = false;
  // With `prepare_tensors`: the kernel checks its inputs itself, so it is prepared even if their shapes are unknown.
  bool any_shape = false;
  // Each output element depends only on the matching elements of the broadcast inputs, and the device's Fused kernel
  // can run the op as an instruction.
  bool elementwise = false;
  // Whether the kernel takes a node whose shapes are all known. Those that it declines are lowered.
  bool (*supports)(const NodeView&) = nullptr;
};

// What every table of kernels is, whatever its device's definitions are. Thread-safe.
class KernelIndex {
 protected:
  KernelIndex();
  ~KernelIndex();

  void add(std::string_view op, std::shared_ptr<const void> def);
  const void* find(std::string_view op) const;

 private:
  struct Table;
  std::unique_ptr<Table> table_;
};

template <class Def>
class KernelTableOf : KernelIndex {
 public:
  void add(const Def& def) { KernelIndex::add(def.op, std::make_shared<Def>(def)); }
  const Def* find(std::string_view op) const { return static_cast<const Def*>(KernelIndex::find(op)); }
};

class KernelTable : public KernelTableOf<KernelDef> {};

}  // namespace engine::internal
