// Winograd convolution in its three directions. Tiles of the images, and the filter, are transformed into 16 matrices
// each, which multiply in pairs. A few tiles go through at a time, so that they stay in the cache.
#include "kernels/cpu/simd/winograd.h"

#include <algorithm>

#include "kernels/cpu/packed_weights.h"
#include "kernels/cpu/simd/contraction.h"
#include "kernels/cpu/simd/winograd_transforms.h"

namespace engine::ENGINE_ISA {

using namespace internal;

namespace {

constexpr int kPlanes = 16, kTaps = 9;
constexpr int64_t kLineFloats = kScratchAlignment / sizeof(float);

int64_t plane_step(int64_t floats) { return in_odd_lines(floats * int64_t{sizeof(float)}) / int64_t{sizeof(float)}; }

// A batch of images, with the padding that comes before the first tile.
struct Images {
  int64_t offset(int64_t image, int64_t y, int64_t x) const { return ((image * height + y) * width + x) * channels; }
  bool holds(uint64_t y, uint64_t x) const {
    return y < static_cast<uint64_t>(height) && x < static_cast<uint64_t>(width);
  }

  int64_t height;
  int64_t width;
  int64_t channels;
  int64_t top = 0;
  int64_t left = 0;
};

// The tiles of a convolution, and their split into blocks.
class Tiling {
 public:
  Tiling(int64_t batch, const Images& input, const Images& output, int64_t most_tiles, const ThreadPool& pool)
      : input(input),
        output(output),
        down_(ceil_divide(output.height, 2)),
        across_(ceil_divide(output.width, 2)),
        tiles_(batch * down_ * across_) {
    const double tile_nanoseconds =
        static_cast<double>(input.channels * output.channels) * kProductWeight * 3 / kLanes<float>;
    const int64_t threads = pool.shards_for(ceil_divide(tiles_, 2 * kTileRows), tile_nanoseconds * 2 * kTileRows);
    block = tiles_ > 4 * threads * most_tiles ? most_tiles
                                              : ceil_divide(tiles_, round_up(ceil_divide(tiles_, most_tiles), threads));
    block_nanoseconds_ = tile_nanoseconds * static_cast<double>(block);
    shards = pool.shards_for(ceil_divide(tiles_, block), block_nanoseconds_);
    input_step = plane_step(block * input.channels);
    output_step = plane_step(block * output.channels);
    filter_step = plane_step(input.channels * output.channels);
  }

  int64_t last_block() const { return (tiles_ - 1) % block + 1; }
  int64_t spare_floats() const { return round_up(std::max(input.channels, output.channels), kLineFloats); }

  // Calls `work(first_tile, tile_count, shard)` for each block.
  template <class Work>
  void for_each_block(ThreadPool& pool, const Work& work) const {
    pool.parallel_for(ceil_divide(tiles_, block), block_nanoseconds_, [&](int64_t begin, int64_t end, int shard) {
      for (int64_t i = begin; i < end; ++i) work(i * block, std::min(block, tiles_ - i * block), shard);
    });
  }

  // Calls `work(i, image, y, x)` for each of `count` tiles, with its place among the tiles of its image.
  template <class Work>
  void for_each_tile(int64_t first, int64_t count, const Work& work) const {
    int64_t x = first % across_, y = first / across_ % down_, image = first / across_ / down_;
    for (int64_t i = 0; i < count; ++i) {
      work(i, image, y, x);
      if (++x < across_) continue;
      x = 0;
      if (++y < down_) continue;
      y = 0;
      ++image;
    }
  }

  // Transforms tiles of `data` into rows of `planes`, using `spare` for the zeros around the images.
  template <class Transform>
  [[gnu::flatten]] void read(const Images images, const float* data, float* spare, int64_t first, int64_t count,
                             Planes<float> planes) const {
    constexpr int kSide = Transform::kFrom;
    std::fill_n(spare, images.channels, 0.0F);
    for_each_tile(first, count, [&](int64_t i, int64_t image, int64_t y, int64_t x) {
      const int64_t top = 2 * y - images.top, left = 2 * x - images.left;
      const int64_t corner = images.offset(image, top, left);
      const float* pixels[kSide * kSide];
      unrolled<kSide * kSide>([&](int at) {
        const bool is_inside = images.holds(top + at / kSide, left + at % kSide);
        pixels[at] = is_inside ? data + corner + images.offset(0, at / kSide, at % kSide) : spare;
      });
      transform<Transform>(pixels, Planes<float>{planes.first + i * images.channels, planes.step}, images.channels);
    });
  }

