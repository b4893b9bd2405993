// The op that writes a block of a variable, at a place that is data.
#include "engine/ops/state/slices.h"

#include <algorithm>

#include "engine/control_flow.h"
#include "engine/graph/traits.h"
#include "engine/key_value_cache.h"
#include "engine/math.h"
#include "engine/ops/array/dimensions.h"
#include "engine/ops/coarse.h"
#include "engine/ops/state/handles.h"
#include "engine/ops/state/register.h"

namespace engine {
namespace internal {
namespace {

constexpr const char* kMisfit = "the slice does not fit in the variable";

void assign_slice_shape(ShapeContext& context) {
  const Shape whole = variable_shape(context, 0, context.input_type(2));
  const int64_t places = with_rank(context.input_shape(1), 1, "the place of the slice")[0];
  const int64_t rank =
      merge_dims(whole.rank(), context.input_shape(2).rank(), "the ranks of the variable and the slice");
  require(merge_dims(rank, places, "the rank of the variable and the length of the slice's place") >= 0,
          "the rank of the variable must be known");
}

// A scatter, because the bounds of a strided slice would have to be compiled in.
Values lower_assign_slice(const LowerContext& context) {
  const Value old = read_variable(context.input(0), context.input_type(2)), &block = context.input(2);
  const Value begin = cast(context.input(1), int64), whole = shape(old, int64), sizes = shape(block, int64);
  const Scope checked = control_dependencies(
      {assert_that(reduce_all(begin >= 0 && begin <= whole - sizes), {sizes, "at", begin, "in", whole},
                   {.message = context.attr<std::string>("misfit") + ":", .summarize = -1})});
  Value places = scalar_like(begin, 0);
  const int64_t rank = std::max<int64_t>({old.shape().rank(), block.shape().rank(), begin.shape()[0]});
  for (int64_t axis = 0; axis < rank; ++axis) {
    places = expand_dims(places * index(whole, {axis}), -1) + (range(index(sizes, {axis})) + index(begin, {axis}));
  }
  const Value flat = tensor_scatter_nd_update(reshape(old, {-1}), reshape(places, {-1, 1}), reshape(block, {-1}));
  write_variable(context.input(0), reshape(flat, whole));
  return {};
}

}  // namespace

void register_variable_slice_ops(OpRegistry& registry) {
  registry.add(
      coarse_op({.signature = "ResourceAssignSlice<T: plain, Index: index>(resource: resource, begin: Index, value: T)",
                 .attrs = {{"misfit", kMisfit}},
                 .shape = assign_slice_shape,
                 .gradient = no_gradient,
                 .lower = lower_assign_slice,
                 .effect = Effect::writes_variables,
                 .traits = Trait::scatter}));
}

Value write_slice(const Variable& variable, const Operand& begin, const Operand& value, std::string_view misfit,
                  std::string_view name) {
  const Scope scope = scope_of(variable, name.empty() ? "AssignSlice" : name);
  if (Access::output(variable).info().is_ref) {
    const Value block = convert_to_tensor(value, variable.dtype()), first = cast(begin, int64);
    // A strided slice would count a negative place from the end, and cut a block short.
    const Value end = first + shape(block, int64);
    const Scope checked = control_dependencies({assert_that(reduce_all(first >= 0 && end <= shape(variable, int64)),
                                                            {first}, {.message = std::string(misfit) + " at"})});
    return make_op("StridedSliceAssign", {variable.handle(), first, end, ones_like(first), block}, {},
                   build_context().name_prefix);
  }
  const Scope after =
      control_dependencies({make_operation("ResourceAssignSlice", {variable.handle(), begin, value},
                                           {{"T", variable.dtype()}, {"misfit", std::string(misfit)}})});
  return make_op("ReadVariableOp", {variable.handle()}, {{"dtype", variable.dtype()}}, build_context().name_prefix);
}

}  // namespace internal

Value assign_slice(const Variable& variable, const Operand& begin, const Operand& value, std::string_view name) {
  return internal::write_slice(variable, begin, value, internal::kMisfit, name);
}

}  // namespace engine
