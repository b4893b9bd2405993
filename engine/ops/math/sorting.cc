// sort and argsort, as a TopKV2 of the whole axis.
#include "engine/sorting.h"

#include "engine/ops/array/dimensions.h"
#include "engine/ops/math/rules.h"

namespace engine {

using namespace internal;

namespace {

// Its own inverse.
Value swapped_with_last(const Value& x, int64_t axis) {
  if (axis == -1 || (x.shape().has_rank() && axis == x.shape().rank() - 1)) return x;
  const Value axes = range(rank(x)), last = rank(x) - 1;
  // Looking the axis up fails the run if it is out of range.
  const Value chosen = index(axes, {static_cast<int32_t>(axis)});
  return transpose(x, where(equal(axes, chosen), last, where(equal(axes, last), chosen, axes)));
}

Value ordered(const Operand& operand, const SortOptions& options, bool gives_positions) {
  const Value x = convert_to_tensor(operand);
  at_call_site([&] {
    require_min_rank(x.shape(), 1, "the input");
    wrap_axis(options.axis, x.shape().has_rank() ? x.shape().rank() : Shape::kMaxRank);
  });
  const Composite composite(x, options.name, gives_positions ? "argsort" : "sort");
  const Value rows = swapped_with_last(x.dtype() == DType::boolean ? cast(x, int32) : x, options.axis);
  const Value length = dimension(rows, -1);
  // Reversing before and after keeps ties in order. Negating would put NaN first, and overflow the lowest integer.
  const auto turned = [&](const Value& value) { return options.descending ? value : reverse(value, {-1}); };
  const TopK top = top_k(turned(rows), length);
  const Value found = !gives_positions ? top.values : options.descending ? top.indices : length - 1 - top.indices;
  const Value result = ensure_shape(swapped_with_last(turned(found), options.axis), x.shape());
  return composite.result(result, gives_positions ? int32 : x.dtype());
}

}  // namespace

Value sort(const Operand& x, const SortOptions& options) { return ordered(x, options, false); }

Value argsort(const Operand& x, const SortOptions& options) { return ordered(x, options, true); }

}  // namespace engine
