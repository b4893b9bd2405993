// Kernels for MatMul and BatchMatMulV2.
#include <utility>

#include "engine/core/shape_math.h"
#include "engine/device/fused_program.h"
#include "engine/device/kernel.h"
#include "kernels/cpu/simd/fused/piecewise.h"
#include "kernels/cpu/simd/product/products.h"
#include "kernels/cpu/simd/product/weights.h"

namespace engine::ENGINE_ISA {

using namespace internal;

namespace {

// The step in `operand` along the axis that is `back` from the end of the result; 0 where it is broadcast.
int64_t batch_stride(const Shape& operand, int back) {
  if (back > operand.rank() || operand[-back] == 1) return 0;
  return sub_shape(operand, 1 - back).num_elements();
}

Contraction contraction_of(const NodeView& node) {
  const bool is_batched = node.node().type != "MatMul";
  const bool transpose_a = node.attr<bool>(is_batched ? "adj_x" : "transpose_a");
  const bool transpose_b = node.attr<bool>(is_batched ? "adj_y" : "transpose_b");
  const Shape &a = node.input_shape(0), &b = node.input_shape(1), &c = node.output_shape();
  Contraction contraction = {.dtype = node.output_type(), .columns = c[-1], .b_column_stride = transpose_b ? b[-1] : 1};
  // With one b for the whole batch, the matrices of a are just more rows.
  const bool shares_b = sub_shape(b, 0, -2).num_elements() == 1;
  for (int back = c.rank(); back > 2; --back) {
    (shares_b ? contraction.rows : contraction.batch)
        .add({c[-back], batch_stride(a, back), batch_stride(b, back), batch_stride(c, back)});
  }
  contraction.rows.add({.size = c[-2], .a = transpose_a ? 1 : a[-1], .c = c[-1]});
  contraction.depth.add({.size = a[transpose_a ? -2 : -1], .a = transpose_a ? a[-1] : 1, .b = transpose_b ? 1 : b[-1]});
  return contraction;
}

// Hands the blocks of a product to a fused program: a tail, or the update of which it is the gradient.
class Feeder final : public Product::Consumer {
 public:
  Feeder(const PiecewiseProgram& program, const KernelCall& call, void* const* variables, std::byte* scratch,
         int64_t columns)
      : program_(program), call_(call), variables_(variables), scratch_(scratch), columns_(columns) {}

  void expect(Product::Range rows, Product::Range columns, Lookahead& lookahead) const override {
    for (size_t i = 0; i < program_.writes.size(); ++i) {
      const auto width = static_cast<int64_t>(size_of(program_.writes[i].variable->dtype()));
      lookahead.add(static_cast<const std::byte*>(variables_[i]) + (rows.begin * columns_ + columns.begin) * width,
                    columns.size() * width, rows.size(), columns_ * width);
    }
  }

  void take(Product::Range rows, Product::Range columns, const void* sums, int64_t stride, int shard) const override {
    program_.run(call_, variables_, scratch_ + shard * program_.thread_scratch_bytes,
                 {static_cast<const float*>(sums), stride, rows.begin * columns_ + columns.begin, columns_, rows.size(),
                  columns.size()});
  }

 private:
  const PiecewiseProgram& program_;
  const KernelCall& call_;
  void* const* variables_;
  std::byte* scratch_;
  int64_t columns_;
};

}  // namespace

Kernel prepare_updating_product(KernelSetup& setup) {
  static_assert(UpdatingProduct::kMostDepth <= kMaxDepthBlock);
  const UpdatingProduct& updating = *UpdatingProduct::of(setup.node());
  PiecewiseProgram update = piecewise_program(setup.node(), setup.runtime(), updating.a, 0);
  Contraction contraction = contraction_of(NodeView(*updating.product));
  contraction.is_consumed = true;
  Product product(contraction, setup.runtime().pool());
  setup.reserve_scratch(product.scratch_bytes() + setup.threads() * update.thread_scratch_bytes);
  return [update = std::move(update), product = std::move(product), a = updating.a, b = updating.b,
          columns = contraction.columns](const KernelCall& call) {
    void* variables[FusedProgram::kMostInstructions];
    const VariableState::Writes writes(update.writes, variables);
    const Feeder feeder(update, call, variables, call.scratch() + product.scratch_bytes(), columns);
    product.run(call.input(a), call.input(b), nullptr, call.scratch(), call.pool(), {.consumer = &feeder});
  };
}

Kernel prepare_matmul(KernelSetup& setup, const PostOps& post_ops) {
  Contraction contraction = contraction_of(setup);
  if (post_ops.weights_type == float16 || post_ops.weights_type == bfloat16)
    contraction.narrow_b = post_ops.weights_type;
  const int64_t columns = contraction.columns;
  Weights weights(setup, contraction, post_ops.first_column * contraction.b_column_stride);
  Product product(std::move(contraction), setup.runtime().pool());
  PiecewiseProgram tail = {};
  if (const auto [node, first_input, sums] = post_ops.tail; node != nullptr) {
    tail = piecewise_program(*node, setup.runtime(), sums, first_input);
  }
  const int64_t bytes = product.scratch_bytes() + setup.threads() * tail.thread_scratch_bytes;
  setup.reserve_scratch(bytes);
  return [weights = std::move(weights), product = std::move(product), tail = std::move(tail),
          epilogue = post_ops.epilogue, bytes, columns](const KernelCall& call) {
    std::byte* scratch = bytes > 0 ? call.scratch() : nullptr;
    const Feeder feeder(tail, call, nullptr, scratch + product.scratch_bytes(), columns);
    weights.use(call, nullptr, [&](const void* right) {
      product.run(call.input(0), right, call.output(), scratch, call.pool(),
                  {.epilogue = epilogue.of(call), .consumer = tail.run ? &feeder : nullptr});
    });
  };
}

void register_matmul_kernels(KernelTable& table) {
  const auto prepare = [](KernelSetup& setup) { return prepare_matmul(setup, {}); };
  table.add({.op = "MatMul", .types = kWideNumbers, .prepare = prepare});
  table.add({.op = "BatchMatMulV2", .types = kWideNumbers, .prepare = prepare});
}

}  // namespace engine::ENGINE_ISA
