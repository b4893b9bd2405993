// Dense, pooling, dropout and embedding layers.
#include <numeric>
#include <utility>

#include "engine/array.h"
#include "engine/core/fail.h"
#include "engine/core/shape_math.h"
#include "engine/layers.h"
#include "engine/math.h"
#include "engine/train/layers/support.h"

namespace engine::layers {

using namespace internal;

Dense::Dense(int64_t units, DenseOptions options)
    : Layer("dense", options.name), units_(positive(units, "units")), options_(std::move(options)) {
  options_.kernel_initializer = or_glorot(options_.kernel_initializer);
  options_.bias_initializer = or_zeros(options_.bias_initializer);
}

Value Dense::call(const Value& input, Mode /*mode*/) const {
  const int64_t features = feature_count(input, 0, "[..., features]");
  const Variable kernel = weight("kernel", {features, units_}, input.dtype(), options_.kernel_initializer);
  const Variable bias =
      options_.use_bias ? weight("bias", {units_}, input.dtype(), options_.bias_initializer) : Variable();
  return options_.activation(affine(input, kernel, bias));
}

MaxPool::MaxPool(nn::PoolOptions options) : Layer("max_pool", options.name), options_(std::move(options)) {
  options_.name.clear();
}

Value MaxPool::call(const Value& input, Mode /*mode*/) const { return nn::max_pool(input, options_); }

AvgPool::AvgPool(nn::PoolOptions options) : Layer("avg_pool", options.name), options_(std::move(options)) {
  options_.name.clear();
}

Value AvgPool::call(const Value& input, Mode /*mode*/) const { return nn::avg_pool(input, options_); }

GlobalAvgPool::GlobalAvgPool(std::string_view name) : Layer("global_avg_pool", name) {}

Value GlobalAvgPool::call(const Value& input, Mode /*mode*/) const {
  require(input.shape().rank() >= 3, "the input must have the shape [batch, positions..., channels], not {}",
          input.shape());
  std::vector<int32_t> axes(input.shape().rank() - 2);
  std::iota(axes.begin(), axes.end(), 1);
  return reduce_mean(input, axes);
}

Flatten::Flatten(std::string_view name) : Layer("flatten", name) {}

Value Flatten::call(const Value& input, Mode /*mode*/) const {
  require(input.shape().rank() != 0, "the input must have a batch axis, but is a scalar");
  const int64_t features = sub_shape(input.shape(), 1).num_elements();
  if (features > 0) return reshape(input, {-1, features});
  return reshape(input, {dimension(input, 0), reduce_prod(index(shape(input), {Slice{1}}))});
}

Dropout::Dropout(double rate, const DropoutOptions& options)
    : Layer("dropout", options.name), rate_(fraction(rate, "the dropout rate")), seed_(options.seed) {}

Value Dropout::call(const Value& input, Mode mode) const {
  return rate_ > 0 && mode == Mode::training ? nn::dropout(input, rate_, {.seed = seed_}) : input;
}

Embedding::Embedding(int64_t count, int64_t size, EmbeddingOptions options)
    : Layer("embedding", options.name),
      shape_{positive(count, "count"), positive(size, "size")},
      options_(std::move(options)) {
  if (!options_.initializer) options_.initializer = random_uniform_initializer();
}

Value Embedding::call(const Value& input, Mode /*mode*/) const {
  require(is_integer(input.dtype()), "the ids must be integers, not {}", input.dtype());
  const Variable table = weight("embeddings", shape_, options_.dtype, options_.initializer);
  return gather(table, input.dtype() == int32 ? input : cast(input, int64));
}

}  // namespace engine::layers
