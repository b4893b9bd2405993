// Batching rules: how to run an op once for many examples, which lie along a new first axis.
#pragma once

#include <functional>
#include <initializer_list>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "engine/graph/op_def.h"
#include "engine/operand.h"

namespace engine::internal {

// The node is that of one example, so its shapes lack the new axis. An input is batched, or shared by all examples.
class BatchContext : public NodeView {
 public:
  BatchContext(const Node& node, Values inputs, std::vector<bool> batched, Value count)
      : NodeView(node), inputs_(std::move(inputs)), batched_(std::move(batched)), count_(std::move(count)) {}

  const Values& inputs() const { return inputs_; }
  const Value& input(int index = 0) const { return inputs_.at(index); }
  bool is_batched(int index) const { return batched_.at(index); }
  // Whether every input but these is shared.
  bool only(const std::vector<int>& indices) const;
  int rank(int index) const { return input_shape(index).rank(); }
  // The number of examples, an int32 scalar.
  const Value& count() const { return count_; }
  // The input with the new axis, repeated along it if it is shared.
  Value stacked(int index = 0) const;
  // The same op, with some of its inputs and attributes replaced.
  Values rebuild(const std::vector<std::pair<int, Value>>& changed_inputs = {}, const Attrs& changed_attrs = {}) const;

 private:
  Values inputs_;
  std::vector<bool> batched_;
  Value count_;
};

struct BatchRule {
  // Gives the batched outputs, or none to decline. It is called only if the `const` inputs are shared.
  std::function<Values(const BatchContext&)> apply;
  // Otherwise it is called only if the ranks of all inputs are known.
  bool any_rank = false;
  // Its outputs are the same for all examples, as shapes are.
  bool gives_shared = false;
  // The op's gradient is not that of its lowering, so where the rule declines, only a loop will do.
  bool keeps_op = false;
};

struct BatchRules : std::unordered_map<std::string_view, BatchRule> {
  void add(std::initializer_list<std::string_view> ops, const BatchRule& rule) {
    for (const std::string_view op : ops) insert_or_assign(op, rule);
  }
};

// Null if the op has none.
const BatchRule* batch_rule(const Node& node);
void add_math_batch_rules(BatchRules& rules);
void add_array_batch_rules(BatchRules& rules);
void add_nn_batch_rules(BatchRules& rules);

// `count` copies of `x`.
Value repeated(const Value& x, const Value& count);
// The integer vector `list`, after one more element.
Value prepend(const Operand& first, const Value& list);
// Axes of an example as axes of the batch. Negative ones stay.
Value shifted(const Value& axes);
inline int64_t shifted(int64_t axis) { return axis < 0 ? axis : axis + 1; }
// The shape of one example of a batched value.
Value example_shape(const Value& batched, DType dtype = int32);
// A batched value whose examples have gained leading axes of length 1, up to `rank`.
Value with_example_rank(const Value& batched, int rank);
Value move_axis(const Value& x, int from, int to);
// Makes the examples the outer part of their own axis `axis`, and takes them out again.
Value merge_examples(const Value& batched, int axis);
Value split_examples(const Value& merged, int axis, const Value& count);

// The rule of an op that takes any leading axes on its first `data_inputs` inputs, whose others must be shared.
BatchRule leading_axes(int data_inputs);

}  // namespace engine::internal
