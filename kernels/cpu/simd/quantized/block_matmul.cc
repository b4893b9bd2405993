// The product of floats and a matrix that is quantized in blocks.
//
// Each step of a row is rounded to signed bytes with a scale, and meets the codes in integer dot products. Where the
// activations may not be rounded, what the rounding left is rounded in turn, twice: three such slices hold a step to
// float32's precision of its largest element, and cost less than turning every code into a float.
#include <algorithm>
#include <bit>
#include <cstring>

#include "kernels/cpu/product/packed_weights.h"
#include "kernels/cpu/simd/quantized/block_panels.h"

namespace engine::ENGINE_ISA {

using namespace internal;

namespace {

using Floats = Packet<float>;

constexpr int kExactSlices = 3, kMostSlices = 96;

struct Slice {
  int32_t quads[kStepDepth / 4];
  float scale;
  float total;  // Of the bytes.
};

// Leaves in `step` what the slice lacks. NaN or an infinity makes the scale NaN.
void cut_slice(float (&step)[kStepDepth], Slice& slice) {
  // Adding this rounds to an integer, and leaves that in the low bits.
  constexpr float kShift = 0x1.8p23F;
  int32_t top = 0, total = 0;
  for (const float x : step) top = std::max(top, std::bit_cast<int32_t>(x) & INT32_MAX);
  const auto largest = std::bit_cast<float>(top);
  const float scale = largest * (1.0F / 127) + largest * 0, inverse = largest > 0x1p-119F ? 127 / largest : 0;
  int8_t bytes[kStepDepth];
  for (int i = 0; i < kStepDepth; ++i) {
    const float shifted = step[i] * inverse + kShift;
    const int32_t code = std::bit_cast<int32_t>(shifted) - std::bit_cast<int32_t>(kShift);
    bytes[i] = static_cast<int8_t>(code);
    total += code;
    step[i] -= (shifted - kShift) * scale;
  }
  std::memcpy(slice.quads, bytes, sizeof(bytes));
  slice.scale = scale;
  slice.total = static_cast<float>(total);
}

// Adds the products of slices with eight quads of codes. Without VNNI those must be nibbles, of which sixteen products
// with a byte fit 16 bits. Taking off the zero points is exact, since all are integers below 2^24.
template <bool kByQuads>
[[gnu::always_inline]] inline void add_step(const Ints (&codes)[8], Floats scales, Floats zero_points,
                                            const Slice* slices, int64_t count, Floats* sums) {
  for (const Slice* slice = slices; slice != slices + count; ++slice, sums += 2) {
    Ints dots = {};
    if constexpr (kByQuads) {
      Ints odd = {};
      unrolled<4>([&](int i) {
        dots = add_quad_dots(dots, codes[2 * i], splat(slice->quads[2 * i]));
        odd = add_quad_dots(odd, codes[2 * i + 1], splat(slice->quads[2 * i + 1]));
      });
      dots += odd;
    } else {
      Words pairs = byte_pair_dots(codes[0], splat(slice->quads[0]));
      unrolled<7>([&](int i) { pairs = in_order(pairs + byte_pair_dots(codes[i + 1], splat(slice->quads[i + 1]))); });
      dots = word_pair_sums(pairs);
    }
    *sums += (__builtin_convertvector(dots, Floats) - zero_points * slice->total) * (scales * slice->scale);
  }
}

[[gnu::always_inline]] inline Floats load_half_panel(const std::byte* from, bool are_halves, int half) {
  if (kHasHalves && are_halves) return load_halves(from + half * kPacketBytes / 2);
  return load_packet(reinterpret_cast<const float*>(from + half * kPacketBytes));
}

// Adds a panel's products to two packets of sums for each slice. `kCount` fixes their number, for the sake of one.
template <bool kBytes, bool kByQuads, int kCount>
void multiply_panel(const BlockPanels& panels, const std::byte* next, const Slice* slices, int64_t any_count,
                    Floats* __restrict all_sums) {
  constexpr int kPackets = kBytes ? 8 : 4;
  const int64_t count = kCount > 0 ? kCount : any_count;
  Floats few_sums[2 * std::max(kCount, 1)] = {};
  Floats* sums = kCount > 0 ? few_sums : all_sums;
  const Floats middle = splat(static_cast<float>(1 << (panels.layout.bits - 1)));
  for (int64_t block = 0; block < panels.layout.blocks; ++block) {
    const std::byte* header = next;
    next += panels.scale_bytes + panels.zero_point_bytes;
    for (int64_t step = 0; step < panels.block_steps; ++step, slices += count) {
      prefetch_weights(next, 2 * (kPackets + 1) * kPacketBytes);
      unrolled<2>([&](int half) __attribute__((always_inline)) {
        const Floats scales = load_half_panel(header, panels.has_half_scales, half);
        const Floats zero_points = panels.zero_point_bytes == 0 ? middle
                                                                : load_half_panel(header + panels.scale_bytes,
                                                                                  panels.has_half_zero_points, half);
        const auto packet = [&](int i) {
          return load_packet(reinterpret_cast<const int32_t*>(next) + i * kLanes<int32_t>);
        };
        const auto nibbles = [&](int i, int high) { return packet(i) >> (4 * high) & 0x0F0F0F0F; };
        Ints codes[8];
        unrolled<8>([&](int i) { codes[i] = !kBytes ? nibbles(i / 2, i % 2) : kByQuads ? packet(i) : nibbles(i, 0); });
        add_step<kByQuads>(codes, scales, zero_points, slices, count, sums + half);
        if constexpr (kBytes && !kByQuads) {
          unrolled<8>([&](int i) { codes[i] = nibbles(i, 1); });
          add_step<false>(codes, scales * 16, Floats{}, slices, count, sums + half);
        }
        next += kPackets * kPacketBytes;
      });
    }
  }
  if constexpr (kCount > 0) std::copy_n(few_sums, 2 * kCount, all_sums);
}

using PanelLoop = void (*)(const BlockPanels&, const std::byte*, const Slice*, int64_t, Floats*);

template <bool kBytes>
PanelLoop panel_loop(int64_t slices) {
  if constexpr (kHasByteDots) {
    if (has_quad_dots()) return multiply_panel<kBytes, true, 0>;
    if (slices == 1) return multiply_panel<kBytes, false, 1>;
  }
  return multiply_panel<kBytes, false, 0>;
}

// The packed form holds the scales and the zero points too, so it is shared only where those are.
std::string layout_name(const KernelSetup& setup, const BlockLayout& layout) {
  std::string name = text("{} blocks of {} {}-bit codes", layout.blocks, layout.block_size, layout.bits);
  for (int i = 2; i < setup.input_count() && PackedWeights::are_prepacked(setup); ++i)
    name += text(" {} {} at {}", setup.input_type(i), setup.input_shape(i), setup.constant(i)->data());
  return name;
}

class BlockProduct {
 public:
  explicit BlockProduct(KernelSetup& setup)
      : panels_(BlockLayout(setup, 1)),
        slices_(setup.attr<bool>("round_activations") ? 1 : kExactSlices),
        rows_(setup.output_shape().num_elements() / panels_.layout.rows),
        steps_(panels_.layout.blocks * panels_.block_steps),
        loop_(panels_.layout.bits == 8 ? panel_loop<true>(rows_ * slices_) : panel_loop<false>(rows_ * slices_)),
        tiling_({.rows = rows_,
                 .panels = panels_.panels,
                 .most_rows = kMostSlices / slices_,
                 .row_bytes = steps_ * slices_ * int64_t{sizeof(Slice)},
                 .nanoseconds = static_cast<double>((steps_ + 1) * slices_ * (panels_.layout.bits == 8 ? 8 : 4))},
                setup.runtime().pool()),
        weights_(setup, layout_name(setup, panels_.layout), panels_.panels * panels_.panel_bytes) {
    setup.reserve_scratch(tiling_.scratch_bytes() + weights_.scratch_bytes());
  }

