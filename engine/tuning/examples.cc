// Matching arrays to a model's inputs by name.
#include "engine/tuning/examples.h"

#include <algorithm>

#include "engine/core/fail.h"
#include "engine/core/files.h"
#include "engine/core/names.h"
#include "engine/core/unicode.h"

namespace engine::internal::tuning {
namespace {

NamedTensors arrays_in(const std::string& path) {
  const std::string name = ascii_lower_case(path);
  require(!name.ends_with(".csv") && !name.ends_with(".tsv"),
          "{}: a table of texts needs a tokenizer; arrays of numbers go in an .npz file", path);
  return name.ends_with(".safetensors") ? read_safetensors(path).tensors : read_npz(path);
}

void require_fit(const Tensor& array, const Input& input) {
  const DType dtype = input.value.dtype();
  Shape batch = array.shape();
  if (batch.rank() > 0) batch.set(0, -1);
  require(batch.is_compatible_with(input.value.shape()), "the array '{}' has the shape {}, but the model takes {}",
          input.name, array.shape(), input.value.shape());
  require((dtype == DType::string) == (array.dtype() == DType::string), "the array '{}' is {}, but the model takes {}",
          input.name, array.dtype(), dtype);
  if (const std::optional<double> misfit = first_misfit(array, dtype)) {
    fail("the array '{}' holds {}, which does not fit the input's type, {}", input.name, *misfit, dtype);
  }
}

Examples match(const NamedTensors& arrays, const std::string& labels, const TunedModel& model) {
  std::vector<std::string> names, spare;
  for (const auto& [name, array] : arrays) {
    names.push_back(name);
    if (std::ranges::count(model.inputs(), name, &Input::name) == 0) spare.push_back(name);
  }
  std::vector<std::pair<Input, Tensor>> columns;
  for (const Input& input : model.inputs()) {
    auto array = arrays.find(input.name);
    if (array == arrays.end()) array = arrays.find(input.value.name());
    if (array != arrays.end()) {
      columns.emplace_back(input, array->second.owned());
      std::erase(spare, array->first);
    } else if (!input.is_optional) {
      fail(ErrorCode::not_found, "there is no array for the model's input '{}'; there are {}", input.name,
           quoted_list(names));
    }
  }
  Examples examples;
  examples.labels_name = labels.empty() ? default_labels(spare) : labels;
  if (!arrays.contains(examples.labels_name)) {
    fail(ErrorCode::not_found, "there is no array '{}' for the labels; there are {}", labels, quoted_list(names));
  }
  examples.labels = arrays.at(examples.labels_name).owned();
  require(examples.labels.rank() > 0 && examples.labels.size() > 0,
          "there are no examples: the labels '{}' have the shape {}", examples.labels_name, examples.labels.shape());
  examples.checksum = extend_checksum(0, examples.labels);
  for (const auto& [input, array] : columns) {
    if (array.rank() > 0 && array.shape()[0] != examples.size()) {
      fail("the array '{}' has {} rows, but the labels '{}' have {}", input.name, array.shape()[0],
           examples.labels_name, examples.size());
    }
    require_fit(array, input);
    examples.fed.push_back(input.value);
    examples.checksum = extend_checksum(examples.checksum, array);
  }
  // Converted a batch at a time, since images of bytes would take four times the memory as floats.
  examples.take = [columns](Rows rows) {
    std::vector<Tensor> batch;
    batch.reserve(columns.size());
    for (const auto& [input, array] : columns) {
      batch.push_back((array.rank() > 0 ? take_rows(array, rows) : array).cast(input.value.dtype()));
    }
    return batch;
  };
  return examples;
}

}  // namespace

Examples read_arrays(const train::ExampleSource& source, const std::string& labels, const TunedModel& model) {
  const std::string* path = std::get_if<std::string>(&source);
  const NamedTensors arrays = path != nullptr ? arrays_in(*path) : std::get<NamedTensors>(source);
  const std::string place = path != nullptr ? *path : "the examples";
  Examples examples;
  about(place, [&] { examples = match(arrays, labels, model); });
  examples.labels_place = text("{}, array '{}'", place, printable(examples.labels_name));
  return examples;
}

std::vector<Tensor> feeds_for(const Examples& examples, Rows rows, const TunedModel& model) {
  std::vector<int64_t> filled(rows.begin(), rows.end());
  filled.resize(std::max(std::ssize(rows), model.fixed_batch_size()), rows.back());
  return examples.take(filled);
}

Tensor predict(const Examples& examples, int64_t row, const TunedModel& model) {
  const Callable forward = model.session().compile({.feeds = examples.fed, .fetches = {model.output()}});
  return forward.run(feeds_for(examples, {&row, 1}, model))[0];
}

std::string default_labels(const std::vector<std::string>& names) {
  if (names.size() == 1) return names[0];
  for (const char* usual : {"labels", "label", "y"}) {
    if (std::ranges::count(names, usual) > 0) return usual;
  }
  fail("name the labels; beside the inputs there are {}", quoted_list(names));
}

}  // namespace engine::internal::tuning
