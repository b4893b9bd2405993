// Trains a convolutional network on Fashion-MNIST: from files on disk to logs, checkpoints and a deployable graph.
#include <engine/engine.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <limits>

#include "cli/progress.h"
#include "examples/training_flags.h"

using namespace engine;
namespace fs = std::filesystem;

constexpr int64_t kSide = 28, kClasses = 10, kBatch = 64, kMistakesShown = 8;

// Pairs of an image and its label. `part` is "train" or "t10k".
data::Dataset read_examples(const fs::path& folder, const std::string& part) {
  const std::string image_file = folder / (part + "-images-idx3-ubyte.gz");
  const std::string label_file = folder / (part + "-labels-idx1-ubyte.gz");
  for (const std::string& file : {image_file, label_file}) {
    if (fs::exists(file)) continue;
    throw Error(ErrorCode::not_found, file + " is missing. On Debian or Ubuntu, run 'sudo apt install " +
                                          "dataset-fashion-mnist'; or download the four .gz files from " +
                                          "https://github.com/zalandoresearch/fashion-mnist and pass --data DIR");
  }
  const Tensor images = data::read_idx(image_file), labels = data::read_idx(label_file);
  if (images.dtype() != uint8 || !images.shape().is_compatible_with({-1, kSide, kSide}) || images.size() == 0) {
    throw Error(ErrorCode::invalid_argument, image_file + " must hold images of 28 by 28 bytes");
  }
  if (labels.dtype() != uint8 || labels.shape() != Shape{images.shape()[0]} ||
      std::ranges::max(labels.values<uint8_t>()) >= kClasses) {
    throw Error(ErrorCode::invalid_argument, label_file + " must hold a byte from 0 to 9 for each of the " +
                                                 std::to_string(images.shape()[0]) + " images");
  }
  return data::from_tensor_slices({images, labels});
}

data::Dataset in_batches(const data::Dataset& examples) {
  return examples.batch(kBatch).map_graph([](const std::vector<Value>& batch) -> std::vector<Value> {
    return {expand_dims(cast(batch[0], float32) / 255, -1), cast(batch[1], int32)};
  });
}

layers::Sequential convnet() {
  using namespace layers;
  const Initializer he = he_uniform_initializer();
  const Conv2DOptions same_size = {.padding = nn::Padding::same, .activation = nn::relu, .kernel_initializer = he};
  return Sequential({Conv2D(32, {3}, same_size), MaxPool(), Conv2D(64, {3}, same_size), MaxPool(), Flatten(),
                     Dense(128, {.activation = nn::relu, .kernel_initializer = he}), Dense(kClasses)},
                    "convnet");
}

struct Model {
  Value images = placeholder(float32, {-1, kSide, kSide, 1}, "images");
  Value labels = placeholder(int32, {-1}, "labels");
  Value logits = convnet()(images);
  Value probabilities = nn::softmax(logits, {.name = "probabilities"});
  Value loss = losses::sparse_softmax_cross_entropy(labels, logits);
  Value accuracy = metrics::accuracy(labels, logits);
  Value is_wrong = not_equal(cast(argmax(logits, -1), int32), labels);
};

struct Score {
  metrics::Mean accuracy, loss;
  std::vector<Tensor> mistakes;  // The first few images that the model gets wrong.
};

Score evaluate(const Model& model, const Session& session, const data::Dataset& examples) {
  const Callable measure =
      session.compile({.feeds = {model.images, model.labels}, .fetches = {model.accuracy, model.loss, model.is_wrong}});
  Score score;
  for (const data::Tensors& batch : in_batches(examples).iterator()) {
    const Results results = measure.run(batch);
    const std::vector<bool> is_wrong = results[2].to_vector<bool>();
    score.accuracy.add(results[0].item<double>(), static_cast<double>(is_wrong.size()));
    score.loss.add(results[1].item<double>(), static_cast<double>(is_wrong.size()));
    for (size_t i = 0; i < is_wrong.size() && score.mistakes.size() < kMistakesShown; ++i) {
      const float* pixels = &batch[0].values<float>()[i * kSide * kSide];
      if (is_wrong[i]) score.mistakes.push_back(Tensor::wrap(pixels, {kSide, kSide, 1}).clone());
    }
  }
  return score;
}

