// The progress bar and the signal handler.
#include "cli/progress.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <indicators/progress_bar.hpp>
#include <iostream>
#include <sstream>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
namespace option = indicators::option;

std::atomic<bool> stop_wanted = false;

void handle_signals(void (*handler)(int)) {
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART | SA_RESETHAND;  // A second Ctrl-C ends the program at once.
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

}  // namespace

struct Progress::State {
  explicit State(size_t count) : steps(count) {}

  const size_t steps;
  size_t done = 0;
  const bool on_terminal = isatty(STDERR_FILENO) != 0;
  Clock::time_point last_shown;
  std::ostringstream drawn;
  indicators::ProgressBar bar{
      option::BarWidth{20},          option::MaxProgress{steps},      option::ShowPercentage{true},
      option::ShowElapsedTime{true}, option::ShowRemainingTime{true}, option::Stream{drawn}};

  void erase_line() const {
    if (on_terminal) std::cerr << "\r\033[K";
  }
};

Progress::Progress(int64_t steps) : state_(std::make_unique<State>(std::max<int64_t>(steps, 1))) {
  state_->bar.set_progress(0);  // This starts its clock.
  handle_signals([](int) { stop_wanted = true; });
}

Progress::~Progress() {
  state_->erase_line();
  handle_signals(SIG_DFL);
}

void Progress::advance(const std::string& stage, double loss) {
  State& state = *state_;
  const bool is_due = Clock::now() - state.last_shown >= (state.on_terminal ? 100ms : 5s);
  if (++state.done < state.steps && !is_due && state.done > 1) return;
  state.last_shown = Clock::now();
  state.drawn.str("");
  state.bar.set_progress(state.done);
  std::string bar = state.drawn.str();
  // The library begins with a carriage return, and pads the line to the terminal's width.
  bar.erase(bar.rfind(']') + 1).erase(0, bar.find('['));
  state.erase_line();
  std::cerr << bar << ' ' << stage << ", loss " << static_cast<float>(loss) << (state.on_terminal ? "" : "\n");
}

void Progress::note(const std::string& line) {
  state_->erase_line();
  std::cerr << line << '\n';
}

bool Progress::interrupted() const { return stop_wanted; }
