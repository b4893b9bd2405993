// Tensor lists and optional values as plain tensors. ONNX's sequences cannot nest, and few runtimes take them.
#pragma once

#include <optional>
#include <vector>

#include "engine/graph/node.h"
#include "engine/io/onnx/export/terms.h"

namespace engine::internal::onnx_export {

// What one of our values is in ONNX.
struct Bundle {
  enum class Kind {
    tensor,  // One term. A variable is its value, since nothing may write it.
    list,    // The items as the rows of a tensor, and their number. Rows that are missing at the end are zeros.
    stack,   // A list of containers or ragged items, only pushed and popped: all elements, all shapes, and the number.
    optional,  // Whether it has a value, and then the `parts`, which are empty tensors if it has none.
  };

  // The list that this was made from by putting `item` at `index`.
  struct Write {
    Term rows, index, item;
  };

  Kind kind = Kind::tensor;
  Terms terms;
  // For a stack, one that has the form of its items.
  std::vector<Bundle> parts = {};
  // Of a list: no item is set, or there is a row for each item and no more.
  bool is_blank = false, is_full = false;
  std::optional<Write> last_write = {};

  // Refuses the node unless this is of that kind.
  const Term& tensor() const;

  // The terms that a branch or a loop passes on for it.
  Terms flattened() const;
  // One of the same form, of which no more is known than that, with the terms from `next` on.
  Bundle refilled(Terms::const_iterator& next) const;
  // Gives it the form of `other` where its own is still open.
  void adopt_form(const Bundle& other);
  // Gives the rows of a list the rank that they have once it holds such items.
  void expect_items(const Shape& item);
};

using Bundles = std::vector<Bundle>;

Bundle empty_stack();

// Empty unless the node makes or takes a container.
std::optional<Bundles> write_container_op(const Node& node, const Bundles& inputs);

// `list` with `size` items, after each row of `items` was put at its index. The last one for an index stays.
Bundle with_items(const Bundle& list, const Term& size, const Term& indices, const Term& items);

}  // namespace engine::internal::onnx_export
