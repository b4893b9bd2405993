// A block's threads, as fibres. Each runs until it must wait, and every other launch takes them in reverse, so that
// code which lacks a barrier reads what is not there yet.
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>
#include <vector>

#include "test/emulator/fibre.h"
#include "test/emulator/machine.h"

#ifdef __x86_64__
asm(R"(
  .pushsection .text
  .globl emulator_switch_stacks
  .hidden emulator_switch_stacks
emulator_switch_stacks:
  .irp register, rbp, rbx, r12, r13, r14, r15
  push %\register
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp register, r15, r14, r13, r12, rbx, rbp
  pop %\register
  .endr
  pop %rax
  jmp *%rax
  .popsection
)");
#endif

namespace emulator {
namespace {

// The odd size spreads the tops of the stacks over the cache.
constexpr size_t kStackBytes = (256 << 10) + 320;
constexpr int kMostThreads = 1024;

enum class State { fresh, ready, at_barrier, at_exchange, exited };

struct Thread {
  Fibre fibre;
  std::byte* stack;
  State state;
  dim3 index;
  Word brought;
};

class Scheduler {
 public:
  static Scheduler& get() {
    static auto* const scheduler = new Scheduler;
    return *scheduler;
  }

  void run(const Kernel& kernel, dim3 grid, dim3 block, const void* parameters) {
    kernel_ = kernel;
    parameters_ = parameters;
    reversed_ = !reversed_;
    registers_ = {.block_size = block, .grid_size = grid, .wait_for_block = wait_for_block, .exchange = exchange};
    count_ = static_cast<int>(block.x * block.y * block.z);
    for (unsigned i = 0; i < static_cast<unsigned>(count_); ++i) {
      threads_[i].index = {i % block.x, i / block.x % block.y, i / block.x / block.y};
    }
    const Word blocks = Word{grid.x} * grid.y * grid.z;
    for (Word turn = 0; turn < blocks; ++turn) {
      const Word i = reversed_ ? blocks - 1 - turn : turn;
      registers_.block_index = dim3(i % grid.x, i / grid.x % grid.y, i / grid.x / grid.y);
      run_block();
    }
  }

 private:
  Scheduler()
      : stacks_(static_cast<std::byte*>(mmap(nullptr, kMostThreads * kStackBytes, PROT_READ | PROT_WRITE,
                                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {
    free_all_stacks();
  }

  void free_all_stacks() {
    free_stacks_.clear();
    for (int i = kMostThreads - 1; i >= 0; --i) free_stacks_.push_back(stacks_ + i * kStackBytes);
  }

  [[noreturn]] void fail(const char* cause) {
    free_all_stacks();
    throw std::runtime_error(cause);
  }

  int in_order(int turn, int count) const { return reversed_ ? count - 1 - turn : turn; }

  void run_block() {
    for (int i = 0; i < count_; ++i) threads_[i].state = State::fresh;
    const int warps = (count_ + warpSize - 1) / warpSize;
    for (bool at_barrier = true; at_barrier;) {
      at_barrier = false;
      for (int turn = 0; turn < warps; ++turn) at_barrier |= run_warp(in_order(turn, warps) * warpSize);
    }
  }

  // Until its threads have exited or reached a barrier. Gives whether any has done the second.
  bool run_warp(int first) {
    const int lanes = std::min(warpSize, count_ - first);
    while (true) {
      bool at_barrier = false, at_exchange = false;
      for (int turn = 0; turn < lanes; ++turn) {
        Thread& thread = threads_[first + (registers_.lane = in_order(turn, lanes))];
        if (thread.state != State::exited) resume(thread);
        at_barrier |= thread.state == State::at_barrier;
        at_exchange |= thread.state == State::at_exchange;
      }
      if (std::exchange(has_partial_mask_, false)) fail("the emulator takes only the full mask of a warp");
      if (!at_exchange) return at_barrier;
      if (at_barrier) fail("some lanes of a warp wait for the warp, and others for the block");
      exchanged_.fill(~Word{0});
      present_ = 0;
      for (int lane = 0; lane < lanes; ++lane) {
        if (threads_[first + lane].state != State::at_exchange) continue;
        exchanged_[lane] = threads_[first + lane].brought;
        present_ |= 1U << lane;
      }
    }
  }

  void resume(Thread& thread) {
    if (thread.state == State::fresh) {
      thread.stack = free_stacks_.back();
      free_stacks_.pop_back();
      thread.fibre.start(thread.stack, kStackBytes, enter);
    }
    thread.state = State::ready;
    registers_.thread_index = thread.index;
    current_ = &thread;
    own_fibre_.switch_to(thread.fibre);
    if (thread.state == State::exited) free_stacks_.push_back(thread.stack);
  }

  void yield(State state) {
    current_->state = state;
    current_->fibre.switch_to(own_fibre_);
  }

  static void enter() {
    Scheduler& self = get();
    self.kernel_.run(self.kernel_.function, self.parameters_, &self.registers_);
    self.yield(State::exited);
  }

  static void wait_for_block() { get().yield(State::at_barrier); }

  static const Word* exchange(unsigned mask, Word value, unsigned* present) {
    Scheduler& self = get();
    self.has_partial_mask_ |= mask != ~0U;
    self.current_->brought = value;
    self.yield(State::at_exchange);
    *present = self.present_;
    return self.exchanged_.data();
  }

  std::byte* const stacks_;
  std::vector<std::byte*> free_stacks_;
  std::array<Thread, kMostThreads> threads_{};
  Fibre own_fibre_;
  Thread* current_ = nullptr;
  Kernel kernel_{};
  const void* parameters_ = nullptr;
  Registers registers_{};
  int count_ = 0;
  bool reversed_ = true, has_partial_mask_ = false;
  std::array<Word, warpSize> exchanged_{};
  unsigned present_ = 0;
};

}  // namespace

void run_grid(const Kernel& kernel, dim3 grid, dim3 block, const void* parameters) {
  Scheduler::get().run(kernel, grid, block, parameters);
}

}  // namespace emulator
