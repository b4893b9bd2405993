// What the plans of one session, or of eager mode, have in common.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "engine/compiler/passes.h"
#include "engine/device/kernel.h"
#include "engine/runtime/arena_pool.h"
#include "engine/runtime/observer.h"

namespace engine::internal {

namespace gpu {
class Backend;
}

class Environment final : public Runtime {
 public:
  // The state is that of `owner`, if one is given.
  Environment(const KernelTable& kernels, int threads, Environment* owner = nullptr)
      : kernels_(kernels), pool_(threads), owner_(owner) {}

  const KernelTable& kernels() const { return kernels_; }
  ThreadPool& pool() override { return pool_; }
  ArenaPool& arenas() { return arenas_; }
  ObjectPointer state(std::string_view key, const std::function<ObjectPointer()>& make) override;
  TensorKernel compile(std::shared_ptr<const Function> function, std::span<const Tensor> constants) override;

  // Null until the session, or a node that it runs, asks for a GPU. It is set once.
  gpu::Backend* gpu() const { return gpu_.load(std::memory_order_acquire); }
  void use_gpu(std::shared_ptr<gpu::Backend> backend);

  // A snapshot of every object, by key.
  std::map<std::string, ObjectPointer, std::less<>> all_state() const;

  // What each SavedState holds or will be given, by key.
  std::map<std::string, Tensor> save_states() const;
  // A SavedState that is not listed starts afresh. If one fails, none changes.
  void restore_states(std::map<std::string, Tensor> states);

  // Set before the first run, if at all.
  std::shared_ptr<RunObserver> observer;
  Passes passes;
  bool dumps_plans = false;
  // Likewise. It sees each object of `state` before any kernel does.
  std::function<void(std::string_view key, const ObjectPointer& object)> on_new_state;

 private:
  const KernelTable& kernels_;
  ThreadPool pool_;
  ArenaPool arenas_;
  Environment* owner_;
  std::shared_ptr<gpu::Backend> gpu_owner_;
  std::atomic<gpu::Backend*> gpu_ = nullptr;
  mutable std::recursive_mutex mutex_;
  std::map<std::string, ObjectPointer, std::less<>> state_;
  std::map<std::string, Tensor> fresh_states_;    // Of every SavedState.
  std::map<std::string, Tensor> waiting_states_;  // Restored for those that are not made yet.
};

// Where eager operations run.
Environment& eager_environment();

}  // namespace engine::internal
