// The examples of a run, checked against the model's inputs and held in memory.
#pragma once

#include <functional>

#include "engine/tuning/elements.h"
#include "engine/tuning/tuned_model.h"

namespace engine::internal::tuning {

struct Examples {
  std::vector<Value> fed;
  // A tensor for each of `fed`, in its type.
  std::function<std::vector<Tensor>(Rows)> take;
  // Numbers or words, as they were stored, with a row for each example.
  Tensor labels;
  std::string labels_name;
  // To begin a message about them.
  std::string labels_place;
  std::vector<int64_t> lines;  // Of each row of a CSV file.
  uint32_t checksum = 0;
  std::vector<std::string> notes;

  int64_t size() const { return labels.shape()[0]; }
};

// `labels` may be empty, for the default.
Examples read_arrays(const train::ExampleSource& source, const std::string& labels, const TunedModel& model);
Examples read_texts(const train::ExampleSource& source, const train::FineTuningOptions& options,
                    const TunedModel& model);

// The same as `take`, but with the last row repeated up to a batch size that the model fixes.
std::vector<Tensor> feeds_for(const Examples& examples, Rows rows, const TunedModel& model);

// The model's output for one example.
Tensor predict(const Examples& examples, int64_t row, const TunedModel& model);

// The name to use among `names`, which are those of the arrays or columns that no input takes.
std::string default_labels(const std::vector<std::string>& names);

}  // namespace engine::internal::tuning
