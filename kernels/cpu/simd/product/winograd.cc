// Winograd convolution in its three directions. Tiles of the images, and the filter, are transformed into 16 matrices
// each, which multiply in pairs. A few tiles go through at a time, so that they stay in the cache.
#include "kernels/cpu/simd/product/winograd.h"

#include <algorithm>

#include "kernels/cpu/product/packed_weights.h"
#include "kernels/cpu/simd/product/contraction.h"
#include "kernels/cpu/simd/product/winograd_tiling.h"

namespace engine::ENGINE_ISA {

using namespace internal;

namespace {

constexpr int kPlanes = 16, kTaps = 9;

using Steps = std::optional<FusedProduct::FilterSteps>;

// The products of a whole block and of the last one, and each shard's scratch for them.
class BlockProducts {
 public:
  template <class Describe>
  BlockProducts(const Tiling& tiling, const Describe& describe)
      : tiling_(tiling), whole_(describe(tiling.block)), last_(describe(tiling.last_block())) {}

  struct Scratch {
    Planes<float> input;
    Planes<float> output;
    float* spare;
    float* product;
  };

  int64_t shard_floats() const {
    const int64_t product_floats = std::max(whole_.scratch_bytes(), last_.scratch_bytes()) / int64_t{sizeof(float)};
    return kPlanes * (tiling_.input_step + tiling_.output_step) + tiling_.spare_floats() + product_floats;
  }

  Scratch scratch_of(float* scratch, int shard) const {
    const Planes<float> input = {scratch + shard * shard_floats(), tiling_.input_step};
    const Planes<float> output = {input[kPlanes], tiling_.output_step};
    return {input, output, output[kPlanes], output[kPlanes] + tiling_.spare_floats()};
  }

  void run(int64_t tiles, const float* a, const float* b, float* c, const Scratch& scratch, ThreadPool& pool,
           Lookahead& lookahead) const {
    (tiles == tiling_.block ? whole_ : last_)
        .run(a, b, c, reinterpret_cast<std::byte*>(scratch.product), pool, {.lookahead = &lookahead});
  }

 private:
  Tiling tiling_;
  Product whole_;
  Product last_;
};

// The transformed filter as 16 packed matrices, or that of the transposed convolution: turned by half a circle, with
// its channels exchanged.
class TransformedFilter {
 public:
  TransformedFilter(const KernelSetup& setup, int64_t rows, int64_t columns, bool transposed, const Steps& steps)
      : taps_(describe_taps(rows, columns, steps.value_or(usual_steps(rows, columns, transposed)))),
        origin_(transposed ? (kTaps - 1) * rows * columns : 0),
        floats_(rows * round_up(columns, kLanes<float>)),
        packed_(setup, "Winograd " + taps_.layout(), taps_.bytes() / kTaps * kPlanes) {}

  int64_t scratch_bytes() const { return packed_.scratch_bytes(); }

  Tensor get(const KernelCall& call, std::byte* scratch) const {
    return packed_.get(call, scratch, [&](void* to) {
      taps_.run(call.input<float>(1) + origin_, to, call.pool());
      call.pool().parallel_for(floats_ / kLanes<float>, kLanes<float>, [&](int64_t begin, int64_t end, int) {
        const Planes<float> planes = {static_cast<float*>(to) + begin * kLanes<float>, plane_step(floats_)};
        transform<FromFilter>(planes, planes, (end - begin) * kLanes<float>);
      });
    });
  }

 private:
  static FusedProduct::FilterSteps usual_steps(int64_t rows, int64_t columns, bool transposed) {
    const int64_t tap = rows * columns;
    return transposed ? FusedProduct::FilterSteps{-3 * tap, -tap, 1, rows}
                      : FusedProduct::FilterSteps{3 * tap, tap, columns, 1};
  }

  static Contraction describe_taps(int64_t rows, int64_t columns, const FusedProduct::FilterSteps& steps) {
    Contraction taps = {.dtype = float32, .columns = columns, .b_column_stride = steps[3]};
    taps.batch.add({.size = 3, .b = steps[0]});
    taps.batch.add({.size = 3, .b = steps[1]});
    taps.depth.add({.size = rows, .b = steps[2]});
    return taps;
  }

