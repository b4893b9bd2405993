// Winograd convolution in its three directions. Tiles of the images, and the filter, are transformed into 16 matrices
// each, which multiply in pairs. A few tiles go through at a time, so that they stay in the cache.
#include "kernels/cpu/simd/winograd.h"

#include <algorithm>

#include "kernels/cpu/simd/contraction.h"
#include "kernels/cpu/simd/lanes.h"

namespace engine::ENGINE_ISA {

using namespace internal;

namespace {

using Floats = Packet<float>;

constexpr int kPlanes = 16, kTaps = 9;
constexpr int64_t kLineFloats = kScratchAlignment / sizeof(float);

// The transforms along one axis. The gradient of the filter takes the transposes of two of them.
struct FromInput {
  static constexpr int kFrom = 4, kTo = 4;
  static void apply(const Floats* d, Floats* to) {
    to[0] = d[0] - d[2];
    to[1] = d[1] + d[2];
    to[2] = d[2] - d[1];
    to[3] = d[1] - d[3];
  }
};

struct FromFilter {
  static constexpr int kFrom = 3, kTo = 4;
  static void apply(const Floats* g, Floats* to) {
    to[0] = g[0];
    to[1] = (g[0] + g[2] + g[1]) * 0.5F;
    to[2] = (g[0] + g[2] - g[1]) * 0.5F;
    to[3] = g[2];
  }
};

struct ToOutput {
  static constexpr int kFrom = 4, kTo = 2;
  static void apply(const Floats* m, Floats* to) {
    to[0] = m[0] + m[1] + m[2];
    to[1] = m[1] - m[2] - m[3];
  }
};

struct FromOutput {
  static constexpr int kFrom = 2, kTo = 4;
  static void apply(const Floats* y, Floats* to) {
    to[0] = y[0];
    to[1] = y[0] + y[1];
    to[2] = y[0] - y[1];
    to[3] = -y[1];
  }
};

struct ToFilter {
  static constexpr int kFrom = 4, kTo = 3;
  static void apply(const Floats* u, Floats* to) {
    to[0] = (u[1] + u[2]) * 0.5F + u[0];
    to[1] = (u[1] - u[2]) * 0.5F;
    to[2] = (u[1] + u[2]) * 0.5F + u[3];
  }
};

// Rows that are a fixed step apart.
template <class T>
struct Planes {
  T* first;
  int64_t step;

  T* operator[](int index) const { return first + index * step; }
};

// Applies a transform along both axes of a square of rows, each of `count` floats. The squares are row-major.
template <class Transform, class From, class To>
[[gnu::flatten]] void transform(const From& from, const To& to, int64_t count) {
  constexpr int kFrom = Transform::kFrom, kTo = Transform::kTo;
  for (int64_t at = 0; at < count; at += kLanes<float>) {
    const Lanes<float> lanes(count - at);
    Floats halfway[kTo][kFrom], given[kFrom], result[kTo];
    unrolled<kFrom>([&](int x) {
      unrolled<kFrom>([&](int y) { given[y] = lanes.load(from[y * kFrom + x] + at); });
      Transform::apply(given, result);
      unrolled<kTo>([&](int y) { halfway[y][x] = result[y]; });
    });
    unrolled<kTo>([&](int y) {
      Transform::apply(halfway[y], result);
      unrolled<kTo>([&](int x) { lanes.store(to[y * kTo + x] + at, result[x]); });
    });
  }
}

// An odd number of cache lines between planes spreads them over the sets of the cache.
int64_t plane_step(int64_t floats) { return (ceil_divide(floats, kLineFloats) | 1) * kLineFloats; }

// A batch of images, with the padding that comes before the first tile.
struct Images {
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
    const double tile_nanoseconds = static_cast<double>(input.channels * output.channels) * 4 / kLanes<float>;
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

  // Calls `work(i, pixels)` for each of `count` tiles, with its square of pixels. Those outside are `spare`.
  template <int kSide, class T, class Work>
  void for_each_tile(const Images& images, T* data, T* spare, int64_t first, int64_t count, const Work& work) const {
    for (int64_t i = 0; i < count; ++i) {
      const int64_t row = (first + i) / across_, image = row / down_;
      const int64_t top = row % down_ * 2 - images.top, left = (first + i) % across_ * 2 - images.left;
      T* pixels[kSide * kSide];
      unrolled<kSide * kSide>([&](int at) {
        const int64_t y = top + at / kSide, x = left + at % kSide;
        const bool is_inside = y >= 0 && y < images.height && x >= 0 && x < images.width;
        pixels[at] = is_inside ? data + ((image * images.height + y) * images.width + x) * images.channels : spare;
      });
      work(i, pixels);
    }
  }

