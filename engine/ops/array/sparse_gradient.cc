// Taking sparse gradients apart, and putting them together.
#include "engine/ops/array/sparse_gradient.h"

#include <algorithm>

#include "engine/array.h"
#include "engine/core/shape_math.h"
#include "engine/graph/build.h"
#include "engine/graph/deferred.h"
#include "engine/math.h"

namespace engine::internal {
namespace {

// The gradient of a gather is one UnsortedSegmentSum, and that of several gathers is the AddN of theirs.
bool collect_scatters(Output table, std::vector<const Node*>& scatters) {
  const Node& node = *table.node;
  if (node.graph == nullptr && !is_deferred(node)) return false;
  // This is how a builder names several results.
  if (node.type == "IdentityN") return collect_scatters(node.inputs[table.index], scatters);
  if (node.type == "UnsortedSegmentSum") {
    scatters.push_back(&node);
    return true;
  }
  return node.type == "AddN" && std::all_of(node.inputs.begin(), node.inputs.end(),
                                            [&](Output term) { return collect_scatters(term, scatters); });
}

}  // namespace

std::optional<Rows> rows_of(const Value& table) {
  std::vector<const Node*> scatters;
  if (!collect_scatters(Access::output(table), scatters)) return std::nullopt;
  const Shape row = sub_shape(table.shape(), 1);
  if (row.num_elements() <= 0) return std::nullopt;
  std::vector<Value> values, ids;
  for (const Node* scatter : scatters) {
    values.push_back(reshape(Access::value(scatter->inputs[0]), concat_shapes({-1}, row)));
    ids.push_back(cast(reshape(Access::value(scatter->inputs[1]), {-1}), int64));
  }
  const Value count = Access::value(scatters[0]->inputs[2]);
  if (scatters.size() == 1) return Rows{values[0], ids[0], count};
  return Rows{concat(values, 0), concat(ids, 0), count};
}

Value table_of(const Rows& rows, std::string_view name) {
  if (Access::output(rows.values).node->graph != nullptr) {
    return unsorted_segment_sum(rows.values, rows.ids, rows.count, name);
  }
  return defer_op("UnsortedSegmentSum", {rows.values, rows.ids, rows.count});
}

}  // namespace engine::internal
