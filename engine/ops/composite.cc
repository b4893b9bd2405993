// Giving a builder's name to its results.
#include "engine/ops/composite.h"

#include <algorithm>

#include "engine/graph/build.h"
#include "engine/math.h"

namespace engine::internal {
namespace {

// Eager values and the compiler's nodes are never fetched by name.
bool can_be_fetched(const Value& value) {
  const BuildContext& context = build_context();
  return value.has_value() && context.origin == nullptr &&
         (!context.eager || Access::output(value).node->graph != nullptr);
}

}  // namespace

Composite::Composite(const Value& input, std::string_view name, std::string_view default_name)
    : scope_(scope_of(input, name.empty() ? default_name : name)),
      result_name_(build_context().name_prefix),
      has_own_name_(!name.empty()) {}

Value Composite::result(const Value& value, DType dtype) const {
  return cast(value, dtype == DType::invalid ? value.dtype() : dtype, can_be_fetched(value) ? result_name_ : "");
}

std::vector<Value> Composite::results(std::vector<Value> values) const {
  if (!has_own_name_ || std::ranges::none_of(values, can_be_fetched)) return values;
  Operands present;
  for (const Value& value : values) {
    if (value.has_value()) present.emplace_back(value);
  }
  const Operation all = make_operation("IdentityN", present, {}, result_name_);
  int next = 0;
  for (Value& value : values) {
    if (value.has_value()) value = all.output(next++);
  }
  return values;
}

}  // namespace engine::internal
