// Training that is killed, or whose disk fills up, resumes to the weights of an unbroken run.
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <random>

#include "engine/array.h"
#include "engine/core/files.h"
#include "engine/dataset.h"
#include "engine/layers.h"
#include "engine/losses.h"
#include "engine/optimizers.h"
#include "engine/random.h"
#include "engine/saver.h"
#include "engine/schedules.h"
#include "test/checkpoint/folder.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

constexpr int kSteps = 60;

// Trains from the latest checkpoint on, saving after each step. It uses every kind of state that there is.
void train_in(const std::string& folder, const std::function<void(int64_t step)>& after_step = [](int64_t) {}) {
  using namespace layers;
  const InGraph built;
  set_random_seed(1);
  const Value x = placeholder(float32, {-1, 8}), y = placeholder(float32, {-1, 1});
  const Sequential model({Dense(64, {.activation = nn::relu}), BatchNorm(), Dropout(0.3), Dense(1)});
  const Variable step = train::create_global_step();
  const Operation descend = train::Adam(train::cosine_decay(0.01, step, kSteps))
                                .minimize(losses::huber(y, model(x, Mode::training)), {.global_step = step});
  const data::Dataset examples =
      data::from_tensor_slices({random_tensor(float32, {50, 8}, 1), random_tensor(float32, {50, 1}, 2)});
  data::Iterator batches = examples.shuffle(20).batch(8).repeat().prefetch().iterator();

  const train::Saver saver({.objects = {{"batches", batches}}, .max_to_keep = 1});
  train::latest_checkpoint(folder) ? saver.restore(built.session, folder)
                                   : built.session.run(global_variables_initializer());
  const Callable learn = built.session.compile({.feeds = {x, y}, .targets = {descend}});
  for (auto done = built.session.run(step).item<int64_t>(); done < kSteps;) {
    learn.run(*batches.next());
    after_step(++done);
    saver.save(built.session, folder);
  }
}

std::string last_checkpoint(const Folder& folder) {
  return internal::read_bytes(*train::latest_checkpoint(folder.path));
}

const std::string& unbroken_result() {
  static const std::string bytes = [] {
    const Folder folder;
    train_in(folder.path);
    return last_checkpoint(folder);
  }();
  return bytes;
}

// Gives the status of a child process that runs `work`. It exits with 1 and the error's code.
int in_child(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    try {
      work();
    } catch (const Error& error) {
      _exit(1 + static_cast<int>(error.code()));
    }
    _exit(0);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  return status;
}

void die_on(int signal_number) {
  std::signal(signal_number, [](int) { raise(SIGKILL); });
}

void limit_files_to(size_t bytes) {
  const rlimit limit = {bytes, bytes};
  setrlimit(RLIMIT_FSIZE, &limit);
}

TEST_CASE("Training that is killed at random moments, also in mid-save, ends with the same checkpoint") {
  const std::string& expected = unbroken_result();
  const Folder folder;
  std::mt19937 random(1);
  int kills_in_mid_save = 0;
  for (int life = 0; life < 24; ++life) {
    // Half die at a given byte of a save, and half wherever a timer finds them.
    const bool by_timer = life % 2 == 1;
    const size_t byte = random() % expected.size();
    const itimerval timer = {.it_value = {.tv_usec = static_cast<suseconds_t>(1 + random() % 2000)}};
    int steps_to_live = 1 + static_cast<int>(random() % 3);
    const int status = in_child([&] {
      die_on(SIGXFSZ);
      die_on(SIGALRM);
      train_in(folder.path, [&](int64_t) {
        if (--steps_to_live == 0) by_timer ? void(setitimer(ITIMER_REAL, &timer, nullptr)) : limit_files_to(byte);
        if (steps_to_live == -2) raise(SIGKILL);
      });
    });
    REQUIRE((status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)));
    kills_in_mid_save += std::filesystem::exists(folder.path + "/.checkpoint.unfinished") ? 1 : 0;
  }
  train_in(folder.path);
  CHECK(kills_in_mid_save >= 8);
  CHECK((last_checkpoint(folder) == expected));
}

TEST_CASE("A save that runs out of space fails, and leaves the previous checkpoint whole and nothing else") {
  const std::string& expected = unbroken_result();
  const Folder folder;
  const int status = in_child([&] {
    std::signal(SIGXFSZ, SIG_IGN);
    train_in(folder.path, [&](int64_t step) {
      if (step == 4) limit_files_to(expected.size() / 2);
    });
  });
  CHECK(WEXITSTATUS(status) == 1 + static_cast<int>(ErrorCode::resource_exhausted));
  CHECK(folder.names() == std::vector<std::string>{"checkpoint-000003.ckpt"});
  train_in(folder.path);
  CHECK((last_checkpoint(folder) == expected));
}

}  // namespace
}  // namespace engine::test
