// Which unknown sizes of a program are equal. It is a side table of the first stage: nodes keep their plain shapes.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "engine/compiler/size.h"
#include "engine/device/kernel.h"

namespace engine::internal {

using Dims = std::vector<Size>;

// Exporters lose the names of sizes, so that nothing says that a mask is as long as its tokens. The table assumes such
// things where the feeds' shapes decide them, and what is optimized with it serves only the shapes for which they hold.
struct Assumption {
  Size size;
  bool is_zero = true;
  auto operator<=>(const Assumption&) const = default;
};

class Sizes {
 public:
  explicit Sizes(const KernelTable& kernels) : kernels_(kernels) {}

  // Gives each unknown dimension of the feeds a symbol, numbered from 0 in their order.
  void add_feeds(Node& feeds);
  // For each node in turn, once it is inferred. What turns out to be a number is put into the node's outputs.
  void analyze(Node& node);
  // What an analyzed node can be replaced by, or nothing: its input, if it changes nothing, or for shape arithmetic the
  // one node of the graph that measures those sizes, which may be new.
  std::vector<Output> equivalents(const Node& node);
  // A node whose integers are `sizes`, worked out by its shape rule from the shapes of its inputs.
  Output measure(GraphData& graph, const Dims& sizes, DType dtype, const Shape& shape, const Node& origin);

  // Gives a value that a rule has built the dimensions of the one that it replaces.
  void inherit(Output value, Output replaced);

  // Empty if the rank is unknown.
  Dims dims(Output value) const;
  // Those of a small tensor of integers or booleans, of which some may be unknown.
  std::optional<Dims> elements(Output value) const;

  bool equal(const Size& a, const Size& b) const;
  bool equal(const Dims& a, const Dims& b) const;
  // These two give whether it holds from now on.
  bool assume_equal(const Size& a, const Size& b);
  bool assume_nonzero(const Size& size);
  const std::set<Assumption>& assumptions() const { return assumptions_; }
  bool is_of_feeds(const Size& size) const;

  const KernelTable& kernels() const { return kernels_; }

 private:
  struct Symbol {
    Output value;
    int axis = 0;
    bool is_foreseen = false;  // The shapes of the feeds decide it.
    int same_as = 0;           // Itself, or an older one.
  };
  struct Entry {
    Dims dims;
    std::optional<Dims> elements;
    bool value_is_foreseen = false;
  };

  Size renamed(const Size& size) const;
  Dims renamed(Dims sizes) const;
  bool is_foreseen(const Size& size) const;
  bool shape_is_foreseen(Output value) const;
  bool value_is_foreseen(Output value) const;
  bool shapes_are_foreseen(const Node& node) const;
  void set_dims(Output value, Dims dims, bool are_foreseen);

  const KernelTable& kernels_;
  std::vector<Symbol> symbols_;
  int feed_symbols_ = 0;
  std::unordered_map<Output, Entry> entries_;
  std::set<Assumption> assumptions_;
  std::map<std::tuple<DType, int, Dims>, Output> measures_;
};

// Whether the node reads only the shapes of its inputs.
bool only_measures(const Node& node);

// The rules, in size_rules.cc and size_arithmetic.cc. They give nothing, or unknown sizes, for what they cannot tell.
Dims output_dims(Sizes& sizes, const Node& node, int index);
std::optional<Dims> output_elements(Sizes& sizes, const Node& node, int index);
// Whether the node's only output is its first input.
bool changes_nothing(const Sizes& sizes, const Node& node);
// For the rules of both kinds. Two sizes that meet are assumed equal, unless one is the number 1.
Dims broadcast_dims(Sizes& sizes, Dims a, Dims b);

}  // namespace engine::internal
