// Fine-tuning a model from its file, as `engine train` does. See docs/onnx.md.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/session.h"
#include "engine/weights.h"

namespace engine::train {

/// Arrays with a row for each example, named after the model's inputs: in an .npz or .safetensors file, or in memory.
/// With a tokenizer, it is a CSV file.
using ExampleSource = std::variant<std::string, NamedTensors>;

/// What to train, on what, and how. Only `model` and `data` must be given.
struct FineTuningOptions {
  /// An ONNX file, a GraphDef or the folder of a SavedModel.
  std::string model = {};
  ExampleSource data = {};
  /// Measured after each epoch.
  std::optional<ExampleSource> validation = {};
  /// Where `finish` writes: a model as .onnx, .pb, .pbtxt or .yaml, or its weights as .safetensors or .npz.
  std::string destination = {};

  /// The tensor that the loss or the head takes. By default the model's only output, or the one named "logits", or
  /// for a head "last_hidden_state".
  std::string output = {};
  /// The array or column of labels. By default the only array that is no input, or "labels", "label" or "y".
  std::string labels = {};
  /// The name of a function of engine/losses.h. By default it follows from the labels and the output.
  std::string loss = {};
  /// If not 0, a new linear layer with this many outputs is put on `output`, and becomes the model's only output.
  int64_t head = 0;

  /// A tokenizer.json, and the column of `data` that it encodes, or the two columns of a pair.
  std::string tokenizer = {};
  std::vector<std::string> text = {};
  /// Texts are cut to this many tokens, or to as many as the model takes if that is fewer.
  int64_t max_length = 8192;

  /// The name of a class of engine/optimizers.h, in either case and with or without underscores.
  std::string optimizer = "adamw";
  double learning_rate = 1e-4;
  /// By default 16, or the size that the model's inputs fix.
  std::optional<int64_t> batch_size = {};
  int64_t epochs = 1;
  /// Decides the order of the examples, and the first values of a head and of adapters.
  int64_t seed = 0;
  /// Only weights in whose name this regular expression is found are trained or adapted. A head is always trained.
  std::string trainable = {};
  /// If not 0, the weights stay frozen, and adapters of this rank are trained and then merged into them.
  int64_t lora = 0;

  /// A folder for TensorBoard.
  std::string logdir = {};
  /// A folder in which the run saves its state now and then, and from which it resumes.
  std::string checkpoints = {};

  /// For a graph file, as in ImportOptions; and ops to run first, if it has variables that nothing else sets.
  std::string checkpoint = {};
  bool partial_checkpoint = false;
  std::vector<std::string> inits = {};
  /// For a SavedModel.
  std::string signature = {};
  std::vector<std::string> tags = {};

  SessionOptions session = {};
};

/// A mean over some examples. A loss for numbers, such as the squared error, has no accuracy.
struct Scores {
  double loss = 0;
  std::optional<double> accuracy = {};
};

/// What one step of training gave.
struct StepReport {
  /// Both count from 1.
  int64_t step = 0, epoch = 0;
  /// Before the update.
  Scores batch;
  /// Set by the last step of an epoch.
  std::optional<Scores> whole_epoch = {}, validation = {};
};

/// One run of fine-tuning. `FineTuning({.model = ..., .data = ..., .destination = ...}).finish()` does it all.
class FineTuning {
 public:
  /// Reads the model and the examples, checks them against each other, tries the destination, and resumes if the
  /// folder of checkpoints has one. A checkpoint of another model, data or settings is refused; only `epochs` may rise.
  explicit FineTuning(const FineTuningOptions& options);

  /// Lines for a person: the output, loss, classes and weights that were chosen, and where the run resumes.
  std::vector<std::string> notes() const;
  /// The name of each class, in the order of the outputs; empty if the labels are the classes' own numbers.
  std::vector<std::string> class_names() const;
  /// 0 once the last epoch is over.
  int64_t steps_left() const;

  /// Trains on the next batch. Fails if a loss is NaN or infinite.
  StepReport step();
  /// Saves the state at once, if there is a folder for it.
  void save_checkpoint();
  /// Takes the steps that are left, merges any adapters, and writes the destination, if there is one. If a weight is
  /// not finite, it fails and writes nothing.
  void finish();

  /// The model's weights and its output, which has the head. Adapters count in it only after `finish`.
  Session session() const;
  Value output() const;

 private:
  class Run;
  std::shared_ptr<Run> run_;
};

}  // namespace engine::train
