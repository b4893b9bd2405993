// Synchronous data-parallel training across the processes that mpirun starts. docs/distributed.md has a tour.
#pragma once

#include <cstdint>
#include <string_view>

#include "engine/optimizers.h"

/// The first use of anything here joins the job, and from then on only rank 0 writes logs and checkpoints. A process
/// that no launcher started is a job of one rank, and needs no MPI.
namespace engine::distributed {

/// The number of this process, from 0.
int rank();
/// How many processes there are. `dataset.shard(world_size(), rank())` gives each its part of the data.
int world_size();

/// The options of `DataParallel`.
struct DataParallelOptions {
  /// Gradients are sent together as soon as they add up to this size, while the backward pass goes on.
  int64_t bucket_bytes = 1 << 20;
};

/// An optimizer that averages gradients over all ranks, and shares its slots with the one that it wraps. Its first
/// step gives every rank the variables of rank 0. Ranks that differ in their models or their steps fail, saying how.
class DataParallel : public train::Optimizer {
 public:
  explicit DataParallel(const train::Optimizer& optimizer, const DataParallelOptions& options = {});
};

/// The mean of a floating-point `value` over all ranks, such as a loss to report. Every rank must run it. It has no
/// gradient.
Value average(const Operand& value, std::string_view name = {});

}  // namespace engine::distributed
