// Kernels that clean, hash and split strings, and pad rows of words.
#include <algorithm>

#include "engine/core/unicode.h"
#include "kernels/cpu/each_element.h"
#include "kernels/cpu/text/fingerprint.h"

namespace engine::internal {
namespace {

TensorKernel prepare_lower_case(KernelSetup& /*setup*/) {
  return for_each_element<std::string>([](const std::string& word) { return ascii_lower_case(word); });
}

TensorKernel prepare_as_string(KernelSetup& /*setup*/) {
  return for_each_element<int64_t>([](int64_t number) { return std::to_string(number); });
}

TensorKernel prepare_hash(KernelSetup& setup) {
  return for_each_element<std::string>([buckets = setup.attr<int64_t>("num_buckets")](const std::string& word) {
    return static_cast<int64_t>(fingerprint(word) % buckets);
  });
}

// As Python's str.split: no separator means runs of white space.
void split(std::string_view line, std::string_view separator, int64_t splits_left, std::vector<std::string>& words) {
  constexpr std::string_view kSpace = " \t\n\v\f\r";
  while (true) {
    if (separator.empty()) line.remove_prefix(std::min(line.find_first_not_of(kSpace), line.size()));
    if (separator.empty() && line.empty()) return;
    const size_t end = splits_left-- == 0  ? std::string_view::npos
                       : separator.empty() ? line.find_first_of(kSpace)
                                           : line.find(separator);
    words.emplace_back(line.substr(0, end));
    if (end == std::string_view::npos) return;
    line.remove_prefix(end + separator.size());
  }
}

using Words = std::vector<std::string>;

TensorKernel split_kernel(const std::function<void(std::string_view, std::string_view, Words&)>& split_line) {
  return [split_line](std::span<const Tensor> inputs, std::span<Tensor> outputs) {
    std::vector<std::string> words;
    std::vector<int64_t> places;
    int64_t longest = 0;
    for (int64_t row = 0; row < inputs[0].size(); ++row) {
      const int64_t before = std::ssize(words);
      split_line(inputs[0].values<std::string>()[row], inputs[1].values<std::string>()[0], words);
      for (int64_t column = 0; column < std::ssize(words) - before; ++column)
        places.insert(places.end(), {row, column});
      longest = std::max(longest, std::ssize(words) - before);
    }
    outputs[0] = Tensor(places, {std::ssize(words), 2});
    outputs[1] = Tensor(words);
    outputs[2] = Tensor{inputs[0].size(), longest};
  };
}

TensorKernel prepare_split(KernelSetup& setup) {
  const int64_t most = setup.attr<int64_t>("maxsplit");
  return split_kernel([most](std::string_view line, std::string_view separator, Words& words) {
    split(line, separator, most > 0 ? most : INT64_MAX, words);
  });
}

// At any of the delimiter's bytes, or into single bytes if it has none.
TensorKernel prepare_byte_split(KernelSetup& setup) {
  const bool skips_empty = setup.attr<bool>("skip_empty");
  return split_kernel([skips_empty](std::string_view line, std::string_view delimiters, Words& words) {
    if (delimiters.empty()) {
      for (const char byte : line) words.emplace_back(1, byte);
      return;
    }
    for (size_t begin = 0, end = 0; !line.empty() && begin <= line.size(); begin = end + 1) {
      end = std::min(line.find_first_of(delimiters, begin), line.size());
      if (end > begin || !skips_empty) words.emplace_back(line.substr(begin, end - begin));
    }
  });
}

// Where each row begins among `count` values, and where the last ends.
std::vector<int64_t> row_splits(std::span<const Tensor> partition, int64_t count) {
  std::vector<int64_t> given = partition.back().to_vector<int64_t>();
  require(std::ranges::is_sorted(given) && (given.empty() || given[0] >= 0), "the rows must be in order, from 0 on");
  if (partition.size() == 1) {
    require(!given.empty() && given[0] == 0 && given.back() <= count, "the row splits do not fit {} values", count);
    return given;
  }
  const auto rows = partition[0].item<int64_t>();
  require(std::ssize(given) == count && rows > (given.empty() ? -1 : given.back()) && rows <= INT32_MAX,
          "the row numbers do not fit {} values in {} rows", count, rows);
  std::vector<int64_t> splits(rows + 1);
  for (int64_t row = 0; row <= rows; ++row) splits[row] = std::ranges::lower_bound(given, row) - given.begin();
  return splits;
}

void pad_rows(std::span<const Tensor> inputs, std::span<Tensor> outputs) {
  const Tensor &values = inputs[1], &padding = inputs[2];
  const std::vector<int64_t> splits = row_splits(inputs.subspan(3), values.size());
  int64_t longest = 0;
  for (size_t row = 1; row < splits.size(); ++row) longest = std::max(longest, splits[row] - splits[row - 1]);
  Shape shape = {std::ssize(splits) - 1, longest};
  for (int axis = 0; axis < 2 && inputs[0].rank() > 0; ++axis) {
    if (const int64_t size = inputs[0].to_vector<int64_t>()[axis]; size >= 0) shape.set(axis, size);
  }
  outputs[0] = Tensor::uninitialized(values.dtype(), shape);
  const size_t width = size_of(values.dtype());
  for (int64_t i = 0; i < outputs[0].size(); ++i) {
    const int64_t row = i / shape[1], column = i % shape[1];
    const bool has_value = row + 1 < std::ssize(splits) && splits[row] + column < splits[row + 1];
    const void* from =
        has_value ? static_cast<const char*>(values.data()) + (splits[row] + column) * width : padding.data();
    copy_elements(values.dtype(), from, static_cast<char*>(outputs[0].data()) + i * width, 1);
  }
}

}  // namespace

void register_text_kernels(KernelTable& table) {
  table.add({.op = "StringLower", .prepare_tensors = prepare_lower_case});
  table.add({.op = "AsString", .prepare_tensors = prepare_as_string});
  table.add({.op = "StringToHashBucketFast", .prepare_tensors = prepare_hash});
  table.add({.op = "StringSplitV2", .prepare_tensors = prepare_split});
  table.add({.op = "StringSplit", .prepare_tensors = prepare_byte_split});
  table.add({.op = "RaggedTensorToTensor", .prepare_tensors = [](KernelSetup&) { return pad_rows; }});
}

}  // namespace engine::internal
