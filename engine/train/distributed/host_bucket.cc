// Packing tensors into one buffer in host memory, and handing out views of it once MPI has summed it.
#include "engine/core/device_tensor.h"
#include "engine/core/types.h"
#include "engine/train/distributed/bucket.h"

namespace engine::internal {
namespace {

// At -O2 GCC vectorizes only loops of a known length.
template <class T>
void scale(const T* __restrict from, size_t count, T factor, T* __restrict to) {
  constexpr size_t kBlock = 16;
  size_t done = 0;
  for (; done + kBlock <= count; done += kBlock) {
    for (size_t i = 0; i < kBlock; ++i) to[done + i] = from[done + i] * factor;
  }
  for (; done < count; ++done) to[done] = from[done] * factor;
}

class HostBucket final : public Bucket {
 public:
  using Bucket::Bucket;

  // Dividing first keeps the sum from overflowing, and leaves nothing to do afterwards.
  void start(std::span<const Tensor> inputs) override {
    if (!buffer_.has_value() || !buffer_.is_unique()) lay_out(inputs);
    dispatch<float, double>(buffer_.dtype(), [&]<class T>(T) {
      T* to = buffer_.values<T>().data();
      for (const Tensor& input : inputs) {
        const Tensor wide = on_host(input).cast(buffer_.dtype());
        scale(wide.values<T>().data(), wide.size(), T{1} / static_cast<T>(World::get().size()), to);
        to += wide.size();
      }
    });
    World::get().submit(shared_from_this());
  }

  void finish(std::span<Tensor> outputs) override {
    World::get().wait(*this);
    const auto owner = std::make_shared<const Tensor>(buffer_);
    const auto* from = static_cast<const std::byte*>(buffer_.data());
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Tensor view = Tensor::wrap(buffer_.dtype(), shapes_.at(i), from, owner);
      from += view.byte_size();
      outputs[i] = view.cast(dtype_);
    }
  }

 private:
  void lay_out(std::span<const Tensor> inputs) {
    int64_t count = 0;
    shapes_.clear();
    for (const Tensor& input : inputs) count += shapes_.emplace_back(input.shape()).num_elements();
    dtype_ = inputs[0].dtype();
    buffer_ = Tensor::uninitialized(dtype_ == float64 ? float64 : float32, {count});
  }

  void run(Channel& channel) override { channel.sum(buffer_); }

  DType dtype_ = DType::invalid;
  std::vector<Shape> shapes_;
  Tensor buffer_;
};

}  // namespace

std::shared_ptr<Bucket> make_host_bucket(const Intent& intent) { return std::make_shared<HostBucket>(intent); }

}  // namespace engine::internal