  // Transforms rows of `planes` into tiles of the output, and finishes them. With pooling, each tile is a window.
  [[gnu::flatten]] void write(Planes<float> planes, int64_t first, int64_t count, const KernelCall& call,
                              const Tail& tail) const {
    const Images images = output, pooled = {output.height / 2, output.width / 2, output.channels};
    const Epilogue epilogue = tail.epilogue.of(call);
    const bool pools = static_cast<bool>(tail.pooling);
    float* const result = call.output<float>();
    float* const winners = tail.pooling.gives_winners ? call.output<float>(1) : nullptr;
    for_each_tile(first, count, [&](int64_t i, int64_t image, int64_t y, int64_t x) {
      if (pools && !pooled.holds(y, x)) return;
      // A pixel outside the image takes the place of the first, which is stored last.
      int64_t offsets[4];
      unrolled<4>([&](int at) {
        const bool is_inside = images.holds(2 * y + at / 2, 2 * x + at % 2);
        offsets[at] = images.offset(image, 2 * y, 2 * x) + (is_inside ? images.offset(0, at / 2, at % 2) : 0);
      });
      for (int64_t c = 0; c < images.channels; c += kLanes<float>) {
        const Lanes<float> lanes(images.channels - c);
        Floats sums[4][1];
        transform_square<ToOutput>([&](int plane) { return lanes.load(planes[plane] + i * images.channels + c); },
                                   [&](int at, Floats sum) { sums[at][0] = sum; });
        finish(epilogue, sums, lanes, c, [&](int at) { return offsets[at] + c; });
        if (!pools) {
          unrolled<4>([&](int at) { lanes.store(result + offsets[3 - at] + c, sums[3 - at][0]); });
          continue;
        }
        Winner winner = {sums[0][0]};
        unrolled<3>([&](int at) { winner.challenge(sums[at + 1][0], static_cast<float>(at + 1)); });
        lanes.store(result + pooled.offset(image, y, x) + c, winner.value);
        if (winners != nullptr) lanes.store(winners + pooled.offset(image, y, x) + c, winner.place);
      }
    });
  }

  Images input;
  Images output;
  int64_t block;
  int64_t shards;
  // Between the planes of a block of input tiles, of a block of output tiles, and of the filter.
  int64_t input_step;
  int64_t output_step;
  int64_t filter_step;

 private:
  int64_t down_;
  int64_t across_;
  int64_t tiles_;
  double block_nanoseconds_;
};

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