void log_epoch(const summary::Writer& log, const Session& session, const Score& score, int64_t step) {
  log.scalar("test/accuracy", score.accuracy.result(), step);
  log.scalar("test/loss", score.loss.result(), step);
  if (!score.mistakes.empty()) {
    log.image("test/misclassified", Tensor::stack(score.mistakes), step, {.max_outputs = kMistakesShown});
  }
  for (const Variable& weights : trainable_variables()) log.histogram(weights.name(), session.run(weights), step);
}

// False if Ctrl-C stopped it.
bool learn(const Model& model, const Session& session, const data::Dataset& training, const data::Dataset& test,
           const FashionFlags& flags) {
  const Variable global_step = train::create_global_step();
  // The rate must not depend on --epochs, or a run that was extended would differ from an unbroken one.
  const Value rate = train::exponential_decay(0.002, global_step, 1000, 0.5);
  const Operation descend = train::Adam(rate).minimize(model.loss, {.global_step = global_step});
  const Value summaries =
      summary::merge({summary::scalar("train/loss", model.loss), summary::scalar("train/accuracy", model.accuracy)});
  const data::Dataset epoch = in_batches(training.shuffle(*training.cardinality(), {.seed = flags.seed}));
  data::Iterator batches = epoch.repeat().prefetch().iterator();

  // The name of the log is saved too, so that a resumed run carries on with the same curves.
  const bool resumes = train::latest_checkpoint(flags.checkpoints).has_value();
  const Variable run_name =
      variable(resumes ? "" : fs::path(summary::new_run_folder(flags.logdir)).filename().string(), "run_name");
  const train::Saver saver({.objects = {{"batches", batches}}});
  resumes ? saver.restore(session, flags.checkpoints) : session.run(global_variables_initializer());
  auto step = session.run(global_step).item<int64_t>();
  const fs::path run = flags.logdir / fs::path(session.run(run_name).item<std::string>()).filename();
  const std::string checkpoints = flags.checkpoints.empty() ? (run / "checkpoints").string() : flags.checkpoints;

  const int64_t steps_per_epoch = *epoch.cardinality(), steps = flags.epochs * steps_per_epoch;
  if (resumes) std::cerr << "Resuming from step " << step << " of " << steps << ".\n";
  if (step >= steps) return true;
  const summary::Writer log(run, {.resume_from = resumes ? std::optional(step + 1) : std::nullopt});
  log.graph(get_default_graph());
  std::cerr << "The log is in " << run.string() << ", and checkpoints go to " << checkpoints << ".\n";

  const Callable train_step = session.compile(
      {.feeds = {model.images, model.labels}, .fetches = {model.loss, summaries}, .targets = {descend}});
  Progress progress(steps - step);
  for (bool stop = false; step < steps && !stop;) {
    const std::string stage = "epoch " + std::to_string(step / steps_per_epoch + 1);
    const Results results = train_step.run(*batches.next());
    log.write(results[1], ++step);
    progress.advance(stage, results[0].item<double>());
    const bool ends_epoch = step % steps_per_epoch == 0;
    if (ends_epoch) {
      const Score score = evaluate(model, session, test);
      log_epoch(log, session, score, step);
      progress.note(stage + ": test accuracy " + std::to_string(score.accuracy.result()));
    }
    stop = progress.interrupted();
    if (ends_epoch || stop) {
      saver.save(session, checkpoints);
      log.flush();
    }
  }
  if (step < steps)
    progress.note("Stopped at step " + std::to_string(step) + ". Resume with --checkpoints " + checkpoints);
  return step == steps;
}

int main(int argc, char** argv) {
  try {
    const FashionFlags flags = parse_fashion_flags(argc, argv);
    const Session session({.device = flags.device});
    const data::Dataset training = read_examples(flags.data, "train"), test = read_examples(flags.data, "t10k");
    set_random_seed(flags.seed);
    const Model model;
    if (!learn(model, session, training, test, flags)) return 128 + SIGINT;
    if (!flags.export_file.empty()) write_graph(freeze(session, {model.probabilities}), flags.export_file);

    const Score score = evaluate(model, session, test);
    std::cout.precision(std::numeric_limits<double>::max_digits10);
    std::cout << "test_accuracy=" << score.accuracy.result() << " loss=" << score.loss.result() << '\n';
    if (!std::cout.flush()) throw Error(ErrorCode::unavailable, "the result could not be written");
  } catch (const std::exception& error) {
    std::cerr << "fashion_mnist: " << error.what() << '\n';
    return 1;
  }
}
