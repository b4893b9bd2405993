// Sampling with temperature, top-k and top-p. Each filter finds the least logit that it keeps, so none reorders a row.
#include "engine/sampling.h"

#include <cmath>
#include <limits>

#include "engine/control_flow.h"
#include "engine/math.h"
#include "engine/ops/array/dimensions.h"
#include "engine/ops/composite.h"
#include "engine/ops/precision.h"
#include "engine/random.h"

namespace engine::nn {

using namespace internal;

namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// A language model's nucleus is nearly always among so many tokens, which are far cheaper to find than all are to sort.
constexpr int64_t kLikelyNucleus = 256;

Value largest(const Value& logits, int64_t count) {
  const auto most = static_cast<int32_t>(std::min<int64_t>(count, INT32_MAX));
  return top_k(logits, minimum(dimension(logits, 1), most)).values;
}

Value without_those_below(const Value& logits, const Value& kept) {
  return where(logits >= reduce_min(kept, 1, {.keepdims = true}), logits, -kInfinity);
}

// In float64, or a running sum would stop growing in the long tail.
Value weights_of(const Value& logits) { return cast(exp(logits), float64); }

// The least logit of each row's nucleus. The largest of each row is 0.
Value nucleus_floor(const Value& logits, double top_p) {
  const Value wanted = top_p * reduce_sum(weights_of(logits), 1, {.keepdims = true});
  const auto floor_among = [&](const Value& sorted) {
    const Value is_needed = cumsum(weights_of(sorted), 1, {.exclusive = true}) < wanted;
    return reduce_min(where(is_needed, sorted, 0), 1, {.keepdims = true});
  };
  const Value head = largest(logits, kLikelyNucleus);
  return cond(
      reduce_all(reduce_sum(weights_of(head), 1, {.keepdims = true}) >= wanted), [&] { return floor_among(head); },
      [&] { return floor_among(largest(logits, INT32_MAX)); });
}

}  // namespace

Value sample(const Operand& logits, const SampleOptions& options) {
  const Value given = convert_to_tensor(logits);
  check_call(is_floating(given.dtype()) && given.shape().rank() != 0,
             "the logits must be floats of shape [..., classes], not {} {}", given.dtype(), given.shape());
  check_call(options.temperature >= 0 && options.temperature <= std::numeric_limits<float>::max(),
             "the temperature must be finite and at least 0, not {}", options.temperature);
  check_call(options.top_k >= 0, "top_k cannot be {}", options.top_k);
  check_call(options.top_p > 0 && options.top_p <= 1, "top_p must be above 0 and at most 1, not {}", options.top_p);
  const Composite composite(given, options.name, "sample");
  if (options.temperature < std::numeric_limits<float>::min()) return composite.result(argmax(given, -1));

  Value rows = reshape(widened(given), {-1, dimension(given, -1)});
  const double most = rows.dtype() == float64 ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
  rows = where(is_nan(rows), -kInfinity, minimum(rows, most));
  // Shifted first, so that a small temperature overflows only the losers.
  rows = (rows - reduce_max(rows, 1, {.keepdims = true})) / options.temperature;
  if (options.top_k > 0) rows = without_those_below(rows, largest(rows, options.top_k));
  if (options.top_p < 1) rows = without_those_below(rows, nucleus_floor(rows, options.top_p));
  const Value drawn = multinomial(rows, 1, {.seed = options.seed});
  return composite.result(reshape(drawn, index(shape(given), {Slice{.stop = -1}})));
}

}  // namespace engine::nn
