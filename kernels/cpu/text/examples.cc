// Kernels that parse the dense features of tf.Example messages.
#include <algorithm>

#include "engine/codecs/example.h"
#include "engine/core/files.h"
#include "engine/core/names.h"
#include "engine/core/shape_math.h"
#include "engine/device/kernel.h"

namespace engine::internal {
namespace {

// One example's values of a feature. With a variable length the default is the padding, and is not used here.
Tensor row_of(const Example& example, const std::string& key, const Shape& shape, const Tensor& fallback) {
  Tensor values = example.values(key, fallback.dtype());
  const bool is_fixed = shape.is_fully_defined();
  if (!values.has_value()) {
    if (is_fixed && fallback.size() > 0) return fallback;
    if (is_fixed) example.require_feature(key);
    values = Tensor(fallback.dtype(), {0});
  }
  const int64_t step = (is_fixed ? shape : sub_shape(shape, 1)).num_elements();
  if (is_fixed || step == 0 ? values.size() == step : values.size() % step == 0) return values;
  fail("the feature '{}' has {} values, which do not fit the shape {}", printable(key), values.size(), shape);
}

Tensor join_rows(const std::vector<Tensor>& rows, const Shape& batch, Shape shape, const Tensor& padding) {
  if (!shape.is_fully_defined()) {
    int64_t longest = 0;
    for (const Tensor& row : rows) longest = std::max(longest, row.size());
    shape.set(0, longest / std::max<int64_t>(sub_shape(shape, 1).num_elements(), 1));
  }
  const DType type = padding.dtype();
  Tensor joined = Tensor::uninitialized(type, concat_shapes(batch, shape));
  if (joined.size() == 0) return joined;
  char* next = static_cast<char*>(joined.data());
  const auto append = [&](const Tensor& part) {
    if (part.size() > 0) copy_elements(type, part.data(), next, part.size());
    next += part.byte_size();
  };
  const int64_t length = shape.num_elements();
  for (const Tensor& row : rows) {
    append(row);
    for (int64_t i = row.size(); i < length; ++i) append(padding);
  }
  return joined;
}

void parse(const std::vector<std::string>& keys, const std::vector<Shape>& shapes, std::span<const Tensor> inputs,
           std::span<Tensor> outputs) {
  require(keys.size() == shapes.size(), "there are {} keys for {} dense features", keys.size(), shapes.size());
  const std::span<const Tensor> defaults = inputs.last(keys.size());
  std::vector<std::vector<Tensor>> rows(keys.size());
  for (int64_t row = 0; row < inputs[0].size(); ++row) {
    about(text("example {}", row), [&] {
      const Example example(inputs[0].values<std::string>()[row]);
      for (size_t i = 0; i < keys.size(); ++i) rows[i].push_back(row_of(example, keys[i], shapes[i], defaults[i]));
    });
  }
  for (size_t i = 0; i < keys.size(); ++i) outputs[i] = join_rows(rows[i], inputs[0].shape(), shapes[i], defaults[i]);
}

// The keys are `fixed_keys` and those in `count` inputs from `first` on.
TensorKernel parser(const KernelSetup& setup, int first, int64_t count, std::vector<std::string> fixed_keys = {}) {
  return [=, shapes = setup.attr<std::vector<Shape>>("dense_shapes")](std::span<const Tensor> inputs,
                                                                      std::span<Tensor> outputs) {
    std::vector<std::string> keys = fixed_keys;
    for (const Tensor& input : inputs.subspan(first, count)) {
      std::ranges::copy(input.values<std::string>(), std::back_inserter(keys));
    }
    parse(keys, shapes, inputs, outputs);
  };
}

}  // namespace

void register_example_kernels(KernelTable& table) {
  table.add({.op = "ParseExample",
             .prepare_tensors = [](KernelSetup& setup) { return parser(setup, 2, setup.attr<int64_t>("Ndense")); }});
  table.add({.op = "ParseExampleV2", .prepare_tensors = [](KernelSetup& setup) { return parser(setup, 3, 1); }});
  table.add({.op = "ParseSingleExample", .prepare_tensors = [](KernelSetup& setup) {
               return parser(setup, 0, 0, setup.attr<std::vector<std::string>>("dense_keys"));
             }});
}

}  // namespace engine::internal
