// Tensors of one type that are averaged over the ranks in one buffer.
#pragma once

#include <memory>
#include <span>

#include "engine/device/kernel.h"
#include "engine/train/distributed/world.h"

namespace engine::internal {

class Bucket : public Collective, public std::enable_shared_from_this<Bucket> {
 public:
  static constexpr std::string_view kKind = "a bucket of tensors";
  using Collective::Collective;

  // The inputs are free again on return.
  virtual void start(std::span<const Tensor> inputs) = 0;
  // Gives the means, of which those whose inputs were on a GPU may be too.
  virtual void finish(std::span<Tensor> outputs) = 0;
};

// It goes through MPI. It can be started again, once nothing else holds it.
std::shared_ptr<Bucket> make_host_bucket(const Intent& intent);

// It goes through NCCL, and is null unless every rank can use that. A session's first call is itself a collective.
std::shared_ptr<Bucket> make_gpu_bucket(const Intent& intent, Runtime& runtime);

}  // namespace engine::internal
