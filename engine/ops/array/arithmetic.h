// The arithmetic that the array ops' gradients build, by op name.
#pragma once

#include "engine/array.h"
#include "engine/graph/build.h"

namespace engine::internal {
namespace {

inline Value operator+(const Value& x, const Operand& y) { return make_op("AddV2", {x, y}); }
inline Value operator-(const Value& x, const Operand& y) { return make_op("Sub", {x, y}); }
inline Value operator-(int x, const Value& y) { return make_op("Sub", {x, y}); }
inline Value operator-(const Value& x) { return make_op("Neg", {x}); }
inline Value operator*(const Value& x, const Operand& y) { return make_op("Mul", {x, y}); }
inline Value operator/(const Value& x, const Operand& y) { return make_op("RealDiv", {x, y}); }
inline Value operator<(const Value& x, const Operand& y) { return make_op("Less", {x, y}); }
inline Value equal(const Operand& x, const Operand& y) { return make_op("Equal", {x, y}); }
inline Value maximum(const Operand& x, const Operand& y) { return make_op("Maximum", {x, y}); }
inline Value floormod(const Operand& x, const Operand& y) { return make_op("FloorMod", {x, y}); }
inline Value cast(const Value& x, DType type) { return x.dtype() == type ? x : make_op("Cast", {x}, {{"DstT", type}}); }
inline Value where(const Value& mask, const Value& x, const Value& y) { return make_op("SelectV2", {mask, x, y}); }
inline Value reduce_sum(const Value& x, const Value& axes) { return make_op("Sum", {x, axes}); }
inline Value reduce_sum(const Value& x) { return reduce_sum(x, range(rank(x))); }
inline Value reduce_prod(const Value& x) { return make_op("Prod", {x, range(rank(x))}); }
inline Value reduce_max(const Value& x) { return make_op("Max", {x, range(rank(x))}); }
inline Value unsorted_segment_sum(const Value& data, const Value& ids, const Value& count) {
  return make_op("UnsortedSegmentSum", {data, ids, count});
}
inline Value unbroadcast(const Value& grad, const Value& like) {
  return reshape(reduce_sum(grad, broadcast_gradient_args(shape(like), shape(grad)).first), shape(like));
}

}  // namespace
}  // namespace engine::internal