  void run(int64_t tiles, const float* a, const float* b, float* c, const Scratch& scratch, ThreadPool& pool) const {
    (tiles == tiling_.block ? whole_ : last_).run(a, b, c, reinterpret_cast<std::byte*>(scratch.product), pool);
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
  TransformedFilter(const KernelSetup& setup, int64_t rows, int64_t columns, bool transposed)
      : taps_(describe_taps(rows, columns, transposed)),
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
  static Contraction describe_taps(int64_t rows, int64_t columns, bool transposed) {
    Contraction taps = {.dtype = float32, .columns = columns, .b_column_stride = transposed ? rows : 1};
    taps.batch.add({.size = kTaps, .b = (transposed ? -rows : rows) * columns});
    taps.depth.add({.size = rows, .b = transposed ? 1 : columns});
    return taps;
  }

  Packer taps_;
  int64_t origin_;
  int64_t floats_;
  PackedWeights packed_;
};

// Convolves input `source` of the op with its input 1.
Kernel prepare_filtering(KernelSetup& setup, int64_t batch, const Images& input, const Images& output, int source,
                         const Tail& tail) {
  const Tiling tiling(batch, input, output, 8 * kTileRows, setup.runtime().pool());
  const BlockProducts products(tiling, [&](int64_t tiles) {
    Contraction contraction = {.dtype = float32, .columns = output.channels, .b_is_packed = true};
    contraction.batch.add({.size = kPlanes, .a = tiling.input_step, .c = tiling.output_step});
    contraction.rows.add({.size = tiles, .a = input.channels, .c = output.channels});
    contraction.depth.add({.size = input.channels, .a = 1});
    return contraction;
  });
  const TransformedFilter filter(setup, input.channels, output.channels, source != 0);
  const int64_t shards_bytes = tiling.shards * products.shard_floats() * int64_t{sizeof(float)};
  setup.reserve_scratch(shards_bytes + filter.scratch_bytes());

  return [=](const KernelCall& call) {
    const Tensor planes = filter.get(call, call.scratch() + shards_bytes);
    tiling.for_each_block(call.pool(), [&](int64_t first, int64_t count, int shard) {
      const BlockProducts::Scratch scratch = products.scratch_of(call.scratch<float>(), shard);
      tiling.read<FromInput>(input, call.input<float>(source), scratch.spare, first, count, scratch.input);
      products.run(count, scratch.input.first, static_cast<const float*>(planes.data()), scratch.output.first, scratch,
                   call.pool());
      tiling.write(scratch.output, first, count, call, tail);
    });
  };
}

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
  // A transformed filter that leaves the cache takes more pixels to repay.
  const int64_t least_pixels = window.input_channels * window.output_channels <= int64_t{256} * 256 ? 128 : 512;
  return setup.output_type() == float32 && window.rank == 4 && window.groups == 1 && is_dense(window.axes[1]) &&
         is_dense(window.axes[2]) && std::min(window.input_channels, window.output_channels) >= kLeastChannels &&
         output_pixels(window) >= least_pixels;
}

bool suits_winograd_to_filter(const KernelSetup& setup, const Window& window) {
  const int64_t sums = setup.threads() * window.input_channels * window.output_channels * kPlanes;
  return suits_winograd(setup, window) &&
         sums <= 2 * output_pixels(window) * (window.input_channels + window.output_channels);
}

Kernel prepare_winograd(KernelSetup& setup, const Window& window, const Tail& tail) {
  const Images input = inputs_of(window, window.axes[1].padding, window.axes[2].padding);
  const bool pools_tiles = tail.pooling.height == 2 && tail.pooling.width == 2;
  const Kernel kernel =
      prepare_filtering(setup, window.batch, input, outputs_of(window), 0, pools_tiles ? tail : Tail{tail.epilogue});
  return pools_tiles ? kernel : then_pool(setup, kernel, tail);
}

Kernel prepare_winograd_to_input(KernelSetup& setup, const Window& window, const Tail& tail) {
  const Images output = outputs_of(window, 2 - window.axes[1].padding, 2 - window.axes[2].padding);
  return prepare_filtering(setup, window.batch, output, inputs_of(window), 2, tail);
}

Kernel prepare_winograd_to_filter(KernelSetup& setup, const Window& window) {
  const Images input = inputs_of(window, window.axes[1].padding, window.axes[2].padding), output = outputs_of(window);
  const Tiling tiling(window.batch, input, output, 16 * kTileRows, setup.runtime().pool());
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

  return [=](const KernelCall& call) {
    float* sums = call.scratch<float>();
    call.pool().parallel_for(tiling.shards, static_cast<double>(filter_floats) / 8,
                             [&](int64_t begin, int64_t end, int) {
                               std::fill(sums + begin * filter_floats, sums + end * filter_floats, 0.0F);
                             });
    tiling.for_each_block(call.pool(), [&](int64_t first, int64_t count, int shard) {
      const BlockProducts::Scratch scratch = products.scratch_of(sums + tiling.shards * filter_floats, shard);
      tiling.read<FromInput>(input, call.input<float>(0), scratch.spare, first, count, scratch.input);
      tiling.read<FromOutput>(output, call.input<float>(2), scratch.spare, first, count, scratch.output);
      products.run(count, scratch.input.first, scratch.output.first, sums + shard * filter_floats, scratch,
                   call.pool());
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
}

}  // namespace engine::ENGINE_ISA
