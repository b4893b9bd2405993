// Ops that make tensors from a few numbers.
#include <cmath>

#include "engine/math.h"
#include "engine/ops/array/dimensions.h"
#include "engine/ops/array/families.h"
#include "engine/ops/composite.h"
#include "engine/ops/control/static_info.h"

namespace engine::internal {
namespace {

Tensor zero_of(DType dtype) { return {dtype, Shape()}; }

Tensor one_of(DType dtype) {
  check_call(kPlain.contains(dtype), "there is no 1 of type {}", dtype);
  return Tensor(1).cast(dtype);
}

void fill_rule(ShapeContext& context) {
  with_rank(context.input_shape(1), 0, "the value");
  context.set_output(context.listed_shape(0));
}

// The 16-bit floats count in float32, as their kernel does.
template <class T>
int64_t range_length(const NodeView& view) {
  const T start = view.constant(0)->item<T>();
  const T limit = view.constant(1)->item<T>();
  const T delta = view.constant(2)->item<T>();
  require(delta != 0, "the step of a range cannot be 0");
  require(delta > 0 ? start <= limit : start >= limit, "steps of {} do not lead from {} to {}", delta, start, limit);
  if constexpr (std::floating_point<T>) {
    const T length = std::ceil(std::abs((limit - start) / delta));
    require(length < static_cast<T>(INT64_MAX), "the range from {} to {} by {} is too long", start, limit, delta);
    return static_cast<int64_t>(length);
  } else {
    const uint64_t distance = static_cast<uint64_t>(std::max(start, limit)) - std::min(start, limit);
    const uint64_t step = delta > 0 ? delta : 0 - static_cast<uint64_t>(delta);
    const uint64_t length = distance == 0 ? 0 : (distance - 1) / step + 1;
    require(length <= INT64_MAX, "the range from {} to {} by {} is too long", start, limit, delta);
    return static_cast<int64_t>(length);
  }
}

void range_rule(ShapeContext& context) {
  bool known = true;
  for (int i = 0; i < 3; ++i) {
    with_rank(context.input_shape(i), 0, "each bound of a range");
    known &= context.constant(i) != nullptr;
  }
  const DType type = context.output_type();
  const auto length = type == float64     ? range_length<double>
                      : is_floating(type) ? range_length<float>
                      : type == uint64    ? range_length<uint64_t>
                                          : range_length<int64_t>;
  context.set_output({known ? length(context) : -1});
}

void one_hot_rule(ShapeContext& context) {
  with_rank(context.input_shape(1), 0, "the depth");
  with_rank(context.input_shape(2), 0, "on_value");
  with_rank(context.input_shape(3), 0, "off_value");
  const std::optional<int64_t> depth = context.integer(1);
  require(depth.value_or(0) >= 0, "the depth cannot be {}", depth.value_or(0));
  const int64_t axis = context.attr<int64_t>("axis");
  require(axis >= -1, "the axis must be -1 or more, but is {}", axis);
  const Shape& indices = context.input_shape(0);
  if (!indices.has_rank()) return;
  context.set_output(insert_dim(indices, wrap_axis(axis, indices.rank() + 1), depth.value_or(-1)));
}

Values one_hot_gradient(const GradientContext& context) {
  const Value on = one_hot(context.input(0), context.input(1),
                           {.axis = context.attr<int64_t>("axis"), .dtype = context.output_type()});
  return {{}, {}, reduce_sum(context.grad() * on), reduce_sum(context.grad() * (1 - on))};
}

Value filled_like(const Operand& input, DType dtype, const char* op, Tensor (*element)(DType), std::string_view name) {
  const Value x = convert_to_tensor(input);
  if (dtype == DType::invalid || dtype == x.dtype()) return make_op(op, {x}, {}, name);
  return fill(shape(x), element(dtype), name.empty() ? op : name);
}

Lowering fill_with(Tensor (*element)(DType)) {
  return [element](const LowerContext& context) -> Values {
    const DType type = context.output_type();
    if (type == DType::variant) return {make_op("_ZeroVariant", context.inputs())};
    require(type != DType::resource, "there are no zeros of type {}", type);
    return {fill(shape(context.input(), int64), element(type))};
  };
}

}  // namespace

void register_generator_ops(OpRegistry& registry) {
  registry.add({.signature = "Fill<T: any, index_type: index>(const dims: index_type, value: T) -> (output: T)",
                .shape = fill_rule,
                .gradient = [](const GradientContext& context) -> Values { return {{}, reduce_sum(context.grad())}; },
                .moves_elements = true});
  registry.add({.signature = "ZerosLike<T: any>(x: T) -> (y: T)",
                .shape = [](ShapeContext& context) { context.output() = static_info_of(context.node().input(0)); },
                .gradient = no_gradient,
                .lower = fill_with(zero_of)});
  registry.add({.signature = "OnesLike<T: plain>(x: T) -> (y: T)",
                .shape = same_shape,
                .gradient = no_gradient,
                .lower = fill_with(one_of)});
  registry.add(
      {.signature = "Range<Tidx: number>(const start: Tidx, const limit: Tidx, const delta: Tidx) -> (output: Tidx)",
       .shape = range_rule,
       .gradient = no_gradient});
  registry.add({.signature = "OneHot<T: any, TI: index|uint8|int8>"
                             "(indices: TI, const depth: int32, on_value: T, off_value: T) -> (output: T)",
                .attrs = {{"axis", -1}},
                .shape = one_hot_rule,
                .gradient = one_hot_gradient,
                .moves_elements = true});
}

}  // namespace engine::internal

