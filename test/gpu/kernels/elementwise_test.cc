// Element-wise ops, fused chains and updates of variables give the CPU's results.
#include "cuda/backend/kernel.h"
#include "engine/device/cpu.h"
#include "engine/graph/build.h"
#include "engine/graph/registry.h"
#include "kernels/scalar/element_ops.h"
#include "test/gpu/kernels/parity.h"

namespace engine::test {
namespace {

using internal::make_op;

TEST_CASE("Every element-wise op of the CPU's is one of the GPU's") {
  for (const internal::OpDef* def : internal::op_registry().all()) {
    const internal::KernelDef* on_cpu = internal::cpu_kernels().find(def->name);
    INFO(def->name);
    if (on_cpu != nullptr && on_cpu->elementwise) CHECK(internal::gpu::gpu_kernels().find(def->name) != nullptr);
  }
}

TEST_CASE_METHOD(Parity, "Every formula gives the CPU's floats, alone and in generated source") {
  std::vector<Value> values;
  for (const DType type : {float32, float64}) {
    const Operands operands = {numbers({70}, type, -2, 2), numbers({70}, type, 0.1, 3)};
    const auto add = [&](std::string_view op, internal::Domain domain) {
      if (domain >= internal::Domain::booleans || op == "SelectV2") return;
      const size_t count = internal::op_registry().get(op).inputs.size();
      const Value first = op == "Polygamma" ? whole({70}, type, 0, 3) : convert_to_tensor(operands[0]);
      const Value result = make_op(op, count == 1 ? Operands{first} : Operands{first, operands[1]});
      values.push_back(result);
    };
#define ADD_ROW(op, Formula, domain, ...) add(#op, internal::Domain::domain);
    ENGINE_ELEMENT_OPS(ADD_ROW)
  }
  check(values, 2e-5);
  // Selecting among the results makes long chains of them, and keeps each as an output.
  Value chain;
  for (size_t i = 0, count = values.size(); i < count; ++i) {
    const Value is_set = values[i].dtype() == boolean ? values[i] : is_nan(values[i]);
    chain = chain.has_value() ? logical_or(chain, is_set) : is_set;
  }
  values.push_back(chain);
  fuses = true;
  check(values, 2e-5);
}

TEST_CASE_METHOD(Parity, "Integer arithmetic wraps and rounds as on the CPU") {
  std::vector<Value> values;
  for (const DType type : {int8, uint8, int16, int32, uint32, int64, uint64}) {
    const Value x = left_shift(whole({3, 100}, type, -100, 100), whole({100}, type, -2, 70)),
                y = whole({3, 1}, type, 1, 9);
    values.insert(values.end(), {x * x + y, floordiv(x, y), floormod(x, y), maximum(x, y), x < y, right_shift(x, y),
                                 invert(x), bitwise_xor(x, y)});
  }
  const Value ends = fed("int32 [-2147483648 2147483647 -7 7]");
  values.insert(values.end(), {floordiv(ends, fed("int32 [-1 -1 2 -2]")), abs(ends), -ends, pow(ends, fed("int32 3"))});
  check(values);
  check_error(floordiv(whole({3000}, int32), whole({3000}, int32)), "division by zero");
  check_error(pow(whole({3000}, int64), whole({3000}, int64)), "negative power");
}

TEST_CASE_METHOD(Parity, "Casts between all types round and saturate as on the CPU") {
  const Tensor edges = parse_tensor(
      "float64 [0 -0.5 1.5 2.5 -1 127.9 -129 300 65519 65520 -7e4 3e9 -3e9 16777217 1e19 -1e19 1e30 1e-6 nan inf "
      "-inf]");
  const DType types[] = {float16, bfloat16, float32, float64, int8,   int16,  int32,
                         int64,   uint8,    uint16,  uint32,  uint64, boolean};
  std::vector<Value> values;
  for (const DType from : types) {
    const Value x = fed(edges.cast(from));
    for (const DType to : types) values.push_back(cast(x, to));
  }
  check(values);
  Value chain = fed(edges);
  values.clear();
  for (const DType type : types) values.push_back(chain = cast(chain, type));
  fuses = true;
  check(values);
}

TEST_CASE_METHOD(Parity, "Broadcasts reach the right elements in more threads than a grid has") {
  const Value x = whole({7, 1, 33, 1, 5}), y = whole({9, 1, 3, 1});
  check({x - y, where(x > 0, y, whole({5})), x * whole({})});
}

TEST_CASE_METHOD(Parity, "Ranges that are too long to fold are made on the device") {
  for (const DType type : {float32, float64, int32})
    check({range(fed(Tensor(-5).cast(type)), Tensor(70000).cast(type))});
}

TEST_CASE_METHOD(Parity, "Large ops and updates are compiled, and give the same results") {
  const Value x = whole({1 << 9, 1 << 9});
  const Variable total = variable(zeros({1 << 9, 1 << 9}));
  check({x * whole({1 << 9, 1}), cast(x, int16), assign_sub(total, x)});
}

TEST_CASE_METHOD(Parity, "Fused chains read broadcasts and sum rows of any length") {
  fuses = true;
  for (const Shape& shape : {Shape{3, 5}, {301, 8}, {67, 333}, {2, 1024}, {700, 100}}) {
    INFO(shape);
    const Value z = (whole(shape) - whole({shape[0], 1})) * whole({shape[1]}) + whole({});
    check({z, reduce_sum(z, 1), reduce_mean(abs(z), 1), reduce_sum(z), reduce_mean(square(z))}, 1e-6);
  }
  check({nn::relu(whole({3, 4, 5, 8}, float64) * whole({4, 1, 8}, float64) + whole({3, 1, 5, 1}, float64))});
}

TEST_CASE_METHOD(Parity, "Optimizers move variables as on the CPU") {
  for (const bool fused : {false, true}) {
    fuses = fused;
    const Variable weights = variable(random_tensor(float32, {150, 131}, 1)), steps = variable(int64_t{0});
    const Value loss = reduce_mean(square(weights - numbers({131})));
    const Scope after = control_dependencies({train::Adam(0.1).minimize(loss, {.variables = {weights}})});
    check({weights.read(), assign_add(steps, int64_t{3})}, 1e-5);
  }
}

TEST_CASE_METHOD(Parity, "A step that fails leaves the variables after the failure as they were") {
  fuses = true;
  const Variable fused = variable(ones({300})), assigned = variable(ones({300})), added = variable(ones({300}));
  const Value picked = gather(whole({10}), whole({300}, int32, 0, 11));
  const Session gpu = session("gpu");
  const std::vector<Value> updates = {assign_sub(fused, exp(picked)), assign(assigned, picked),
                                      assign_add(added, picked)};
  CHECK(error_of([&] { gpu.run({.feeds = feeds_, .fetches = updates}); }).find("index 10") != std::string::npos);
  for (const Variable& kept : {fused, assigned, added})
    CHECK(gpu.run(kept).to_vector<float>() == std::vector<float>(300, 1));
}

TEST_CASE_METHOD(Parity, "CheckNumerics counts what it finds in every block") {
  for (const DType type : {float32, float64}) {
    check({make_op("CheckNumerics", {numbers({20000}, type)}, {{"message", "fine"}})});
    check_error(make_op("CheckNumerics", {log(whole({20000}, type))}, {{"message", "logs"}}), "are NaN");
  }
}

}  // namespace
}  // namespace engine::test
