// Kernels for MatMul and BatchMatMulV2.
#include <utility>

#include "engine/core/shape_math.h"
#include "engine/device/kernel.h"
#include "kernels/cpu/simd/products.h"
#include "kernels/cpu/simd/weights.h"

namespace engine::ENGINE_ISA {

using namespace internal;

namespace {

// The step in `operand` along the axis that is `back` from the end of the result; 0 where it is broadcast.
int64_t batch_stride(const Shape& operand, int back) {
  if (back > operand.rank() || operand[-back] == 1) return 0;
  return sub_shape(operand, 1 - back).num_elements();
}

}  // namespace

Kernel prepare_matmul(KernelSetup& setup, const Tail& tail) {
  const bool is_batched = setup.node().type != "MatMul";
  const bool transpose_a = setup.attr<bool>(is_batched ? "adj_x" : "transpose_a");
  const bool transpose_b = setup.attr<bool>(is_batched ? "adj_y" : "transpose_b");
  const Shape &a = setup.input_shape(0), &b = setup.input_shape(1), &c = setup.output_shape();
  Contraction contraction = {
      .dtype = setup.output_type(), .columns = c[-1], .b_column_stride = transpose_b ? b[-1] : 1};
  // With one b for the whole batch, the matrices of a are just more rows.
  const bool shares_b = sub_shape(b, 0, -2).num_elements() == 1;
  for (int back = c.rank(); back > 2; --back) {
    (shares_b ? contraction.rows : contraction.batch)
        .add({c[-back], batch_stride(a, back), batch_stride(b, back), batch_stride(c, back)});
  }
  contraction.rows.add({.size = c[-2], .a = transpose_a ? 1 : a[-1], .c = c[-1]});
  contraction.depth.add({.size = a[transpose_a ? -2 : -1], .a = transpose_a ? a[-1] : 1, .b = transpose_b ? 1 : b[-1]});

  Weights weights(setup, contraction);
  Product product(std::move(contraction), setup.runtime().pool());
  setup.reserve_scratch(product.scratch_bytes());
  return [weights = std::move(weights), product = std::move(product), tail](const KernelCall& call) {
    weights.use(call, nullptr, [&](const void* right) {
      std::byte* scratch = product.scratch_bytes() > 0 ? call.scratch() : nullptr;
      product.run(call.input(0), right, call.output(), scratch, call.pool(), tail.epilogue.of(call));
    });
  };
}

void register_matmul_kernels(KernelTable& table) {
  const auto prepare = [](KernelSetup& setup) { return prepare_matmul(setup, {}); };
  table.add({.op = "MatMul", .types = kWideNumbers, .prepare = prepare});
  table.add({.op = "BatchMatMulV2", .types = kWideNumbers, .prepare = prepare});
}

}  // namespace engine::ENGINE_ISA