  void operator()(const KernelCall& call) const {
    const Tensor packed = weights_.get(call, call.scratch() + tiling_.scratch_bytes(), [&](void* to) {
      const void* zero_points = panels_.layout.has_zero_points() ? call.input(3) : nullptr;
      call.pool().parallel_for(panels_.panels, 100 * static_cast<double>(steps_), [&](int64_t begin, int64_t end, int) {
        for (int64_t panel = begin; panel < end; ++panel) {
          panels_.pack(call.input<uint8_t>(1), call.input(2), zero_points, panel,
                       static_cast<std::byte*>(to) + panel * panels_.panel_bytes);
        }
      });
    });
    tiling_.run(
        call, [&](RowBlock block, std::byte* slices) { cut_rows(call, block, reinterpret_cast<Slice*>(slices)); },
        [&](RowBlock block, const std::byte* slices, int64_t panel) {
          multiply(call, block, reinterpret_cast<const Slice*>(slices), static_cast<const std::byte*>(packed.data()),
                   panel);
        });
  }

 private:
  // Step after step, and in each the slices of one row after another.
  void cut_rows(const KernelCall& call, RowBlock rows, Slice* to) const {
    const BlockLayout& layout = panels_.layout;
    const float* x = call.input<float>(0) + rows.first * layout.columns;
    for (int64_t block = 0; block < layout.blocks; ++block) {
      const int64_t end = std::min((block + 1) * layout.block_size, layout.columns);
      for (int64_t step = 0; step < panels_.block_steps; ++step) {
        const int64_t first = std::min(block * layout.block_size + step * kStepDepth, end);
        for (int64_t row = 0; row < rows.count; ++row) {
          alignas(kPacketBytes) float rest[kStepDepth];
          const float* from = x + row * layout.columns + first;
          if (end - first >= kStepDepth) {
            for (int i = 0; i < kStepDepth; i += kLanes<float>) store_packet(rest + i, load_packet(from + i));
          } else {
            std::fill(std::copy_n(from, end - first, rest), std::end(rest), 0.0F);
          }
          for (int64_t slice = 0; slice < slices_; ++slice) cut_slice(rest, *to++);
        }
      }
    }
  }

  void multiply(const KernelCall& call, RowBlock rows, const Slice* slices, const std::byte* weights,
                int64_t panel) const {
    Floats sums[2 * kMostSlices];
    std::fill_n(sums, 2 * rows.count * slices_, Floats{});
    loop_(panels_, weights + panel * panels_.panel_bytes, slices, rows.count * slices_, sums);
    const int64_t width = panels_.layout.rows, first = panel * kPanelColumns;
    for (int64_t row = 0; row < rows.count; ++row) {
      Floats left = {}, right = {};
      for (int64_t slice = (row + 1) * slices_ - 1; slice >= row * slices_; --slice) {
        left += sums[2 * slice];
        right += sums[2 * slice + 1];
      }
      store_columns(call.output<float>() + (rows.first + row) * width + first, left, right, width - first);
    }
  }

  BlockPanels panels_;
  int64_t slices_, rows_, steps_;
  PanelLoop loop_;
  Tiling tiling_;
  PackedWeights weights_;
};

}  // namespace

void register_block_matmul_kernels(KernelTable& table) {
  table.add({.op = "BlockMatMul",
             .types = {float32},
             .prepare = [](KernelSetup& setup) -> Kernel { return BlockProduct(setup); },
             .supports = [](const NodeView& node) { return BlockLayout(node, 1).has_readable_zero_points(); }});
}

}  // namespace engine::ENGINE_ISA
