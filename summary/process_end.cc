// The hooks at the end of a process. Each only raises a flag and sleeps, which is safe even in a signal handler.
#include "summary/process_end.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <exception>
#include <memory>

namespace engine::internal {
namespace {

// After a fault, the thread cannot go on. Any other signal that ends a process is a request, which can be put off.
constexpr int kFaults[] = {SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
constexpr int kLeftAlone[] = {SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGCHLD, SIGURG, SIGWINCH};

constexpr timespec kPause = {.tv_sec = 0, .tv_nsec = 2'000'000};

constinit std::atomic<bool> ending = false;
constinit std::atomic<int> running_threads = 0;
// Five seconds for all hooks together, so that a stalled disk cannot keep the process alive.
constinit std::atomic<int> pauses_left = 2500;
constinit thread_local volatile std::sig_atomic_t held_mutexes = 0;
constinit std::atomic<std::terminate_handler> earlier_terminate = nullptr;

void wait_for_threads() {
  ending = true;
  while (running_threads > 0 && pauses_left-- > 0) nanosleep(&kPause, nullptr);
}

void on_terminate() {
  wait_for_threads();
  earlier_terminate.load()();
}

bool send_again_soon(int number) {
  sigevent event = {};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = number;
  timer_t timer = {};
  const itimerspec once = {.it_interval = {}, .it_value = kPause};
  return timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 && timer_settime(timer, 0, &once, nullptr) == 0;
}

bool is_handled_by(int number, void (*handler)(int)) {
  struct sigaction current = {};
  return sigaction(number, nullptr, &current) == 0 && current.sa_handler == handler;
}

void on_signal(int number) {
  const int saved_errno = errno;
  const bool is_request = std::ranges::count(kFaults, number) == 0;
  // A later handler may call the one that it replaced, and then it decides whether the process ends.
  if (is_request && !is_handled_by(number, on_signal)) return;
  ending = true;
  const bool is_in_the_way = held_mutexes > 0 && running_threads > 0;
  if (!is_request || !is_in_the_way || pauses_left-- <= 0 || !send_again_soon(number)) {
    wait_for_threads();
    std::signal(number, SIG_DFL);
    std::raise(number);  // It arrives on return, so that a core dump shows the interrupted code.
  }
  errno = saved_errno;
}

void handle_unless_taken(int number) {
  if (!is_handled_by(number, SIG_DFL)) return;
  struct sigaction action = {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART | SA_ONSTACK;
  sigaction(number, &action, nullptr);
}

void install_hooks() {
  static std::once_flag once;
  std::call_once(once, [] {
    std::atexit(wait_for_threads);
    std::at_quick_exit(wait_for_threads);
    earlier_terminate = std::get_terminate();
    std::set_terminate(on_terminate);
  });
  std::ranges::for_each(kFaults, handle_unless_taken);
  // The first process of a container ignores the requests that it does not handle.
  if (getpid() == 1) return;
  for (int number = 1; number <= SIGRTMAX; ++number) {
    if (std::ranges::count(kLeftAlone, number) == 0) handle_unless_taken(number);
  }
}

}  // namespace

bool process_is_ending() { return ending.load(std::memory_order_relaxed); }

std::thread start_awaited_thread(std::function<void()> work) {
  install_hooks();
  // A thread starts with the mask of its maker.
  sigset_t blocked, before;
  sigfillset(&blocked);
  for (const int fault : kFaults) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  const auto restore = [](sigset_t* mask) { pthread_sigmask(SIG_SETMASK, mask, nullptr); };
  const std::unique_ptr<sigset_t, decltype(restore)> on_return(&before);
  std::thread thread([work = std::move(work)] {
    work();
    --running_threads;
  });
  ++running_threads;
  return thread;
}

void forget_awaited_threads() { running_threads = 0; }

void AwaitedMutex::lock() {
  held_mutexes = held_mutexes + 1;
  mutex_.lock();
}

void AwaitedMutex::unlock() {
  mutex_.unlock();
  held_mutexes = held_mutexes - 1;
}

}  // namespace engine::internal
