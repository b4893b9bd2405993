// The CUDA source of a fused program. Sizes are parameters, so one compiled kernel serves many shapes.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cuda/driver.h"
#include "cuda/kernels/geometry.h"
#include "engine/device/fused_program.h"
#include "engine/graph/op_def.h"

namespace engine::internal::gpu {

// From the innermost group of axes outwards. There are none if `from` has one element.
std::vector<BroadcastTerm> broadcast_terms(const Shape& from, const Shape& to);

// The parameters are a FusedRows, the step's Fault, an address for each load and then for each store, and the terms.
struct FusedSource {
  std::string text;
  std::vector<BroadcastTerm> terms;
  size_t parameter_bytes;
};

// The loads are of the inputs of `node`.
FusedSource fused_source(const FusedProgram& program, const NodeView& node);

// The length of the rows that the program sums, or 0 if it sums only whole values.
int64_t summed_row_length(const FusedProgram& program);

// What the source includes.
std::span<const SourceFile> fused_headers();

}  // namespace engine::internal::gpu