namespace engine {

using namespace internal;

Value fill(const Operand& dims, const Operand& value, std::string_view name) {
  return make_op("Fill", {dims, value}, {}, name);
}

Value zeros(const Operand& shape, DType dtype, std::string_view name) {
  return fill(shape, zero_of(dtype), name.empty() ? "zeros" : name);
}

Value ones(const Operand& shape, DType dtype, std::string_view name) {
  return fill(shape, one_of(dtype), name.empty() ? "ones" : name);
}

Value zeros_like(const Operand& input, DType dtype, std::string_view name) {
  return filled_like(input, dtype, "ZerosLike", zero_of, name);
}

Value ones_like(const Operand& input, DType dtype, std::string_view name) {
  return filled_like(input, dtype, "OnesLike", one_of, name);
}

Value range(const Operand& start, const Operand& limit, const Operand& delta, const RangeOptions& options) {
  const Operands bounds = {limit.has_value() ? start : 0, limit.has_value() ? limit : start,
                           delta.has_value() ? delta : 1};
  Attrs attrs;
  if (options.dtype != DType::invalid) attrs = {{"Tidx", options.dtype}};
  return make_op("Range", bounds, std::move(attrs), options.name);
}

Value eye(const Operand& num_rows, const EyeOptions& options) {
  const Value rows = convert_to_tensor(num_rows);
  const Composite composite(rows, options.name, "eye");
  const Value columns = options.num_columns.has_value() ? convert_to_tensor(options.num_columns) : rows;
  const Value matrix = one_hot(range(rows), cast(columns, int32), {.dtype = options.dtype});
  if (!options.batch_shape.has_value()) return composite.result(matrix);
  const Value batch = convert_to_tensor(options.batch_shape);
  return broadcast_to(matrix, concat({cast(batch, int32), shape(matrix)}, 0), composite.result_name());
}

Value one_hot(const Operand& indices, const Operand& depth, const OneHotOptions& options) {
  const Value positions = convert_to_tensor(indices);
  const Scope scope = scope_of(positions);
  Operands levels = {options.on_value, options.off_value};
  std::erase_if(levels, [](const Operand& level) { return !level.has_value(); });
  DType dtype = options.dtype;
  if (dtype == DType::invalid) dtype = levels.empty() ? float32 : convert_together(levels)[0].dtype();
  return make_op("OneHot",
                 {positions, depth, options.on_value.has_value() ? options.on_value : one_of(dtype),
                  options.off_value.has_value() ? options.off_value : zero_of(dtype)},
                 {{"axis", options.axis}, {"T", dtype}}, options.name);
}

}  // namespace engine
