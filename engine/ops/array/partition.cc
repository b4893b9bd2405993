// Dealing slices out to several tensors, and merging them again.
#include <algorithm>

#include "engine/math.h"
#include "engine/ops/array/dimensions.h"
#include "engine/ops/array/families.h"

namespace engine::internal {
namespace {

// The shape of the slices of `data`, which has one for each element of a tensor of shape `indices`.
Shape slice_shape(const Shape& data, const Shape& indices) {
  if (!indices.has_rank()) return indices;
  require(sub_shape(data, 0, indices.rank()).is_compatible_with(indices),
          "the shape of the data, {}, must begin with that of its indices, {}", data, indices);
  return sub_shape(data, indices.rank());
}

// first, first + 1... in the shape of `like`.
Value numbered(const Value& like, const Operand& first) { return reshape(range(size(like)) + first, shape(like)); }

void partition_rule(ShapeContext& context) {
  require(context.output_count() > 0, "the number of partitions must be positive");
  const Shape part = concat_shapes({-1}, slice_shape(context.input_shape(0), context.input_shape(1)));
  for (int i = 0; i < context.output_count(); ++i) context.set_output(i, part);
}

Values partition_gradient(const GradientContext& context) {
  const Value partitions = context.input(1);
  Values grads;
  for (int i = 0; i < context.output_count(); ++i) grads.push_back(context.grad(i));
  const Values origins = dynamic_partition(numbered(partitions, 0), partitions, context.output_count());
  return {reshape(dynamic_stitch(origins, grads), shape(context.input(0)))};
}

void stitch_rule(ShapeContext& context) {
  const int count = context.input_count() / 2;
  require(count > 0, "there is nothing to stitch");
  Shape slice = Shape::unknown();
  int64_t rows = 0;
  bool known = true;
  for (int i = 0; i < count; ++i) {
    slice = merge_shapes(slice, slice_shape(context.input_shape(count + i), context.input_shape(i)));
    known &= context.constant(i) != nullptr;
    for (const int64_t row : context.integers(i).value_or(Integers())) {
      require(row >= 0, "an index cannot be {}", row);
      rows = std::max(rows, row + 1);
    }
  }
  context.set_output(concat_shapes({known ? rows : -1}, slice));
}

// Of the slices that go to one row only the last counts. Stitching their numbers shows which that is.
Values stitch_gradient(const GradientContext& context) {
  const int count = context.input_count() / 2;
  Values indices, numbers;
  Value first = constant(0);
  for (int i = 0; i < count; ++i) {
    indices.push_back(context.input(i));
    numbers.push_back(numbered(indices[i], first));
    first = first + size(indices[i]);
  }
  const Value winners = dynamic_stitch(indices, numbers);
  Values grads(count);
  for (int i = 0; i < count; ++i) {
    grads.push_back(keep_slices(equal(gather(winners, indices[i]), numbers[i]), gather(context.grad(), indices[i])));
  }
  return grads;
}

}  // namespace

void register_partition_ops(OpRegistry& registry) {
  registry.add({.signature = "DynamicPartition<T: any>(data: T, partitions: int32) -> (outputs: num_partitions*T)",
                .attrs = {{"num_partitions", Attr()}},
                .shape = partition_rule,
                .gradient = partition_gradient,
                .moves_elements = true});
  for (const char* op : {"DynamicStitch", "ParallelDynamicStitch"}) {
    registry.add({.signature = text("{}<T: any>(const indices: N*int32, data: N*T) -> (merged: T)", op),
                  .shape = stitch_rule,
                  .gradient = stitch_gradient,
                  .moves_elements = true});
  }
}

}  // namespace engine::internal

namespace engine {

using namespace internal;

std::vector<Value> dynamic_partition(const Operand& data, const Operand& partitions, int64_t num_partitions,
                                     std::string_view name) {
  return make_operation("DynamicPartition", {data, partitions}, {{"num_partitions", num_partitions}}, name).outputs();
}

Value dynamic_stitch(const Operands& indices, const Operands& data, std::string_view name) {
  check_call(indices.size() == data.size(), "there are {} lists of indices for {} tensors", indices.size(),
             data.size());
  Operands inputs = indices;
  inputs.insert(inputs.end(), data.begin(), data.end());
  return make_op("DynamicStitch", inputs, {{"N", static_cast<int64_t>(data.size())}}, name);
}

}  // namespace engine
