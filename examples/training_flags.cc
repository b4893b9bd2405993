// The examples' flags are in one file, since CLI11 is slow to compile.
#include "examples/training_flags.h"

#include <CLI/CLI.hpp>
#include <cstdlib>

namespace {

const CLI::Range kCount(int64_t{0}, int64_t{1'000'000'000}, "");

void parse(CLI::App& app, int64_t& seed, std::string& device, int argc, char** argv) {
  app.add_option("--seed", seed, "Decides the first weights and the order of the data.")->type_name("N");
  app.add_option("--device", device, "Where to train.")->check(CLI::IsMember({"cpu", "gpu"}));
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error) == 0 ? 0 : 2);
  }
}

}  // namespace

FashionFlags parse_fashion_flags(int argc, char** argv) {
  FashionFlags flags;
  CLI::App app("Trains a convolutional network to tell ten kinds of clothing apart. Ctrl-C saves and stops.");
  app.option_defaults()->always_capture_default();
  app.add_option("--data", flags.data, "The folder of the four gzipped IDX files.")->type_name("DIR");
  app.add_option("--epochs", flags.epochs, "Passes over the data, those of a resumed run included.")
      ->type_name("N")
      ->check(kCount);
  app.add_option("--logdir", flags.logdir, "Each new run logs to a folder of its own in here.")->type_name("DIR");
  app.add_option("--checkpoints", flags.checkpoints, "Where to save and resume; by default, beside the run's log.")
      ->type_name("DIR");
  app.add_option("--export", flags.export_file, "Writes the trained model, from 'images' to 'probabilities'.")
      ->type_name("FILE.pb");
  parse(app, flags.seed, flags.device, argc, argv);
  return flags;
}

LanguageFlags parse_language_flags(int argc, char** argv) {
  LanguageFlags flags;
  CLI::App app(
      "Trains an LSTM to predict the next character of a text, and writes a sample. Ctrl-C ends the training.");
  app.option_defaults()->always_capture_default();
  app.add_option("text,--text", flags.text, "The text to learn from, in UTF-8.")->type_name("FILE")->required();
  app.add_option("--steps", flags.steps, "Batches to train on, those of a resumed run included.")
      ->type_name("N")
      ->check(kCount);
  app.add_option("--prompt", flags.prompt, "How the sample begins; by default, as the text does.");
  app.add_option("--length", flags.length, "How many characters to draw.")->type_name("N")->check(kCount);
  app.add_option("--temperature", flags.temperature, "Lower is more predictable.")->check(CLI::Range(0.001, 100.0));
  app.add_option("--checkpoints", flags.checkpoints, "Where to save and resume.")->type_name("DIR");
  parse(app, flags.seed, flags.device, argc, argv);
  return flags;
}

ParallelFlags parse_parallel_flags(int argc, char** argv) {
  ParallelFlags flags;
  CLI::App app("Trains a classifier on generated points, in batches of 120 that the ranks of mpirun share.");
  app.option_defaults()->always_capture_default();
  app.add_option("--steps", flags.steps, "Batches to train on, those of a resumed run included.")
      ->type_name("N")
      ->check(kCount);
  app.add_option("--logdir", flags.logdir, "Where to log for TensorBoard.")->type_name("DIR");
  app.add_option("--checkpoints", flags.checkpoints, "Where to save and resume.")->type_name("DIR");
  parse(app, flags.seed, flags.device, argc, argv);
  return flags;
}
