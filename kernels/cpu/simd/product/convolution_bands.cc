// Cuts the output of a convolution into bands, and runs the forward direction and that to the filter over them.
#include "kernels/cpu/simd/product/convolution_bands.h"

#include <algorithm>
#include <numeric>

#include "engine/core/shape_math.h"
#include "kernels/cpu/simd/product/convolution_loops.h"
#include "kernels/cpu/simd/product/weights.h"

namespace engine::ENGINE_ISA {

using namespace internal;

namespace {

constexpr int64_t kFloatBytes = sizeof(float);

struct Band {
  const std::byte* input;  // Padded.
  int64_t lines;
  bool is_last;
  // Where it begins among the lines of the whole batch, and the same after pooling.
  int64_t line, pooled_line, pooled_lines;
  // The shard's: for a product, and for the band's unpooled lines.
  std::byte* scratch;
  float* unpooled;
};

class Bands {
 public:
  Bands(const KernelSetup& setup, const Window& window, const FusedProduct::Pooling& pooled_by,
        const std::optional<FusedProduct::FilterSteps>& filter_steps = {})
      : loops(window, setup.output_type(), filter_steps),
        pooling{pooled_by, window.batch, window.axes[1].output, window.axes[2].output, window.output_channels},
        down_(window.axes[1]),
        grain_(pooled_by ? pooled_by.height : 1) {
    // Enough to repay a pass over the filter.
    constexpr int64_t kPixels = 3 * kRowBlock, kFewestPixels = kRowBlock / 2;
    constexpr double kPacketsPerNanosecond = 5;
    const int64_t grains = down_.output / grain_, height = grains * grain_, batch = window.batch;
    if (window.rank != 4 || window.groups != 1 || setup.output_type() != float32 ||
        batch * height * pooling.width == 0 || !(pooled_by || loops.input.has_border())) {
      return;
    }
    const int64_t packets = pooling.width * ceil_divide(pooling.channels * kFloatBytes, kPacketBytes);
    const int64_t depth = down_.taps * window.axes[2].taps * window.input_channels;
    const double line_nanoseconds =
        static_cast<double>(packets) * static_cast<double>(depth + 4) / kPacketsPerNanosecond;
    const ThreadPool& pool = setup.runtime().pool();
    const int64_t threads =
        pool.shards_for(pool.threads(), line_nanoseconds * static_cast<double>(batch * height) / pool.threads());
    const int64_t wanted = round_up(ceil_divide(height * pooling.width, kPixels),
                                    batch >= 4 * threads ? 1 : threads / std::gcd(batch, threads));
    lines = ceil_divide(grains, wanted) * grain_;
    per_image_ = ceil_divide(height, lines);
    last_lines = height - (per_image_ - 1) * lines;
    nanoseconds_ = line_nanoseconds * static_cast<double>(lines);
    shards = pool.shards_for(batch * per_image_, nanoseconds_);
    // The busiest thread should not have much more than its share.
    const int64_t most_bands = ceil_divide(batch * per_image_, threads);
    are_worthwhile = lines * pooling.width >= kFewestPixels && 3 * most_bands * threads <= 4 * batch * per_image_;
  }

  // Gives the scratch that all the shards need.
  int64_t lay_out_scratch(const Product& whole, const Product& last) {
    padded_at_ = std::max(whole.scratch_bytes(), last.scratch_bytes());
    unpooled_at_ = padded_at_ + in_odd_lines(multiply_dims(input_lines(lines), loops.input.line_bytes()));
    shard_bytes_ = unpooled_at_ + in_odd_lines(pooling.window ? lines * pooling.line() * kFloatBytes : 0);
    return multiply_dims(shards, shard_bytes_);
  }

  // Calls `work(band, shard)` for each band. With `is_ordered` a shard has the same ones in each call, in order.
  template <class Work>
  void for_each(const KernelCall& call, bool is_ordered, const Work& work) const {
    const auto visit = [&](int64_t index, int shard) {
      std::byte* scratch = call.scratch() + shard * shard_bytes_;
      const int64_t image = index / per_image_, top = index % per_image_ * lines;
      const bool is_last = (index + 1) % per_image_ == 0;
      const int64_t count = is_last ? last_lines : lines;
      const int64_t first_input = image * loops.input.lines_per_plane() + top * down_.stride;
      work(Band{loops.input.read_lines(call.input<std::byte>(0), first_input, input_lines(count), scratch + padded_at_),
                count, is_last, image * down_.output + top, image * (down_.output / grain_) + top / grain_,
                count / grain_, scratch, reinterpret_cast<float*>(scratch + unpooled_at_)},
           shard);
    };
    const int64_t bands = pooling.batch * per_image_;
    if (!is_ordered && nanoseconds_ > kLeastChunkNanoseconds)
      return call.pool().parallel_chunks(bands, nanoseconds_, visit);
    call.pool().parallel_for(bands, nanoseconds_, [&](int64_t begin, int64_t end, int shard) {
      for (int64_t index = begin; index < end; ++index) visit(index, shard);
    });
  }

