// Switching between stacks on one thread.
#pragma once

#include <cstddef>

#ifndef __x86_64__
#include <ucontext.h>
#endif

namespace emulator {

#ifdef __x86_64__
// swapcontext makes a system call, which would be most of a kernel's time.
extern "C" void emulator_switch_stacks(void** from, void* to);

class Fibre {
 public:
  // `entry` must never return.
  void start(std::byte* stack, size_t bytes, void (*entry)()) {
    constexpr int kSavedRegisters = 6;
    auto** top = reinterpret_cast<void**>(stack + bytes);
    top[-1] = nullptr;
    top[-2] = reinterpret_cast<void*>(entry);
    stack_pointer_ = top - 2 - kSavedRegisters;
  }
  void switch_to(Fibre& next) { emulator_switch_stacks(&stack_pointer_, next.stack_pointer_); }

 private:
  void* stack_pointer_ = nullptr;
};
#else
class Fibre {
 public:
  void start(std::byte* stack, size_t bytes, void (*entry)()) {
    getcontext(&context_);
    context_.uc_stack = {.ss_sp = stack, .ss_size = bytes};
    makecontext(&context_, entry, 0);
  }
  void switch_to(Fibre& next) { swapcontext(&context_, &next.context_); }

 private:
  ucontext_t context_;
};
#endif

}  // namespace emulator
