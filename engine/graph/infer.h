// Working out a node's types, shapes and, where it is cheap, values.
#pragma once

#include "engine/graph/node.h"

namespace engine::internal {

// Fills in def, implied_attrs, outputs and effect from the node's inputs and attributes. Throws an Error that names the
// node; the outputs are then as complete as they got, so an importer may carry on and leave the failure to a run.
// An input of unknown type passes every check. `graph` should be set, since it says how much to fold.
void infer(Node& node);

// How the graph layer reaches kernels. The runtime defines these.

// Computes the outputs of a pure node whose inputs are all known, and stores them. It does nothing if the op has no
// kernel for them, or if the kernel fails: that failure belongs to the run that needs the node.
void fold(Node& node);
// Infers and computes any node with known inputs, effects and errors included. Its `def` must be set.
void execute_eagerly(Node& node);
// Takes the random streams of eager mode back to their start.
void restart_eager_streams();

}  // namespace engine::internal
