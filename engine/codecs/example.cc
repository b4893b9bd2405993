// The features of a serialized tf.Example.
#include "engine/codecs/example.h"

#include <algorithm>

#include "engine/core/fail.h"
#include "engine/core/names.h"
#include "proto/example.pb.h"

namespace engine::internal {
namespace {

template <class T, class List>
Tensor to_tensor(std::string_view name, DType dtype, const List& values) {
  if (dtype != dtype_of<T>) fail("the feature '{}' holds {}, not {}", printable(name), dtype_of<T>, dtype);
  Tensor tensor = Tensor::uninitialized(dtype, {int64_t{values.size()}});
  std::copy(values.begin(), values.end(), tensor.values<T>().begin());
  return tensor;
}

}  // namespace

struct Example::Parsed {
  proto::Example message;
};

Example::Example(std::string_view serialized) : parsed_(std::make_shared<Parsed>()) {
  if (serialized.size() > INT32_MAX || !parsed_->message.ParseFromString(serialized)) {
    fail(ErrorCode::data_loss, "this is not a serialized tf.Example");
  }
}

Tensor Example::values(std::string_view name, DType dtype) const {
  // As in a map, the last entry of a name counts.
  const auto* stored = &proto::Example::Feature::default_instance();
  for (const auto& entry : parsed_->message.features().feature()) {
    if (entry.key() == name) stored = &entry.value();
  }
  if (stored->has_float_list()) return to_tensor<float>(name, dtype, stored->float_list().value());
  if (stored->has_int64_list()) return to_tensor<int64_t>(name, dtype, stored->int64_list().value());
  if (stored->has_bytes_list()) return to_tensor<std::string>(name, dtype, stored->bytes_list().value());
  return {};
}

void Example::require_feature(std::string_view name) const {
  std::vector<std::string_view> names;
  for (const auto& entry : parsed_->message.features().feature()) names.emplace_back(entry.key());
  if (std::ranges::find(names, name) != names.end()) return;
  fail(ErrorCode::not_found, "the example has no feature '{}'{}", printable(name), suggest_names(name, names));
}

}  // namespace engine::internal
