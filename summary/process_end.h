// Holding up the end of the process, however it comes, until the writers have emptied their queues.
#pragma once

#include <functional>
#include <mutex>
#include <thread>

namespace engine::internal {

// True from the moment that exit(), quick_exit(), std::terminate() or a fatal signal begins.
bool process_is_ending();

// Starts a thread that the end of the process waits for, a few seconds at most. `work` must return soon after
// process_is_ending(). No signal that is sent to the process is handled on this thread.
std::thread start_awaited_thread(std::function<void()> work);

// For a forked child, which has none of those threads.
void forget_awaited_threads();

// A mutex that such a thread needs. A signal that interrupts its holder is put off, since waiting would be in vain.
class AwaitedMutex {
 public:
  void lock();
  void unlock();

 private:
  std::mutex mutex_;
};

}  // namespace engine::internal
