// `engine train`: a run of fine-tuning, with a progress bar.
#include "cli/train.h"

#include <iostream>

#include "cli/progress.h"
#include "engine/core/fail.h"

namespace engine::cli {
namespace {

using internal::text;

std::string describe(const train::Scores& scores) {
  return text("loss {:.6g}", scores.loss) + (scores.accuracy ? text(", accuracy {:.4f}", *scores.accuracy) : "");
}

void take_steps(train::FineTuning& run, const train::FineTuningOptions& options) {
  Progress progress(run.steps_left());
  while (run.steps_left() > 0) {
    if (progress.interrupted()) {
      run.save_checkpoint();
      internal::fail(ErrorCode::cancelled, "interrupted; {}",
                     options.checkpoints.empty() ? "with --checkpoints, a run can resume" : "the same command resumes");
    }
    const train::StepReport report = run.step();
    const std::string stage = text("epoch {}/{}", report.epoch, options.epochs);
    progress.advance(stage, report.batch.loss);
    if (!report.whole_epoch) continue;
    progress.note(text("{}: {}{}", stage, describe(*report.whole_epoch),
                       report.validation ? "; validation " + describe(*report.validation) : ""));
  }
}

}  // namespace

void fine_tune(const train::FineTuningOptions& options) {
  train::FineTuning run(options);
  for (const std::string& note : run.notes()) std::cerr << note << '\n';
  take_steps(run, options);
  run.finish();
}

}  // namespace engine::cli
