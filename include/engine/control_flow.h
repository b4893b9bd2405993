// Branches, loops and assertions. They nest, and have gradients of any order; see docs/graphs.md.
//
// Each function below calls the functions that it is given once, to build a subgraph. These may use any value or
// variable made before, and what they build runs only if their results need it. In eager mode they are called as in
// plain C++. Lambdas must name the types of their parameters, which choose between the forms for one value and for
// several.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/operand.h"

namespace engine {

/// Builds a branch that gives one value, or several.
using Branch = std::function<Value()>;
using ListBranch = std::function<std::vector<Value>()>;

/// The result of `true_fn` if the scalar `pred` holds, and else that of `false_fn`. The other branch never runs. The
/// results must agree in type; their shapes may differ.
Value cond(const Operand& pred, const Branch& true_fn, const Branch& false_fn, std::string_view name = {});
std::vector<Value> cond(const Operand& pred, const ListBranch& true_fn, const ListBranch& false_fn,
                        std::string_view name = {});

/// TensorFlow's `case`: the result of the first branch whose predicate holds, or else of `default_fn`.
Value case_when(const std::vector<std::pair<Operand, Branch>>& cases, const Branch& default_fn,
                std::string_view name = {}, std::source_location where = ENGINE_CALLER);
std::vector<Value> case_when(const std::vector<std::pair<Operand, ListBranch>>& cases, const ListBranch& default_fn,
                             std::string_view name = {}, std::source_location where = ENGINE_CALLER);

/// The result of the branch that the int32 scalar `branch_index` numbers. The last serves for an index out of range.
Value switch_case(const Operand& branch_index, const std::vector<Branch>& branch_fns, std::string_view name = {});
std::vector<Value> switch_case(const Operand& branch_index, const std::vector<ListBranch>& branch_fns,
                               std::string_view name = {});

/// The options of `while_loop`.
struct WhileOptions {
  /// The shape that each loop variable keeps, with -1 where it may change. By default it is the initial one.
  std::vector<Shape> shape_invariants = {};
  /// An int32 scalar: the loop stops after so many iterations, whatever the condition says.
  Operand maximum_iterations = {};
  std::string name = {};
};

/// Replaces `loop_vars` with what `body` makes of them for as long as `condition` holds, and gives their last values.
std::vector<Value> while_loop(const std::function<Value(const std::vector<Value>&)>& condition,
                              const std::function<std::vector<Value>(const std::vector<Value>&)>& body,
                              const Operands& loop_vars, const WhileOptions& options = {});

/// The options of `scan`.
struct ScanOptions {
  /// Goes from the last row to the first. Each result stays at the position of its row.
  bool reverse = false;
  std::string name = {};
};

/// Computes `state = fn(state, row)` for each row of `elems` along axis 0, and stacks the states. Without an
/// `initializer`, the first row is the first state.
Value scan(const std::function<Value(const Value& state, const Value& row)>& fn, const Operand& elems,
           const Operand& initializer = {}, const ScanOptions& options = {});
/// The same for several states, and several tensors with the same number of rows.
std::vector<Value> scan(
    const std::function<std::vector<Value>(const std::vector<Value>& states, const std::vector<Value>& rows)>& fn,
    const Operands& elems, const Operands& initializer, const ScanOptions& options = {});

/// Stacks `fn(row)` for each row of `elems` along axis 0. The result may have another type and shape than the row.
Value map_fn(const std::function<Value(const Value& row)>& fn, const Operand& elems, std::string_view name = {});
/// The same for several tensors with the same number of rows, and several results.
std::vector<Value> map_fn(const std::function<std::vector<Value>(const std::vector<Value>& rows)>& fn,
                          const Operands& elems, std::string_view name = {});

/// The options of `assert_that` and `assert_equal`.
struct AssertOptions {
  /// Starts the error's text.
  std::string message = {};
  /// How many elements of each tensor the error shows; all if it is negative.
  int64_t summarize = 3;
  std::string name = {};
};

/// An operation that fails, showing `data`, unless the boolean scalar `condition` holds. This is TensorFlow's `Assert`.
/// Like any operation it runs only when it is needed, so pass it to `control_dependencies`.
ENGINE_MUST_RUN Operation assert_that(const Operand& condition, const Operands& data = {},
                                      const AssertOptions& options = {});
/// An operation that fails unless `x` and `y`, broadcast together, are equal everywhere.
ENGINE_MUST_RUN Operation assert_equal(const Operand& x, const Operand& y, const AssertOptions& options = {});

}  // namespace engine
