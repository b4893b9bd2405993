// Joining and leaving a job, and the thread that makes every MPI call.
#include "engine/train/distributed/world.h"

#include <unistd.h>

#include <charconv>
#include <cstdlib>
#include <cstring>

#include "engine/core/plugins.h"
#include "engine/core/role.h"

namespace engine::internal {
namespace {

using namespace std::chrono_literals;

// How many ranks the launcher started: 1 without a launcher, and 0 if it does not say.
int launched_ranks() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* size = std::getenv(name)) return std::atoi(size);
  }
  return std::getenv("PMIX_RANK") != nullptr ? 0 : 1;
}

double timeout_seconds() {
  const char* given = std::getenv("ENGINE_DISTRIBUTED_TIMEOUT");
  if (given == nullptr) return 1800;
  double seconds = 0;
  const char* end = std::from_chars(given, given + std::strlen(given), seconds).ptr;
  require(*end == '\0' && seconds > 0, "ENGINE_DISTRIBUTED_TIMEOUT must be a positive number of seconds, not '{}'",
          given);
  return seconds;
}

}  // namespace

World& World::get() {
  // Never destroyed, since MPI may hold on to a buffer in it.
  static World* const job = new World;
  const std::lock_guard guard(job->mutex_);
  if (job->phase_ == Phase::joining) std::rethrow_exception(job->failure_);
  return *job;
}

World::World() {
  if (launched_ranks() == 1) {
    phase_ = Phase::working;
    return;
  }
  timeout_seconds_ = timeout_seconds();
  thread_ = std::thread([this] { serve(); });
  std::unique_lock lock(mutex_);
  finished_.wait(lock, [&] { return phase_ != Phase::joining || failure_; });
  if (rank_ != 0) become_follower();
  // Registered after MPI's own handlers, so that it runs before them. A forked child has no thread to wait for.
  static const pid_t owner = getpid();
  on_exit(
      [](int status, void* job) {
        if (getpid() == owner) static_cast<World*>(job)->leave(status);
      },
      this);
}

void World::serve() {
  std::unique_lock lock(mutex_);
  try {
    channel_.emplace(*static_cast<const Transport*>(load_plugin("mpi", kTransportSymbol)), [this] { pause(); });
    if (launched_ranks() != 0 && launched_ranks() != channel_->size()) {
      fail(ErrorCode::unavailable, "{} ranks were started, but MPI sees {}: use the launcher of the plugin's own MPI",
           launched_ranks(), channel_->size());
    }
    rank_ = channel_->rank();
    size_ = channel_->size();
    phase_ = Phase::working;
    while (true) {
      finished_.notify_all();
      submitted_.wait(lock, [&] { return !queue_.empty() || phase_ != Phase::working; });
      if (phase_ == Phase::aborting) return;
      if (queue_.empty()) break;
      Collective& next = *queue_.front();
      lock.unlock();
      perform(next);
      lock.lock();
      next.done_ = true;
      queue_.pop_front();
    }
    lock.unlock();
    // Ranks that still expect this one fail here, instead of waiting for it.
    channel_->find_disagreement(Intent({"has ended"}));
    channel_->leave();
  } catch (const std::exception&) {
    if (!lock) lock.lock();
    failure_ = std::current_exception();
    finished_.notify_all();
  }
}

void World::perform(Collective& collective) {
  current_ = &collective;
  started_ = Clock::now();
  if (const std::optional<std::string> difference = channel_->find_disagreement(collective.intent_)) {
    fail(ErrorCode::failed_precondition, "the ranks must train the same model for the same number of steps: {}",
         *difference);
  }
  collective.run(*channel_);
  current_ = nullptr;
}

void World::pause() const {
  if (phase_ == Phase::aborting) fail(ErrorCode::cancelled, "the process is exiting");
  if (current_ == nullptr) return std::this_thread::sleep_for(1ms);  // Rank 0 may have hours of work left.
  if (std::chrono::duration<double>(Clock::now() - started_).count() > timeout_seconds_) {
    fail(ErrorCode::unavailable,
         "rank {} {}, and has waited {} s for the others; ENGINE_DISTRIBUTED_TIMEOUT sets the limit", rank_,
         current_->intent_.text().c_str(), timeout_seconds_);
  }
  // The backward pass may need this very core, until it waits for us.
  waiters_ > 0 ? std::this_thread::yield() : std::this_thread::sleep_for(100us);
}

void World::submit(std::shared_ptr<Collective> collective) {
  {
    const std::lock_guard guard(mutex_);
    if (failure_) std::rethrow_exception(failure_);
    if (phase_ != Phase::working) fail(ErrorCode::cancelled, "the process is exiting");
    collective->done_ = false;
    queue_.push_back(std::move(collective));
  }
  submitted_.notify_one();
}

void World::wait(const Collective& collective) {
  std::unique_lock lock(mutex_);
  ++waiters_;
  finished_.wait(lock, [&] { return collective.done_ || failure_; });
  --waiters_;
  if (!collective.done_) std::rethrow_exception(failure_);
}

// A process that fails does not finalize MPI, so the launcher ends the others at once.
void World::leave(int exit_status) {
  {
    const std::lock_guard guard(mutex_);
    if (phase_ == Phase::working) phase_ = exit_status == 0 ? Phase::leaving : Phase::aborting;
  }
  submitted_.notify_one();
  thread_.join();
}

}  // namespace engine::internal
