// What the families of arithmetic ops share.
#pragma once

#include <string>
#include <string_view>

#include "engine/array.h"
#include "engine/math.h"
#include "engine/ops/math/register.h"
#include "engine/ops/support.h"

namespace engine::internal {

// The types that can be negative, for signatures.
inline constexpr std::string_view kSignedTypes = "float|int8|int16|int32|int64";

// `def` under another name, which lowers to `def`.
OpDef synonym_of(const OpDef& def, std::string_view name);

// The shape rule of an op whose inputs and output all have one shape.
void merged_shape(ShapeContext& context);

// The scope of a builder that makes several nodes. They go inside its name, and the last one takes the name itself.
class Composite {
 public:
  Composite(const Value& input, std::string_view name, std::string_view default_name)
      : scope_(scope_of(input, name.empty() ? default_name : name)), result_name_(build_context().name_prefix) {}

  const std::string& result_name() const { return result_name_; }

 private:
  Scope scope_;
  std::string result_name_;
};

// `axis`, or 0 if it was left out.
inline Operand axis_or_first(const Operand& axis) { return axis.has_value() ? axis : Operand(0); }

}  // namespace engine::internal
