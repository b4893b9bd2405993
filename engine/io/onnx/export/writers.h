// How one of our ops becomes ONNX nodes: a writer reads the node, and calls the functions of terms.h.
//
//   table.formula("Rsqrt", [](Given node) { return op("Reciprocal", {op("Sqrt", {node[0]})}); });
//
// Results are cast to the node's types afterwards. A writer that throws leaves the node to its lowering.
#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <unordered_map>

#include "engine/graph/op_def.h"
#include "engine/io/onnx/export/terms.h"

namespace engine::internal::onnx_export {

class WriterContext : public NodeView {
 public:
  WriterContext(const Node& node, Terms inputs) : NodeView(node), inputs_(std::move(inputs)) {}

  const Term& operator[](int index) const { return inputs_.at(index); }
  const Terms& inputs() const { return inputs_; }

  // These refuse the node if only a run can tell.
  int rank(int index) const;
  Integers known(int index) const;

 private:
  Terms inputs_;
};

using Given = const WriterContext&;

// Says what ONNX lacks, as in refuse("of strings").
[[noreturn]] void refuse(std::string_view what);

struct Written : Terms {
  Written(const Term& only) : Terms{only} {}
  Written(Terms terms) : Terms(std::move(terms)) {}
};

// The inputs that are widened first, as runtimes have few kernels for them.
enum class Widening {
  none,
  rare_types,   // bfloat16, and integers other than int32, int64 and uint64.
  float16_too,  // For a formula of several nodes, which should round once.
};

struct Writer {
  std::function<Written(Given)> write;
  Widening widening;
};

class WriterTable {
 public:
  using Write = std::function<Written(Given)>;

  // `ops` has spaces between the names.
  void add(std::string_view ops, Widening widening, const Write& write);
  void moves(std::string_view ops, const Write& write) { add(ops, Widening::none, write); }
  void computes(std::string_view ops, const Write& write) { add(ops, Widening::rare_types, write); }
  void formula(std::string_view ops, const Write& write) { add(ops, Widening::float16_too, write); }

  // Null if there is none.
  const Writer* find(const std::string& op) const;

 private:
  std::unordered_map<std::string, Writer> writers_;
};

const WriterTable& writers();
void add_elementwise_writers(WriterTable& table);
void add_reduction_writers(WriterTable& table);
void add_array_writers(WriterTable& table);
void add_indexing_writers(WriterTable& table);
void add_window_writers(WriterTable& table);
void add_resize_writers(WriterTable& table);

// Whether the node's lowering is right though some of its sizes are unknown.
bool lowers_unknown_sizes(const Node& node);

// 0, 1... up to before `count`.
Integers first_axes(int count);
// The position in the flattened tensor of each element of one of these sizes.
Term positions(const Term& sizes);
// Zeros of these sizes, to which each of `values` is added at its place in `flat_positions`.
Term add_at(const Term& sizes, const Term& flat_positions, const Term& values);

}  // namespace engine::internal::onnx_export