  // Lists a band's share of an array of pooled images, or else that of the band after it.
  void expect_pooled(const float* images, const Band& band, bool next, Lookahead& lookahead) const {
    const int64_t all = pooling.batch * pooling.pooled_height(),
                  first = band.pooled_line + (next ? band.pooled_lines : 0);
    const int64_t count = std::min(next ? lines / grain_ : band.pooled_lines, all - first);
    lookahead.add(images + first * pooling.pooled_line(), count * pooling.pooled_line() * kFloatBytes);
  }

  ConvolutionLoops loops;
  TiledPooling pooling;
  int64_t lines = 0, last_lines = 0, shards = 1;
  bool are_worthwhile = false;

 private:
  int64_t input_lines(int64_t count) const {
    return (count - 1) * down_.stride + (down_.taps - 1) * down_.dilation + 1;
  }

  WindowAxis down_;
  int64_t grain_;
  int64_t per_image_ = 0;
  double nanoseconds_ = 0;
  int64_t padded_at_ = 0, unpooled_at_ = 0, shard_bytes_ = 0;
};

}  // namespace

Kernel try_bands(KernelSetup& setup, const Window& window, const PostOps& post_ops) {
  Bands bands(setup, window, post_ops.pooling, post_ops.filter_steps);
  if (!bands.are_worthwhile) return {};
  Contraction contraction = bands.loops.band(bands.lines).forward(),
              last_contraction = bands.loops.band(bands.last_lines).forward();
  const Weights weights(setup, contraction, 0, /*is_shared=*/true);
  last_contraction.b_is_packed = contraction.b_is_packed;
  const Product whole(contraction), last(last_contraction);
  const int64_t weights_at = bands.lay_out_scratch(whole, last);
  setup.reserve_scratch(add_dims(weights_at, weights.scratch_bytes()));

  return [=](const KernelCall& call) {
    const Epilogue epilogue = post_ops.epilogue.of(call);
    weights.use(call, call.scratch() + weights_at, [&](const void* filter) {
      bands.for_each(call, /*is_ordered=*/false, [&](const Band& band, int) {
        const Product& product = band.is_last ? last : whole;
        const int64_t offset = band.line * bands.pooling.line();
        if (!post_ops.pooling) {
          return product.run(band.input, filter, call.output<float>() + offset, band.scratch, call.pool(),
                             {epilogue.moved(offset)});
        }
        Lookahead lookahead;
        bands.expect_pooled(call.output<float>(), band, /*next=*/false, lookahead);
        if (post_ops.pooling.gives_argmax) bands.expect_pooled(call.output<float>(1), band, /*next=*/false, lookahead);
        product.run(band.input, filter, band.unpooled, band.scratch, call.pool(),
                    {epilogue.moved(offset), window.batch > 1 ? &lookahead : nullptr});
        bands.pooling.run(band.unpooled, call, band.pooled_line, band.pooled_lines);
      });
    });
  };
}

Kernel try_bands_to_filter(KernelSetup& setup, const Window& window, const PostOps& post_ops) {
  // Each shard has a filter of its own to sum into, so it must be small.
  constexpr int64_t kMostWeights = 1 << 15;
  const int64_t weights = setup.output_shape().num_elements();
  Bands bands(setup, window, post_ops.unpooling);
  if (!bands.are_worthwhile || weights > kMostWeights) return {};
  const auto product_of = [&](int64_t lines) {
    Contraction contraction = bands.loops.band(lines).to_filter();
    contraction.adds_to_c = true;
    return Product(contraction);
  };
  const Product whole = product_of(bands.lines), last = product_of(bands.last_lines);
  const int64_t sums_at = bands.lay_out_scratch(whole, last), step = in_odd_lines(weights * kFloatBytes) / kFloatBytes;
  setup.reserve_scratch(sums_at + bands.shards * step * kFloatBytes);

  return [=](const KernelCall& call) {
    auto* sums = reinterpret_cast<float*>(call.scratch() + sums_at);
    call.pool().parallel_for(bands.shards, static_cast<double>(step) / 8, [&](int64_t begin, int64_t end, int) {
      std::fill(sums + begin * step, sums + end * step, 0.0F);
    });
    bands.for_each(call, /*is_ordered=*/true, [&](const Band& band, int shard) {
      const float* grads = call.input<float>(2);
      Lookahead lookahead;
      if (post_ops.unpooling) {
        const float* argmax_indices = call.input<float>(post_ops.argmax_indices);
        bands.pooling.undo(argmax_indices, grads, band.pooled_line, band.pooled_lines, band.unpooled);
        for (const float* images : {argmax_indices, grads}) bands.expect_pooled(images, band, /*next=*/true, lookahead);
      }
      (band.is_last ? last : whole)
          .run(band.input, post_ops.unpooling ? band.unpooled : grads + band.line * bands.pooling.line(),
               sums + shard * step, band.scratch, call.pool(),
               {.lookahead = post_ops.unpooling ? &lookahead : nullptr});
    });
    float* filter = call.output<float>();
    call.pool().parallel_for(weights, static_cast<double>(bands.shards) / 4, [&](int64_t begin, int64_t end, int) {
      std::copy(sums + begin, sums + end, filter + begin);
      for (int64_t shard = 1; shard < bands.shards; ++shard) {
#pragma omp simd
        for (int64_t i = begin; i < end; ++i) filter[i] += sums[shard * step + i];
      }
    });
  };
}

}  // namespace engine::ENGINE_ISA
