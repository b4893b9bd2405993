// The rules that recognize coarse ops. Each is offered the last node of its pattern.
#pragma once

#include <functional>
#include <vector>

#include "engine/compiler/first_stage.h"
#include "engine/graph.h"

namespace engine::internal {

// From the longest pattern to the shortest.
void recognize_norm_with_offset(Rewriter& rewriter, Node& last);
void recognize_scaled_norm(Rewriter& rewriter, Node& last);
void recognize_bare_norm(Rewriter& rewriter, Node& last);

void recognize_rotary_embedding(Rewriter& rewriter, Node& last);

// For the second product, or a transpose of it.
void recognize_attention(Rewriter& rewriter, Node& last);
// Exporters transpose keys by joining the batch with the heads, swapping the other two axes, and splitting again.
void transpose_without_reshapes(Rewriter& rewriter, Node& reshape);

// A pattern that has been matched.
struct Found {
  Node& last;
  std::vector<Output> operands;  // All that `build` reads of the program. Those without a node are ignored.
  std::vector<Node*> inner;      // Replacing gains nothing unless these go.
};

// Puts what `build` gives in the place of the pattern, and its gradient in the place of any that was built for the
// pattern. Gives false, and changes nothing, if something else needs an inner value.
bool replace_pattern(Rewriter& rewriter, const Found& found, const std::function<Value()>& build);

}  // namespace engine::internal
