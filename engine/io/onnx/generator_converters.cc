// Constants, ranges, patterns and random numbers.
#include <bit>

#include "engine/io/onnx/families.h"
#include "engine/io/onnx/frame.h"
#include "engine/ops/precision.h"
#include "engine/random.h"

namespace engine::internal::onnx {
namespace {

using namespace forms;

Tensor typed_tensor(NodeContext& node, std::string_view name) {
  Tensor tensor = node.tensor(name);
  node.set_output_type(0, static_cast<ElementType>(node.state().attributes.at(name).proto->t().data_type()));
  return tensor;
}

Tensor constant_data(NodeContext& node) {
  if (node.has_attr("value_float")) return node.real("value_float");
  if (node.has_attr("value_floats")) return node.reals("value_floats");
  if (node.has_attr("value_int")) return node.integer("value_int");
  if (node.has_attr("value_ints")) return node.integers("value_ints");
  if (node.has_attr("value_string")) return node.string("value_string");
  if (node.has_attr("value_strings")) return node.strings("value_strings");
  const Attribute* sparse = node.state().attribute("sparse_value", pb::AttributeProto::SPARSE_TENSOR);
  if (sparse == nullptr) return typed_tensor(node, "value");
  return node.state().frame.import.tensors.get(sparse->proto->sparse_tensor());
}

Outputs constant_of_shape(NodeContext& node) {
  const Tensor element = node.has_attr("value") ? typed_tensor(node, "value") : Tensor(0.0f);
  return fill(node.input(0), element.reshaped({}), own_name());
}

Outputs range_of(NodeContext& node) {
  // The 16-bit floats always count in float32.
  if (node.dtype("stash_type", float32) == float64) node.refuse("the stash_type float64");
  const Value start = as_scalar(node.input(0)), limit = as_scalar(node.input(1)), step = as_scalar(node.input(2));
  // Steps that lead away from the limit give nothing, where ours would fail.
  const std::optional<Tensor> known_step = node.known(2);
  const Value reachable = known_step && known_step->item<double>() > 0
                              ? maximum(limit, start)
                              : where(step > 0, maximum(limit, start), minimum(limit, start));
  return range(start, reachable, step, {.name = own_name()});
}

// For each element of the last two axes, its column less its row.
Value diagonal_numbers(const Value& x) { return range(length_of(x, -1)) - expand_dims(range(length_of(x, -2)), 1); }

Outputs eye_like(NodeContext& node) {
  const Value x = ensure_shape(node.input(0), {-1, -1});
  return cast(equal(diagonal_numbers(x), node.integer("k", 0)), node.dtype("dtype", x.dtype()));
}

Outputs triangle(NodeContext& node) {
  const Value x = node.input(0);
  const bool is_upper = node.flag("upper", true);
  if (!node.has_input(1) || node.known_integers(1) == Integers{0}) {
    return matrix_band_part(x, is_upper ? 0 : -1, is_upper ? -1 : 0, own_name());
  }
  const Value diagonals = diagonal_numbers(x), k = as_scalar(node.input(1));
  return where(is_upper ? diagonals >= k : diagonals <= k, x, Tensor(x.dtype(), Shape()));
}

Outputs one_hot_of(NodeContext& node) {
  node.keep_constant(1);
  node.keep_constant(2);
  const Value depth = cast(as_scalar(node.input(1)), int32), values = node.input(2);
  Value indices = cast(node.input(0), int64);
  if (node.opset() >= 11) indices = from_end(indices, cast(depth, int64));
  const Value last = make_op("OneHot", {indices, depth, gather(values, 1), gather(values, 0)});
  return move_axis(last, -1, node.integer("axis", -1));
}

// The seed is a float, whose bits serve as well as its value.
std::optional<int64_t> seed_of(NodeContext& node) {
  return node.has_attr("seed") ? std::optional<int64_t>(std::bit_cast<uint32_t>(node.real("seed"))) : std::nullopt;
}

Outputs random_numbers(NodeContext& node) {
  const bool is_like = node.op().ends_with("Like");
  const Operand dims = is_like ? Operand(shape(node.input(0), int64)) : Operand(node.integers("shape"));
  const DType type = node.dtype("dtype", is_like ? node.input(0).dtype() : float32);
  if (node.op().starts_with("RandomNormal")) {
    return random_normal(dims, {node.real("mean", 0), node.real("scale", 1), type, seed_of(node)});
  }
  return random_uniform(dims, {node.real("low", 0), node.real("high", 1), type, seed_of(node)});
}

Outputs bernoulli(NodeContext& node) {
  const Value p = widened(node.input(0));
  const Value draws = random_uniform(shape(p, int64), {.dtype = p.dtype(), .seed = seed_of(node)});
  return cast(draws < p, node.dtype("dtype", node.input(0).dtype()));
}

Outputs dropout(NodeContext& node) {
  const Value x = node.input(0), ratio = node.optional_input(1);
  const std::optional<int64_t> seed = node.has_attr("seed") ? std::optional(node.integer("seed")) : std::nullopt;
  if (node.opset() < 12) node.real("ratio", 0.5f);  // Those versions never train.
  if (!node.has_input(2) || node.known_integers(2) == Integers{0}) {
    return {x, node.wants_output(1) ? ones_like(x, node.opset() < 10 ? x.dtype() : boolean) : Value()};
  }
  const Value given = ratio.has_value() ? cast(as_scalar(ratio), float32) : constant(0.5f);
  const Value share = where(as_scalar(node.input(2)), given, 0);
  const Value kept = random_uniform(shape(x, int64), {.seed = seed}) >= share;
  return {where(kept, x * cast(1 / (1 - share), x.dtype()), 0), kept};
}

}  // namespace

void register_generator_converters(ConverterTable& table) {
  table.add("Constant", [](NodeContext& node) {
    const Tensor data = constant_data(node);
    return make_op("Const", {}, {{"value", data}, {"dtype", data.dtype()}}, own_name());
  });
  table.add("ConstantOfShape", constant_of_shape);
  table.add("Range", range_of);
  table.add("EyeLike", eye_like);
  table.add("Trilu", triangle);
  table.add("OneHot", one_hot_of);
  for (const char* op : {"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}) {
    table.add(op, random_numbers);
  }
  table.add("Bernoulli", bernoulli);
  table.add("Multinomial", [](NodeContext& node) {
    return multinomial(node.input(0), node.integer("sample_size", 1),
                       {.dtype = node.dtype("dtype", int32), .seed = seed_of(node)});
  });
  table.add("Dropout", dropout);
}

}  // namespace engine::internal::onnx
