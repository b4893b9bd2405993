// Taking tensors from tf.Example messages.
#include <algorithm>

#include "engine/codecs/example.h"
#include "engine/core/fail.h"
#include "engine/dataset.h"

namespace engine::data {
namespace {

using namespace internal;

void check(const Feature& feature) {
  const DType type = feature.dtype;
  require(type == float32 || type == int64 || type == DType::string,
          "the feature '{}' cannot be {}: a tf.Example holds float32, int64 and string", feature.name, type);
  require(feature.shape.has_rank() && std::ranges::count(feature.shape, -1) <= 1,
          "the feature '{}' may have one unknown dimension, not the shape {}", feature.name, feature.shape);
  const Tensor& fallback = feature.default_value;
  require(!fallback.has_value() || (fallback.dtype() == type && fallback.shape().is_compatible_with(feature.shape)),
          "the feature '{}' is {} {}, but its default value is {} {}", feature.name, type, feature.shape,
          fallback.dtype(), fallback.shape());
}

// The feature's shape for `count` values.
Shape fitted_shape(const Feature& feature, int64_t count) {
  Shape shape = feature.shape;
  const int64_t axis = std::ranges::find(shape, -1) - shape.begin();
  if (axis < shape.rank()) {
    shape.set(axis, 1);
    shape.set(axis, count / std::max<int64_t>(shape.num_elements(), 1));
  }
  require(shape.num_elements() == count, "the feature '{}' has {} values, which do not fit the shape {}", feature.name,
          count, feature.shape);
  return shape;
}

Tensor take(const Example& example, const Feature& feature) {
  const Tensor values = example.values(feature.name, feature.dtype);
  if (values.has_value()) return values.reshaped(fitted_shape(feature, values.size()));
  if (feature.default_value.has_value()) return feature.default_value.clone();
  example.require_feature(feature.name);
  return Tensor(feature.dtype, fitted_shape(feature, 0));
}

}  // namespace

Tensors parse_example(std::string_view serialized, const std::vector<Feature>& features) {
  std::ranges::for_each(features, check);
  const Example example(serialized);
  Tensors tensors;
  for (const Feature& feature : features) tensors.push_back(take(example, feature));
  return tensors;
}

Dataset from_tfrecord(const std::vector<std::string>& paths, const std::vector<Feature>& features) {
  require(!features.empty(), "from_tfrecord needs at least one feature; leave the list out to get whole records");
  std::vector<Feature> kept = features;
  for (Feature& feature : kept) {
    check(feature);
    feature.default_value = feature.default_value.owned();
  }
  return from_tfrecord(paths).map(
      [kept](const Tensors& record) { return parse_example(record[0].values<std::string>()[0], kept); });
}

}  // namespace engine::data
