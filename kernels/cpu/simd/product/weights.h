// The b of a product that lies in input 1 of its op, kept packed where that is allowed and pays.
#pragma once

#include <optional>
#include <utility>

#include "kernels/cpu/product/packed_weights.h"
#include "kernels/cpu/simd/product/contraction.h"

namespace engine::ENGINE_ISA {

class Weights {
 public:
  // b begins at element `origin` of the input. Marks the contraction if it will be given b packed, which it also is,
  // though not kept, if many products share it in each call.
  Weights(const internal::KernelSetup& setup, Contraction& contraction, int64_t origin = 0, bool is_shared = false)
      : origin_bytes_(origin * contraction.b_element()) {
    if (!(is_shared || internal::PackedWeights::are_prepacked(setup)) || !Packer::pays(contraction)) return;
    contraction.b_is_packed = true;
    packer_.emplace(contraction);
    packed_.emplace(setup, internal::text("{} from {}", packer_->layout(), origin), packer_->bytes());
  }

  int64_t scratch_bytes() const { return packed_ ? packed_->scratch_bytes() : 0; }

  // Calls `work(b)`.
  template <class Work>
  void use(const internal::KernelCall& call, std::byte* scratch, const Work& work) const {
    const void* b = call.input<std::byte>(1) + origin_bytes_;
    if (!packed_) return work(b);
    const Tensor packed = packed_->get(call, scratch, [&](void* to) { packer_->run(b, to, call.pool()); });
    work(packed.data());
  }

 private:
  int64_t origin_bytes_;
  std::optional<Packer> packer_;
  std::optional<internal::PackedWeights> packed_;
};

}  // namespace engine::ENGINE_ISA