  Packer taps_;
  int64_t origin_;
  int64_t floats_;
  PackedWeights packed_;
};

Contraction planes_product(const Tiling& tiling, int64_t tiles) {
  Contraction contraction = {.dtype = float32, .columns = tiling.output.channels, .b_is_packed = true};
  contraction.batch.add({.size = kPlanes, .a = tiling.input_step, .c = tiling.output_step});
  contraction.rows.add({.size = tiles, .a = tiling.input.channels, .c = tiling.output.channels});
  contraction.depth.add({.size = tiling.input.channels, .a = 1});
  return contraction;
}

// All the tiles are one block, whose three stages the threads share in turn. Each then reads only its part of the
// filter.
Kernel filter_by_stages(KernelSetup& setup, const Tiling& tiling, const TransformedFilter& filter, int source,
                        const PostOps& post_ops) {
  const Product product(planes_product(tiling, tiling.block), setup.runtime().pool());
  const int64_t floats = kPlanes * (tiling.input_step + tiling.output_step) + setup.threads() * tiling.spare_floats();
  const int64_t product_at = floats * int64_t{sizeof(float)}, filter_at = product_at + product.scratch_bytes();
  setup.reserve_scratch(filter_at + filter.scratch_bytes());
  return [=](const KernelCall& call) {
    const Tensor planes = filter.get(call, call.scratch() + filter_at);
    const Planes<float> in = {call.scratch<float>(), tiling.input_step}, out = {in[kPlanes], tiling.output_step};
    const int64_t inputs = tiling.input.channels, outputs = tiling.output.channels;
    call.pool().parallel_for(tiling.block, 4 * static_cast<double>(inputs), [&](int64_t begin, int64_t end, int shard) {
      tiling.read<FromInput>(tiling.input, Source(call, source, post_ops), out[kPlanes] + shard * tiling.spare_floats(),
                             begin, end - begin, {in.first + begin * inputs, in.step});
    });
    product.run(in.first, planes.data(), out.first, call.scratch() + product_at, call.pool());
    call.pool().parallel_for(tiling.block, 4 * static_cast<double>(outputs), [&](int64_t begin, int64_t end, int) {
      tiling.write({out.first + begin * outputs, out.step}, begin, end - begin, call, post_ops);
    });
  };
}

// Convolves input `source` of the op with its input 1.
Kernel prepare_filtering(KernelSetup& setup, int64_t batch, const Images& input, const Images& output, int source,
                         const PostOps& post_ops, const Steps& filter_steps = {}) {
  const TransformedFilter filter(setup, input.channels, output.channels, source != 0, filter_steps);
  // By blocks, every thread reads the whole filter. By stages, the transformed tiles cross between cores twice.
  const int64_t all_tiles = batch * ceil_divide(output.height, 2) * ceil_divide(output.width, 2);
  if (all_tiles * (input.channels + output.channels) <= (setup.threads() - 1) * input.channels * output.channels / 2) {
    return filter_by_stages(setup, Tiling(batch, input, output, all_tiles, ThreadPool(1)), filter, source, post_ops);
  }
  const Tiling tiling(batch, input, output, 8 * kTileRows, setup.runtime().pool());
  const BlockProducts products(tiling, [&](int64_t tiles) { return planes_product(tiling, tiles); });
  const int64_t shards_bytes = tiling.shards * products.shard_floats() * int64_t{sizeof(float)};
  setup.reserve_scratch(shards_bytes + filter.scratch_bytes());

  return [=](const KernelCall& call) {
    const Source images(call, source, post_ops);
    const Tensor planes = filter.get(call, call.scratch() + shards_bytes);
    tiling.for_each_block(call.pool(), [&](int64_t first, int64_t count, int shard) {
      const BlockProducts::Scratch scratch = products.scratch_of(call.scratch<float>(), shard);
      tiling.read<FromInput>(input, images, scratch.spare, first, count, scratch.input);
      Lookahead lookahead;
      tiling.expect(input, images, first + count, lookahead);
      tiling.expect_writes(first, call, post_ops, lookahead);
      products.run(count, scratch.input.first, static_cast<const float*>(planes.data()), scratch.output.first, scratch,
                   call.pool(), lookahead);
      tiling.write(scratch.output, first, count, call, post_ops);
    });
  };
}

bool is_tile(const FusedProduct::Pooling& window) { return window.height == 2 && window.width == 2; }

Images inputs_of(const Window& window, int64_t top = 0, int64_t left = 0) {
  return {window.axes[1].input, window.axes[2].input, window.input_channels, top, left};
}

Images outputs_of(const Window& window, int64_t top = 0, int64_t left = 0) {
  return {window.axes[1].output, window.axes[2].output, window.output_channels, top, left};
}

int64_t output_pixels(const Window& window) { return window.batch * window.axes[1].output * window.axes[2].output; }

}  // namespace

bool suits_winograd(const KernelSetup& setup, const Window& window) {
  constexpr int64_t kLeastChannels = 16, kLeastSide = 4;
  const auto is_dense = [](const WindowAxis& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1 && std::min(axis.input, axis.output) >= kLeastSide;
  };
  // Transforming a filter takes more pixels to repay if it leaves the cache. One that is kept only has to be read.
  const bool is_small = window.input_channels * window.output_channels <= int64_t{256} * 256;
  const int64_t least_pixels = PackedWeights::are_prepacked(setup) ? 48 : is_small ? 128 : 512;
  return setup.output_type() == float32 && window.rank == 4 && window.groups == 1 && is_dense(window.axes[1]) &&
         is_dense(window.axes[2]) && std::min(window.input_channels, window.output_channels) >= kLeastChannels &&
         output_pixels(window) >= least_pixels;
}

bool suits_winograd_to_filter(const KernelSetup& setup, const Window& window) {
  const int64_t sums = setup.threads() * window.input_channels * window.output_channels * kPlanes;
  return suits_winograd(setup, window) &&
         sums <= 2 * output_pixels(window) * (window.input_channels + window.output_channels);
}

Kernel prepare_winograd(KernelSetup& setup, const Window& window, const PostOps& post_ops) {
  const Images input = inputs_of(window, window.axes[1].padding, window.axes[2].padding);
  const bool pools_tiles = is_tile(post_ops.pooling);
  const Kernel kernel = prepare_filtering(setup, window.batch, input, outputs_of(window), 0,
                                          pools_tiles ? post_ops : PostOps{post_ops.epilogue}, post_ops.filter_steps);
  return pools_tiles ? kernel : then_pool(setup, kernel, post_ops);
}

Kernel prepare_winograd_to_input(KernelSetup& setup, const Window& window, const PostOps& post_ops) {
  const Images output = outputs_of(window, 2 - window.axes[1].padding, 2 - window.axes[2].padding);
  const bool unpools_tiles = is_tile(post_ops.unpooling) && output.top == 1 && output.left == 1;
  const Kernel kernel = prepare_filtering(setup, window.batch, output, inputs_of(window), 2,
                                          unpools_tiles ? post_ops : PostOps{post_ops.epilogue});
  return unpools_tiles ? kernel : after_unpooling(setup, kernel, post_ops);
}

Kernel prepare_winograd_to_filter(KernelSetup& setup, const Window& window, const PostOps& post_ops) {
  const Images input = inputs_of(window, window.axes[1].padding, window.axes[2].padding), output = outputs_of(window);
  const Tiling tiling(window.batch, input, output, 10 * kTileRows, setup.runtime().pool());
  const BlockProducts products(tiling, [&](int64_t tiles) {
    Contraction contraction = {.dtype = float32, .columns = output.channels, .adds_to_c = true};
    contraction.batch.add({kPlanes, tiling.input_step, tiling.output_step, tiling.filter_step});
    contraction.rows.add({.size = input.channels, .a = 1, .c = output.channels});
    contraction.depth.add({.size = tiles, .a = input.channels, .b = output.channels});
    return contraction;
  });
  // Each shard has a transformed filter of its own to sum into.
  const int64_t filter_floats = kPlanes * tiling.filter_step, weights = input.channels * output.channels;
  setup.reserve_scratch(tiling.shards * (filter_floats + products.shard_floats()) * sizeof(float));

  const bool unpools_tiles = is_tile(post_ops.unpooling);
  const Kernel kernel = [=](const KernelCall& call) {
    const Source images(call, 0, {}), grads(call, 2, unpools_tiles ? post_ops : PostOps());
    float* sums = call.scratch<float>();
    call.pool().parallel_for(tiling.shards, static_cast<double>(filter_floats) / 8,
                             [&](int64_t begin, int64_t end, int) {
                               std::fill(sums + begin * filter_floats, sums + end * filter_floats, 0.0F);
                             });
    tiling.for_each_block(call.pool(), [&](int64_t first, int64_t count, int shard) {
      const BlockProducts::Scratch scratch = products.scratch_of(sums + tiling.shards * filter_floats, shard);
      tiling.read<FromInput>(input, images, scratch.spare, first, count, scratch.input);
      tiling.read<FromOutput>(output, grads, scratch.spare, first, count, scratch.output);
      Lookahead lookahead;
      tiling.expect(input, images, first + count, lookahead);
      tiling.expect(output, grads, first + count, lookahead);
      products.run(count, scratch.input.first, scratch.output.first, sums + shard * filter_floats, scratch, call.pool(),
                   lookahead);
    });
    call.pool().parallel_for(weights, static_cast<double>(tiling.shards), [&](int64_t begin, int64_t end, int) {
      for (int64_t plane = kPlanes; plane < tiling.shards * kPlanes; ++plane) {
        float* total = sums + plane % kPlanes * tiling.filter_step;
#pragma omp simd
        for (int64_t i = begin; i < end; ++i) total[i] += sums[plane * tiling.filter_step + i];
      }
      transform<ToFilter>(Planes<const float>{sums + begin, tiling.filter_step},
                          Planes<float>{call.output<float>() + begin, weights}, end - begin);
    });
  };
  return unpools_tiles ? kernel : after_unpooling(setup, kernel, post_ops);
}

}  // namespace engine::ENGINE_ISA
