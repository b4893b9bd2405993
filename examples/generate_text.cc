// Perplexity, and fine-tuning with LoRA.
#include "examples/generate_text.h"

#include <random>

#include "cli/progress.h"

using namespace engine;
namespace fs = std::filesystem;

std::vector<int64_t> read_ids(const data::Tokenizer& tokenizer, const std::string& path) {
  const std::string text = read_text(path);
  std::vector<int64_t> ids;
  try {
    ids = tokenizer.encode(text);
  } catch (const Error& error) {
    throw Error(error.code(), path + ": " + error.what());
  }
  if (ids.size() < 2) throw Error(ErrorCode::invalid_argument, path + " must have at least two tokens");
  return ids;
}

double perplexity(const Llama& model, const Session& session, const std::vector<int64_t>& ids, int64_t context) {
  const Value window = placeholder(int64, {-1});
  const Callable mean_loss = session.compile({.feeds = {window}, .fetches = {model.loss(window)}});
  const int64_t predicted = std::ssize(ids) - 1;
  double total = 0;
  for (int64_t start = 0; start < predicted; start += context) {
    const int64_t count = std::min(context, predicted - start);
    total += mean_loss(std::span(ids).subspan(start, count + 1))[0].item<double>() * static_cast<double>(count);
  }
  return std::exp(total / static_cast<double>(predicted));
}

bool fine_tune(const Llama& model, const Weights& weights, const Session& session, const std::vector<int64_t>& ids,
               const GenerateFlags& flags) {
  if (fs::exists(flags.save) && !(fs::is_directory(flags.save) && fs::is_empty(flags.save))) {
    throw Error(ErrorCode::already_exists, "--save needs a new or empty folder, which " + flags.save + " is not");
  }
  const summary::Writer log(summary::new_run_folder(flags.logdir));
  const fs::path folder = flags.save.empty() ? log.folder() + "/model" : flags.save;
  fs::create_directories(folder);

  const int64_t length = std::min(flags.context + 1, std::ssize(ids));
  const Value window = placeholder(int64, {length}, "window"), loss = model.loss(window);
  const auto loaded = std::ssize(global_variables());
  const Variable step = train::create_global_step();
  const Value rate = train::linear_warmup(train::cosine_decay(flags.learning_rate, step, flags.steps, {.alpha = 0.1}),
                                          step, flags.steps / 20 + 1);
  // A batch goes through one window at a time, so its size costs no memory.
  const train::GradientAccumulator accumulator{train::Adam(rate)};
  const Callable add = session.compile({.feeds = {window}, .fetches = {loss}, .targets = {accumulator.add(loss)}});
  std::vector<train::GradientAndVariable> pairs = accumulator.gradients();
  std::vector<Value> means;
  means.reserve(pairs.size());
  for (const auto& pair : pairs) means.push_back(pair.gradient);
  const Clipped clipped = clip_by_global_norm(means, 1);
  for (size_t i = 0; i < pairs.size(); ++i) pairs[i].gradient = clipped.values[i];
  const Callable descend = session.compile(
      {.fetches = {rate, clipped.global_norm}, .targets = {accumulator.apply_gradients(pairs, {.global_step = step})}});
  const std::vector<Variable> all = global_variables();
  session.run(variables_initializer({all.begin() + loaded, all.end()}));

  std::mt19937_64 random(flags.seed);
  Progress progress(flags.steps);
  progress.note("Logging to " + harmless(log.folder()));
  for (int64_t i = 1; i <= flags.steps && !progress.interrupted(); ++i) {
    metrics::Mean mean;
    for (int64_t j = 0; j < flags.batch; ++j) {
      mean.add(add(std::span(ids).subspan(random() % (ids.size() - length + 1), length))[0].item<double>());
    }
    const Results results = descend();
    if (!std::isfinite(results[1].item<double>())) {
      throw Error(ErrorCode::invalid_argument,
                  "training diverged in step " + std::to_string(i) + "; lower the --learning-rate");
    }
    log.scalar("loss", mean.result(), i);
    log.scalar("learning_rate", results[0], i);
    log.scalar("gradient_norm", results[1], i);
    progress.advance("step " + std::to_string(i), mean.result());
  }
  weights.save(session, folder / "model.safetensors");
  copy_model_files(flags.model, folder);
  progress.note("Saved the model in " + harmless(folder));
  log.close();
  return !progress.interrupted();
}
