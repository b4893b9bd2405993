// Where values come from, and the ops that only pass them on.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "engine/operand.h"

namespace engine {

/// The options of `constant`.
struct ConstantOptions {
  /// The type that a literal or tensor is converted to.
  DType dtype = DType::invalid;
  /// A scalar is repeated to this shape, and anything else is reshaped to it.
  std::optional<Shape> shape = {};
  std::string name = {};
};

/// A constant: `constant(2.5)`, `constant({{1, 2}, {3, 4}}, {.dtype = float64})`, `constant(tensor)`.
Value constant(const Operand& value, const ConstantOptions& options = {});

/// A value that each run must feed.
Value placeholder(DType dtype, const Shape& shape = Shape::unknown(), std::string_view name = {},
                  std::source_location where = ENGINE_CALLER);
/// A value that is `input` unless it is fed.
Value placeholder_with_default(const Operand& input, const Shape& shape, std::string_view name = {});

/// `input` under another name, and after the current control dependencies.
Value identity(const Operand& input, std::string_view name = {});
/// `input`, as a constant for `gradients`.
Value stop_gradient(const Operand& input, std::string_view name = {});
/// An operation that runs all of `operations`. One with a name may be dropped, since a run can ask for it by that.
ENGINE_MUST_RUN Operation group(const std::vector<Operation>& operations, std::source_location where = ENGINE_CALLER);
Operation group(const std::vector<Operation>& operations, std::string_view name,
                std::source_location where = ENGINE_CALLER);

}  // namespace engine
