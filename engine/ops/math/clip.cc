// Limiting values and norms.
#include "engine/array.h"
#include "engine/graph/operand_types.h"
#include "engine/ops/array/sparse_gradient.h"
#include "engine/ops/math/rules.h"

namespace engine {
namespace {

using namespace internal;

const Value& first_present(const std::vector<Value>& values) {
  return *at_call_site([&] {
    for (const Value& value : values) {
      if (value.has_value()) return &value;
    }
    fail("there is no value to take the global norm of");
  });
}

// The root of a sum of squares. At 0, where the root's slope is infinite, the gradient is 0.
Value root_of(const Value& sum, std::string_view name = {}) {
  const Value is_zero = equal(sum, 0);
  return where(is_zero, 0, sqrt(where(is_zero, 1, sum)), name);
}

// The factor that brings `norm` down to `limit`: exactly 1 if it is within it, even when both are 0 or infinite.
Value shrink_factor(const Value& norm, const Operand& limit) {
  const Value within = norm <= limit;
  return where(within, 1, limit / where(within, 1, norm));
}

// All the elements of `value` but for some zeros. So an embedding's gradient costs by the rows that were gathered.
Value nonzero_part(const Value& value) {
  const std::optional<Rows> rows = rows_of(value);
  const int64_t gathered = rows ? rows->ids.shape()[0] : -1;
  if (!rows || (gathered >= 0 && gathered >= value.shape()[0])) return value;
  // A negative id leaves its row out.
  return unsorted_segment_sum(rows->values, where(rows->ids < 0, -1, unique(rows->ids).second), size(rows->ids));
}

// An embedding's gradient stays sparse, so that an optimizer treats it alike with and without clipping.
Value scaled(const Value& value, const Value& scalar, std::string_view name = {}) {
  const std::optional<Rows> rows = rows_of(value);
  return rows ? table_of({rows->values * scalar, rows->ids, rows->count}, name) : multiply(value, scalar, name);
}

}  // namespace

Value clip_by_value(const Operand& x, const Operand& low, const Operand& high, std::string_view name) {
  const Value input = convert_together({x, low, high})[0];
  const Composite composite(input, name, "clip_by_value");
  return maximum(minimum(input, high), low, composite.result_name());
}

Value clip_by_norm(const Operand& x, const Operand& clip_norm, const Operand& axes, std::string_view name) {
  const Value input = convert_to_tensor(x);
  const Composite composite(input, name, "clip_by_norm");
  const Value summed = axes.has_value() ? input : nonzero_part(input);
  const Value norm = root_of(reduce_sum(square(summed), axes, {.keepdims = axes.has_value()}));
  const Value factor = shrink_factor(norm, clip_norm);
  const bool is_one_factor = factor.shape().rank() == 0;
  return is_one_factor ? scaled(input, factor, composite.result_name())
                       : multiply(input, factor, composite.result_name());
}

Value global_norm(const std::vector<Value>& values, std::string_view name, std::source_location where) {
  note_call_site(where);
  const Value& first = first_present(values);
  const Composite composite(first, name, "global_norm");
  // The squares of 16-bit floats soon overflow, and the values may be of several types.
  DType wide = float32;
  for (const Value& value : values) wide = value.has_value() && value.dtype() == float64 ? float64 : wide;
  std::vector<Value> sums;
  for (const Value& value : values) {
    if (value.has_value()) sums.push_back(reduce_sum(square(cast(nonzero_part(value), wide))));
  }
  return root_of(add_n(sums), composite.result_name());
}

Clipped clip_by_global_norm(const std::vector<Value>& values, const Operand& clip_norm, std::string_view name) {
  const Composite composite(first_present(values), name, "clip_by_global_norm");
  const Value norm = global_norm(values), limit = cast(clip_norm, norm.dtype());
  // `norm - norm` is NaN if the norm is not finite, so that an overflow cannot pass for a zero gradient.
  const Value scale = shrink_factor(norm, limit) + (norm - norm);
  Clipped clipped{.global_norm = norm};
  for (const Value& value : values)
    clipped.values.push_back(value.has_value() ? scaled(value, cast(scale, value.dtype())) : value);
  return clipped;
}

namespace internal {

void register_clip_ops(OpRegistry& registry) {
  registry.add(differentiate_by_lowering({
      .signature = "ClipByValue<T: number>(t: T, clip_value_min: T, clip_value_max: T) -> (output: T)",
      .shape = broadcast_shape,
      .lower = [](const LowerContext& context) -> Values {
        return {maximum(minimum(context.input(0), context.input(2)), context.input(1))};
      },
      .lowers_any_shape = true,
  }));
}

}  // namespace internal
}  // namespace engine
