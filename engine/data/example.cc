// Taking tensors from tf.Example messages.
#include <algorithm>

#include "engine/core/fail.h"
#include "engine/core/names.h"
#include "engine/dataset.h"
#include "proto/example.pb.h"

namespace engine::data {
namespace {

using namespace internal;
using Stored = proto::Example::Feature;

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

template <class T, class List>
Tensor to_tensor(const Feature& feature, const List& values) {
  require(feature.dtype == dtype_of<T>, "the feature '{}' holds {}, not {}", feature.name, dtype_of<T>, feature.dtype);
  Tensor tensor = Tensor::uninitialized(feature.dtype, fitted_shape(feature, values.size()));
  std::copy(values.begin(), values.end(), tensor.values<T>().begin());
  return tensor;
}

Tensor take(const proto::Example& example, const Feature& feature) {
  // As in a map, the last entry of a name counts.
  const Stored* stored = &Stored::default_instance();
  for (const auto& entry : example.features().feature()) {
    if (entry.key() == feature.name) stored = &entry.value();
  }
  if (stored->has_float_list()) return to_tensor<float>(feature, stored->float_list().value());
  if (stored->has_int64_list()) return to_tensor<int64_t>(feature, stored->int64_list().value());
  if (stored->has_bytes_list()) return to_tensor<std::string>(feature, stored->bytes_list().value());
  if (feature.default_value.has_value()) return feature.default_value.clone();
  if (stored != &Stored::default_instance()) return Tensor(feature.dtype, fitted_shape(feature, 0));

  std::vector<std::string_view> names;
  for (const auto& entry : example.features().feature()) names.emplace_back(entry.key());
  fail(ErrorCode::not_found, "the example has no feature '{}'{}", feature.name, suggest_names(feature.name, names));
}

}  // namespace

Tensors parse_example(std::string_view serialized, const std::vector<Feature>& features) {
  std::ranges::for_each(features, check);
  proto::Example example;
  if (serialized.size() > INT32_MAX || !example.ParseFromString(serialized)) {
    fail(ErrorCode::data_loss, "this is not a serialized tf.Example");
  }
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