  // Transforms tiles of `data` into rows of `planes`, using `spare` for zeros.
  template <class Transform>
  void read(const Images& images, const float* data, float* spare, int64_t first, int64_t count,
            Planes<float> planes) const {
    std::fill_n(spare, images.channels, 0.0F);
    for_each_tile<Transform::kFrom, const float>(images, data, spare, first, count, [&](int64_t i, auto& pixels) {
      transform<Transform>(pixels, Planes<float>{planes.first + i * images.channels, planes.step}, images.channels);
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

// Transforms the filter, or that of the transposed convolution: turned by half a circle, with its channels exchanged.
void transform_filter(const Tiling& tiling, const float* filter, bool transposed, float* planes, ThreadPool& pool) {
  const int64_t rows = tiling.input.channels, columns = tiling.output.channels;
  pool.parallel_for(rows, static_cast<double>(columns) * (transposed ? 5 : 1), [&](int64_t begin, int64_t end, int) {
    if (!transposed) {
      return transform<FromFilter>(Planes<const float>{filter + begin * columns, rows * columns},
                                   Planes<float>{planes + begin * columns, tiling.filter_step},
                                   (end - begin) * columns);
    }
    float gathered[kTaps * kLineFloats];
    for (int64_t first = 0; first < columns; first += kLineFloats) {
      const int64_t count = std::min(kLineFloats, columns - first);
      for (int64_t row = begin; row < end; ++row) {
        for (int64_t tap = 0; tap < kTaps; ++tap) {
          const float* from = filter + ((kTaps - 1 - tap) * columns + first) * rows + row;
          for (int64_t j = 0; j < count; ++j) gathered[tap * kLineFloats + j] = from[j * rows];
        }
        transform<FromFilter>(Planes<const float>{gathered, kLineFloats},
                              Planes<float>{planes + row * columns + first, tiling.filter_step}, count);
      }
    }
  });
}

// Convolves input `source` of the op with its input 1.
Kernel prepare_filtering(KernelSetup& setup, int64_t batch, const Images& input, const Images& output, int source) {
  const Tiling tiling(batch, input, output, 8 * kTileRows, setup.runtime().pool());
  const BlockProducts products(tiling, [&](int64_t tiles) {
    Contraction contraction = {.dtype = float32, .columns = output.channels};
    contraction.batch.add({kPlanes, tiling.input_step, tiling.filter_step, tiling.output_step});
    contraction.rows.add({.size = tiles, .a = input.channels, .c = output.channels});
    contraction.depth.add({.size = input.channels, .a = 1, .b = output.channels});
    return contraction;
  });
  const int64_t filter_floats = kPlanes * tiling.filter_step;
  setup.reserve_scratch((filter_floats + tiling.shards * products.shard_floats()) * sizeof(float));

  return [=](const KernelCall& call) {
    float* filter = call.scratch<float>();
    transform_filter(tiling, call.input<float>(1), source != 0, filter, call.pool());
    tiling.for_each_block(call.pool(), [&](int64_t first, int64_t count, int shard) {
      const BlockProducts::Scratch scratch = products.scratch_of(filter + filter_floats, shard);
      tiling.read<FromInput>(input, call.input<float>(source), scratch.spare, first, count, scratch.input);
      products.run(count, scratch.input.first, filter, scratch.output.first, scratch, call.pool());
      tiling.for_each_tile<2>(output, call.output<float>(), scratch.spare, first, count, [&](int64_t i, auto& pixels) {
        const Planes<const float> sums = {scratch.output.first + i * output.channels, scratch.output.step};
        transform<ToOutput>(sums, pixels, output.channels);
      });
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

Kernel prepare_winograd(KernelSetup& setup, const Window& window) {
  const Images input = inputs_of(window, window.axes[1].padding, window.axes[2].padding);
  return prepare_filtering(setup, window.batch, input, outputs_of(window), 0);
}

Kernel prepare_winograd_to_input(KernelSetup& setup, const Window& window) {
  const Images output = outputs_of(window, 2 - window.axes[1].padding, 2 - window.axes[2].padding);
  return prepare_filtering(setup, window.batch, output, inputs_of(window), 2);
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
