// The runtime's services to kernels.
#include "engine/runtime/environment.h"

#include "engine/device/cpu.h"
#include "engine/device/saved_state.h"
#include "engine/runtime/plan_cache.h"
#include "engine/runtime/restoration.h"

namespace engine::internal {

ObjectPointer Environment::state(std::string_view key, const std::function<ObjectPointer()>& make) {
  if (owner_ != nullptr) return owner_->state(key, make);
  const std::lock_guard guard(mutex_);
  const auto found = state_.find(key);
  if (found != state_.end()) return found->second;
  const ObjectPointer made = make();
  if (on_new_state) on_new_state(key, made);
  if (auto* saved = dynamic_cast<SavedState*>(made.get())) {
    Tensor fresh = saved->save_state();
    if (const auto waiting = waiting_states_.find(std::string(key)); waiting != waiting_states_.end()) {
      saved->restore_state(waiting->second);
      waiting_states_.erase(waiting);
    }
    fresh_states_.emplace(key, std::move(fresh));
  }
  return state_.emplace(key, made).first->second;
}

std::map<std::string, Tensor> Environment::save_states() const {
  if (owner_ != nullptr) return owner_->save_states();
  const std::lock_guard guard(mutex_);
  std::map<std::string, Tensor> states = waiting_states_;
  for (const auto& [key, fresh] : fresh_states_) states[key] = static_cast<SavedState&>(*state_.at(key)).save_state();
  return states;
}

void Environment::restore_states(std::map<std::string, Tensor> states) {
  if (owner_ != nullptr) return owner_->restore_states(std::move(states));
  const std::lock_guard guard(mutex_);
  Restoration restoration;
  for (const auto& [key, fresh] : fresh_states_) {
    const auto listed = states.extract(key);
    restoration.restore(key, static_cast<SavedState&>(*state_.at(key)), listed ? listed.mapped() : fresh);
  }
  restoration.commit();
  waiting_states_ = std::move(states);
}

TensorKernel Environment::compile(std::shared_ptr<const Function> function, std::span<const Tensor> constants) {
  auto plans = std::make_shared<PlanCache>(Source(*function), *this, PlanCache::Caller::engine, constants);
  if (gpu() != nullptr) return [plans](auto inputs, auto outputs) { plans->run_beside_gpu(inputs, outputs); };
  return [plans](std::span<const Tensor> inputs, std::span<Tensor> outputs) { plans->run(inputs, outputs); };
}

void Environment::use_gpu(std::shared_ptr<gpu::Backend> backend) {
  gpu_owner_ = std::move(backend);
  gpu_.store(gpu_owner_.get(), std::memory_order_release);
}

std::map<std::string, ObjectPointer, std::less<>> Environment::all_state() const {
  if (owner_ != nullptr) return owner_->all_state();
  const std::lock_guard guard(mutex_);
  return state_;
}

Environment& eager_environment() {
  static Environment environment(cpu_kernels(), 0);
  return environment;
}

}  // namespace engine::internal
