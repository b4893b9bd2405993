// Measuring what a GraphDef expands to. The sums are doubles, since a small file can pass any integer.
#include "engine/io/tensorflow/graph_limits.h"

#include <algorithm>

#include "engine/core/limits.h"
#include "engine/io/tensorflow/graph_editor.h"

namespace engine::internal {
namespace {

struct Extent {
  double nodes = 0;
  size_t calls = 0;  // In the longest chain.
};

class Census {
 public:
  explicit Census(const proto::GraphDef& def) : functions_(functions_by_name(def)) {}

  // `depth` is the number of calls that lead to the nodes.
  Extent measure(const NodeDefs& nodes, size_t depth = 0) {
    Extent extent = {.nodes = static_cast<double>(nodes.size())};
    for (const proto::NodeDef& node : nodes) add_use(node.op(), node.attr(), depth, extent);
    return extent;
  }

  // Of the nodes seen so far.
  double constant_bytes() const { return constant_bytes_; }

 private:
  // `name` is an op or a function.
  void add_use(std::string_view name, const AttrEntries& attrs, size_t depth, Extent& extent) {
    for (const proto::AttrEntry& attr : attrs) {
      const proto::AttrValue& value = attr.value();
      if (value.has_func()) add_use(value.func().name(), value.func().attr(), depth, extent);
      if (value.has_tensor()) add_constant(value.tensor());
      for (const proto::NameAttrList& call : value.list().func()) add_use(call.name(), call.attr(), depth, extent);
      for (const proto::TensorProto& tensor : value.list().tensor()) add_constant(tensor);
    }
    const auto function = functions_.find(name);
    if (function == functions_.end()) return;
    // A recursive function finds itself empty. The importer refuses it by name.
    const bool is_new = !extents_.contains(name);
    Extent& body = extents_[name];
    check_call_depth(depth + body.calls, name);
    if (is_new) body = measure(function->second->node_def(), depth + 1);
    extent.nodes += body.nodes;
    extent.calls = std::max(extent.calls, body.calls + 1);
  }

  void add_constant(const proto::TensorProto& tensor) {
    const double bytes = repeated_bytes(tensor);
    if (bytes > 0 && bytes <= kMostRepeatedBytes) constant_bytes_ += bytes;  // A larger one is never made.
  }

  const FunctionsByName functions_;
  std::unordered_map<std::string_view, Extent> extents_;
  double constant_bytes_ = 0;
};

}  // namespace

void check_call_depth(size_t depth, std::string_view function) {
  // Importing, compiling and running a call each take a few stack frames.
  constexpr size_t kMostNestedCalls = 100;
  if (depth < kMostNestedCalls) return;
  fail(ErrorCode::resource_exhausted, "calls are nested over {} deep at '{}'", kMostNestedCalls, function);
}

void check_graph_limits(const proto::GraphDef& def) {
  Census census(def);
  const auto check = [](Limit limit, double amount, const char* subject, const char* unit) {
    if (amount > static_cast<double>(limit_of(limit))) fail_past(limit, text("{} {:.0f} {}", subject, amount, unit));
  };
  check(Limit::graph_nodes, census.measure(def.node()).nodes, "with its calls laid out, the graph has", "nodes");
  check(Limit::decompressed_bytes, census.constant_bytes(), "the constants that repeat an element come to", "bytes");
}

}  // namespace engine::internal
