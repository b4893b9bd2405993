// TensorStream's ops as ours. Where they differ from TensorFlow's, it is because they are Ruby's arithmetic.
#include <map>

#include "engine/array.h"
#include "engine/control_flow.h"
#include "engine/core/names.h"
#include "engine/graph/build.h"
#include "engine/inputs.h"
#include "engine/io/tensor_stream/node.h"
#include "engine/linalg.h"
#include "engine/math.h"
#include "engine/random.h"

namespace engine::internal::tensor_stream {
namespace {

using Names = std::map<std::string_view, const char*>;

// Their inputs are the same.
const Names& renamed() {
  static const Names names = {{"abs", "Abs"},
                              {"acos", "Acos"},
                              {"add_n", "AddN"},
                              {"apply_adadelta", "ApplyAdadelta"},
                              {"apply_adam", "ApplyAdam"},
                              {"apply_gradient_descent", "ApplyGradientDescent"},
                              {"apply_rms_prop", "ApplyRMSProp"},
                              {"asin", "Asin"},
                              {"assign_add", "AssignAdd"},
                              {"assign_sub", "AssignSub"},
                              {"atan", "Atan"},
                              {"bias_add", "BiasAdd"},
                              {"bias_add_grad", "BiasAddGrad"},
                              {"broadcast_gradient_args", "BroadcastGradientArgs"},
                              {"ceil", "Ceil"},
                              {"cos", "Cos"},
                              {"exp", "Exp"},
                              {"floor", "Floor"},
                              {"gather", "Gather"},
                              {"identity", "Identity"},
                              {"invert_permutation", "InvertPermutation"},
                              {"log", "Log"},
                              {"log1p", "Log1p"},
                              {"log_softmax", "LogSoftmax"},
                              {"logical_and", "LogicalAnd"},
                              {"neg", "Neg"},
                              {"negate", "Neg"},
                              {"rank", "Rank"},
                              {"reciprocal", "Reciprocal"},
                              {"relu6", "Relu6"},
                              {"reshape", "Reshape"},
                              {"rsqrt", "Rsqrt"},
                              {"select", "SelectV2"},
                              {"setdiff1d", "ListDiff"},
                              {"shape_n", "ShapeN"},
                              {"sigmoid", "Sigmoid"},
                              {"sign", "Sign"},
                              {"sin", "Sin"},
                              {"softmax", "Softmax"},
                              {"softmax_cross_entropy_with_logits", "SoftmaxCrossEntropyWithLogits"},
                              {"softmax_cross_entropy_with_logits_v2", "SoftmaxCrossEntropyWithLogits"},
                              {"sparse_softmax_cross_entropy_with_logits", "SparseSoftmaxCrossEntropyWithLogits"},
                              {"sqrt", "Sqrt"},
                              {"square", "Square"},
                              {"stop_gradient", "StopGradient"},
                              {"tan", "Tan"},
                              {"tanh", "Tanh"},
                              {"tile", "Tile"},
                              {"where", "SelectV2"}};
  return names;
}

// Their operands may be of two types.
const Names& binary() {
  static const Names names = {{"add", "AddV2"},
                              {"equal", "Equal"},
                              {"floor_mod", "FloorMod"},
                              {"greater", "Greater"},
                              {"greater_equal", "GreaterEqual"},
                              {"less", "Less"},
                              {"less_equal", "LessEqual"},
                              {"max", "Maximum"},
                              {"maximum", "Maximum"},
                              {"min", "Minimum"},
                              {"minimum", "Minimum"},
                              {"mod", "FloorMod"},
                              {"mul", "Mul"},
                              {"not_equal", "NotEqual"},
                              {"pow", "Pow"},
                              {"squared_difference", "SquaredDifference"},
                              {"sub", "Sub"}};
  return names;
}

Values promoted(const Call& call) {
  const Value x = call.input(0), y = call.input(1);
  if (x.dtype() == y.dtype()) return {x, y};
  const auto order = [](DType type) { return std::pair(is_floating(type), size_of(type)); };
  const DType type = order(x.dtype()) < order(y.dtype()) ? y.dtype() : x.dtype();
  return {cast(x, type), cast(y, type)};
}

Value quotient(const Call& call) {
  const Values in = promoted(call);
  return is_floating(in[0].dtype()) ? divide(in[0], in[1]) : floordiv(in[0], in[1]);
}

Value whole_quotient(const Call& call) {
  const Value exact = quotient(call);
  return is_floating(exact.dtype()) ? sign(exact) * floor(abs(exact)) : exact;
}

Value round_half_away(const Call& call) {
  const Value x = call.input(), nearest = round(x);
  return where(equal(abs(x - nearest), 0.5), x + sign(x) * 0.5, nearest);
}

// A limit of zero makes the start the limit.
Value ruby_range(const Call& call) {
  const Value start = call.input(0), limit = call.input(1), is_short = equal(limit, 0);
  return range(where(is_short, zeros_like(start), start), where(is_short, start, limit), call.input(2));
}

// The inputs are the conditions, the default and the branches. The last condition that holds decides.
Value choose(const Call& call) {
  if (call.follows_update) fail(ErrorCode::unimplemented, "a choice between updates of variables");
  const Value conditions = reshape(call.input(0), {-1});
  Value chosen = call.input(1);
  for (int i = 2; i < call.count(); ++i) {
    Value other = chosen;
    chosen = cond(gather(conditions, i - 2), Branch([&] { return call.input(i); }), Branch([&] { return other; }));
  }
  return chosen;
}

// One of several outputs, or else a row.
Value pick(const Call& call) {
  const Value first = call.input(0);
  const Values& outputs = call.inputs[0];
  if (first.operation().type() != "IdentityN") {
    return gather(first, floormod(call.input(1), gather(shape(first), 0)));
  }
  const std::optional<Tensor> index = call.input(1).static_value();
  require(index && index->item<int64_t>() >= 0 && index->item<int64_t>() < std::ssize(outputs),
          "the index must be a constant below {}", outputs.size());
  return outputs[index->item<int64_t>()];
}

Value stitch(const Call& call) {
  return dynamic_stitch(call.input_list(0, call.count() / 2), call.input_list(call.count() / 2));
}

// A scalar stands for a vector's length.
Value dims_of(const Call& call) { return reshape(call.input(0), {-1}); }

Value constant_of(const Call& call) {
  const Tensor value = call.constant_value();
  const Shape declared = call.declared_shape();
  if (value.rank() > 0 || !declared.is_fully_defined() || declared.rank() == 0) {
    return constant(value, {.name = call.name});
  }
  return fill(std::vector<int64_t>(declared.begin(), declared.end()), value);
}

Value variable_of(const Call& call) {
  const Attrs attrs = {{"dtype", call.type("data_type", float32)}, {"shape", call.declared_shape()}};
  return make_op("VariableV2", {}, attrs, call.name);
}

ReduceOptions reducing(const Call& call) { return {.keepdims = call.attr("keepdims", false)}; }

Value extreme_index(const char* op, const Call& call) {
  const Value axis = call.has(1) ? call.input(1) : constant(call.attr<int32_t>("dimension", 0));
  return make_op(op, {call.input(), axis}, {{"output_type", call.type("output_type", int32)}});
}

Value convolve(const char* op, const Call& call) {
  const Attrs attrs = {{"strides", call.integers("strides")},
                       {"padding", yaml::scalar(entry_of(call.attrs, "padding"))}};
  return make_op(op, call.input_list(), attrs);
}

RandomNormalOptions normal(const Call& call) {
  return {.mean = call.attr("mean", 0.0), .stddev = call.attr("stddev", 1.0), .dtype = call.type("dtype", float32)};
}

Value uniform(const Call& call) {
  const DType type = call.type("dtype", float32);
  return random_uniform(dims_of(call), {.minval = Tensor(call.attr("minval", 0.0)).cast(type),
                                        .maxval = Tensor(call.attr("maxval", 1.0)).cast(type),
                                        .dtype = type});
}

using C = const Call&;

const std::map<std::string_view, Value (*)(C)>& built() {
  static const std::map<std::string_view, Value (*)(C)> converters = {
      {"apply_momentum",
       [](C c) { return make_op("ApplyMomentum", c.input_list(), {{"use_nesterov", c.attr("use_nesterov", false)}}); }},
      {"argmax", [](C c) { return extreme_index("ArgMax", c); }},
      {"argmin", [](C c) { return extreme_index("ArgMin", c); }},
      {"assign", [](C c) { return make_op("Assign", c.input_list(), {{"validate_shape", false}}); }},
      {"case", choose},
      {"cast", [](C c) { return cast(c.input(), c.type("data_type", float32)); }},
      {"check_numerics",
       [](C c) { return make_op("CheckNumerics", {c.input()}, {{"message", entry_of(c.attrs, "message").Scalar()}}); }},
      {"concat", [](C c) { return concat(c.input_list(1), c.input(0)); }},
      {"const", constant_of},
      {"conv2d", [](C c) { return convolve("Conv2D", c); }},
      {"conv2d_backprop_filter", [](C c) { return convolve("Conv2DBackpropFilter", c); }},
      {"conv2d_backprop_input", [](C c) { return convolve("Conv2DBackpropInput", c); }},
      {"div", quotient},
      {"dynamic_stitch", stitch},
      {"expand_dims", [](C c) { return expand_dims(c.input(), c.has(1) ? c.input(1) : constant(0)); }},
      {"eye",
       [](C c) { return eye(c.input(), {.num_columns = c.optional(1), .dtype = c.type("data_type", float32)}); }},
      {"fill", [](C c) { return fill(dims_of(c), c.input(1)); }},
      {"floor_div", whole_quotient},
      {"flow_dynamic_stitch", stitch},
      {"index", pick},
      {"mat_mul",
       [](C c) {
         return matmul(c.input(0), c.input(1),
                       {.transpose_a = c.attr("transpose_a", false), .transpose_b = c.attr("transpose_b", false)});
       }},
      {"mean", [](C c) { return reduce_mean(c.input(), c.optional(1), reducing(c)); }},
      {"ones", [](C c) { return ones(dims_of(c), c.type("data_type", float32)); }},
      {"ones_like", [](C c) { return ones_like(c.input(), c.dtype); }},
      {"pad", [](C c) { return pad(c.input(0), c.input(1)); }},
      {"placeholder", [](C c) { return placeholder(c.type("data_type", float32), c.declared_shape(), c.name); }},
      {"prod", [](C c) { return reduce_prod(c.input(), c.optional(1), reducing(c)); }},
      {"random_standard_normal", [](C c) { return random_normal(dims_of(c), normal(c)); }},
      {"random_uniform", uniform},
      {"range", ruby_range},
      {"real_div", quotient},
      {"round", round_half_away},
      {"sec", [](C c) { return sec(c.input()); }},
      {"shape", [](C c) { return shape(c.input(), c.type("out_type", int32)); }},
      {"sigmoid_grad", [](C c) { return make_op("SigmoidGrad", {sigmoid(c.input(0)), c.input(1)}); }},
      {"size", [](C c) { return size(c.input(), c.type("out_type", int32)); }},
      {"slice", [](C c) { return slice(c.input(0), c.input(1), Tensor(c.integers("size")).cast(c.input(1).dtype())); }},
      {"squeeze", [](C c) { return squeeze(c.input(), c.integers("axis")); }},
      {"stack", [](C c) { return stack(c.input_list(), c.attr<int64_t>("axis", 0)); }},
      {"sum", [](C c) { return reduce_sum(c.input(), c.optional(1), reducing(c)); }},
      {"tanh_grad", [](C c) { return 1 - square(tanh(c.input())); }},
      {"transpose", [](C c) { return transpose(c.input(), c.optional(1)); }},
      {"truncated_normal", [](C c) { return truncated_normal(dims_of(c), normal(c)); }},
      {"variable", variable_of},
      {"variable_v2", variable_of},
      {"zeros", [](C c) { return zeros(dims_of(c), c.type("data_type", float32)); }},
      {"zeros_like", [](C c) { return zeros_like(c.input(), c.dtype); }}};
  return converters;
}

}  // namespace

Values convert(const std::string& op, const Call& call) {
  if (renamed().contains(op)) return make_operation(renamed().at(op), call.input_list()).outputs();
  if (binary().contains(op)) return {make_op(binary().at(op), promoted(call))};
  if (built().contains(op)) return {built().at(op)(call)};
  if (op == "split") {
    const std::optional<Tensor> parts = call.input(1).static_value();
    return split(call.input(0), parts ? Operand(*parts) : Operand(call.input(1)), call.input(2));
  }
  if (op == "unstack") return unstack(call.input(), call.attr<int64_t>("axis", 0));
  if (op == "dynamic_partition") {
    return dynamic_partition(call.input(0), call.input(1), call.attr<int64_t>("num_partitions", 0));
  }
  fail(ErrorCode::unimplemented, "TensorStream's op '{}'", printable(op));
}

}  // namespace engine::internal::tensor_stream
