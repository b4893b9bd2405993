// Runs a fused program by interpreting it over tiles that stay in the first-level cache.
#include <algorithm>
#include <new>
#include <utility>

#include "engine/device/fused_program.h"
#include "engine/device/kernel.h"
#include "engine/device/variable_state.h"
#include "kernels/cpu/simd/broadcast_reader.h"
#include "kernels/cpu/simd/element_loop.h"
#include "kernels/cpu/simd/reduction_loops.h"

namespace engine::ENGINE_ISA {
using namespace internal;
namespace {

using Kind = FusedProgram::Store::Kind;

constexpr int64_t kTileBytes = 2048, kCacheLine = 64;
// Each instruction may bring three loads, or two and an attribute.
constexpr size_t kMostValues = FusedProgram::kMostInstructions * (FusedProgram::kMostOperands + 1);
// Beyond this the inputs are unlikely to be in a core's own caches.
constexpr int64_t kStreamingBytes = 1 << 19;

int64_t padded(int64_t bytes) { return (bytes + kCacheLine - 1) / kCacheLine * kCacheLine; }

class FusedKernel {
 public:
  explicit FusedKernel(KernelSetup& setup) : program_(FusedProgram::of(setup.node())), count_(program_.count) {
    for (const auto& load : program_.loads) types_.push_back(setup.input_type(load.input));
    for (const auto& instruction : program_.instructions) types_.push_back(instruction.node->outputs[0].dtype);
    choose_tile();
    std::vector<bool> placed(types_.size());
    add_loads(placed);
    add_stores(setup, placed);
    add_instructions(placed);
    shards_ = setup.runtime().pool().shards_for(tiles_, tile_nanoseconds_);
    setup.reserve_scratch(sums_bytes_ + shards_ * shard_bytes_);
  }

  void operator()(const KernelCall& call) const {
    void* variables[FusedProgram::kMostInstructions];
    const VariableState::Writes writes(updates_, variables);
    if (shards_ == 1) {
      run_tiles(call, variables, 0, tiles_, 0);
    } else {
      call.pool().parallel_for(tiles_, tile_nanoseconds_, [&](int64_t begin, int64_t end, int shard) {
        run_tiles(call, variables, begin, end, shard);
      });
    }
    for (const Sum& sum : sums_) finish(sum, call);
  }

 private:
  // An array of `count_` elements outside the kernel, of which `value` is the current tile.
  struct Stream {
    int value;
    int index;  // Of the input, output or update.
    int64_t width;
  };
  struct Broadcast {
    int value, input;
    BroadcastLayout layout;
    int64_t width, reader_offset, tile_offset;
  };
  struct Instruction {
    decltype(ElementLoop::run) run;
    int operands[kMostLoopInputs];
    int result;
    unsigned repeated;
  };
  // What a store does at the end of a tile, unless the instruction wrote straight to its place.
  struct Copy : Stream {
    bool to_variable;
    decltype(ElementLoop::run) combine;  // Null to overwrite.
  };
  // Partial sums go to scratch, one for each row or tile, so the result does not depend on the threads.
  struct Sum {
    int value, output;
    ReductionLoops loops;
    int64_t row_length, divisor, offset;
  };

  static int64_t width_of(DType type) { return static_cast<int64_t>(size_of(type)); }

  void choose_tile() {
    for (const DType type : types_) widest_ = std::max(widest_, width_of(type));
    tile_ = kTileBytes / widest_;
    for (const auto& store : program_.stores) {
      if (store.reduces() && store.row_length < count_)
        tile_ = std::max<int64_t>(kTileBytes / widest_ / store.row_length, 1) * store.row_length;
    }
    tile_ = std::min(tile_, count_);
    tiles_ = (count_ + tile_ - 1) / tile_;
  }

  int64_t take_scratch(int64_t bytes) { return std::exchange(shard_bytes_, shard_bytes_ + padded(bytes)); }
  // The extra line keeps the tiles out of each other's cache sets.
  int64_t take_tile() { return take_scratch(tile_ * widest_ + kCacheLine); }

  void add_loads(std::vector<bool>& placed) {
    for (int value = 0; value < std::ssize(program_.loads); ++value) {
      const FusedProgram::Load& load = program_.loads[value];
      const int64_t width = width_of(types_[value]), elements = load.from.num_elements();
      placed[value] = true;
      if (elements == 1 || elements == count_) {
        inputs_.push_back({value, load.input, elements == count_ ? width : 0});
        if (elements * width >= kStreamingBytes) prefetched_.push_back(inputs_.back());
      } else {
        broadcasts_.push_back({value, load.input, BroadcastLayout(load.from, load.to, width), width,
                               take_scratch(sizeof(BroadcastReader)), take_tile()});
      }
    }
  }

  // Whether an instruction after the one that gives `value` reads a load for which `overlaps` holds.
  template <class Predicate>
  bool is_read_after(int value, const Predicate& overlaps) const {
    const auto later = std::span(program_.instructions).subspan(value - program_.loads.size() + 1);
    return std::ranges::any_of(later, [&](const auto& instruction) {
      return std::ranges::any_of(instruction.operands, [&](size_t operand) {
        return operand < program_.loads.size() && overlaps(program_.loads[operand]);
      });
    });
  }

  void add_stores(const KernelSetup& setup, std::vector<bool>& placed) {
    for (const FusedProgram::Store& store : program_.stores) {
      const DType type = types_[store.value];
      if (store.reduces()) {
        sums_.push_back({store.value, store.target, reduction_loops("Sum", type), store.row_length,
                         store.kind == Kind::mean ? store.row_length : 1, sums_bytes_});
        sums_bytes_ += padded(partial_count(sums_.back()) * width_of(type));
        continue;
      }
      VariableState* variable = store.updates() ? &object_as<VariableState>(*setup.constant(store.target)) : nullptr;
      const Stream stream = {store.value, store.updates() ? static_cast<int>(updates_.size()) : store.target,
                             width_of(type)};
      if (store.updates()) updates_.push_back({variable, /*keeps_contents=*/store.kind != Kind::assign});
      // Output 0 may have been given the memory of any whole input, and a variable's read may be its own memory.
      const bool clobbers = is_read_after(store.value, [&](const FusedProgram::Load& load) {
        return variable != nullptr ? load.variable == variable
                                   : store.target == 0 && load.from.num_elements() == count_;
      });
      const bool combines = store.kind == Kind::add || store.kind == Kind::subtract;
      if (!placed[store.value] && !clobbers && !combines) {
        placed[store.value] = true;
        (store.updates() ? assigned_ : outputs_).push_back(stream);
      } else {
        copies_.push_back(
            {stream, store.updates(),
             combines ? find_element_loop(store.kind == Kind::add ? "AddV2" : "Sub", type, type)->run : nullptr});
      }
    }
  }

  void add_instructions(const std::vector<bool>& placed) {
    const int first = static_cast<int>(program_.loads.size()), end = static_cast<int>(types_.size());
    std::vector<int> last_use(end);
    for (int value = first; value < end; ++value) {
      for (const int operand : program_.instructions[value - first].operands) last_use[operand] = value;
    }
    for (const auto& store : program_.stores) last_use[store.value] = end;

    std::vector<int64_t> free_tiles, offsets(end, -1);
    for (int value = first; value < end; ++value) {
      const FusedProgram::Instruction& source = program_.instructions[value - first];
      // A loop may write over an operand of its own type, but not over any other.
      const auto release_operands = [&](bool same_type) {
        for (const int operand : source.operands) {
          if (last_use[operand] != value || offsets[operand] < 0 || (types_[operand] == types_[value]) != same_type)
            continue;
          free_tiles.push_back(std::exchange(offsets[operand], -1));
        }
      };
      release_operands(true);
      if (!placed[value]) {
        if (free_tiles.empty()) free_tiles.push_back(take_tile());
        temporaries_.emplace_back(value, offsets[value] = free_tiles.back());
        free_tiles.pop_back();
      }
      release_operands(false);
      instructions_.push_back(encode(source, value));
    }
  }

  Instruction encode(const FusedProgram::Instruction& source, int result) {
    const Node& node = *source.node;
    const ElementLoop* loop = find_element_loop(node.type, types_[source.operands.back()], types_[result]);
    if (loop == nullptr)
      fail(ErrorCode::unimplemented, "{} has no kernel for {}", node.type, types_[source.operands.back()]);
    tile_nanoseconds_ += loop->nanoseconds * static_cast<double>(tile_) / 2;  // Half the cost is memory, saved here.
    Instruction encoded = {.run = loop->run, .result = result};
    std::vector<int> operands = source.operands;
    if (const std::string_view name = find_element_op(node.type)->attribute; !name.empty()) {
      operands.push_back(static_cast<int>(types_.size() + attributes_.size()));
      attributes_.push_back(Tensor(node.attr<float>(name)).cast(loop->type));
    }
    for (size_t i = 0; i < operands.size(); ++i) {
      const auto operand = static_cast<size_t>(encoded.operands[i] = operands[i]);
      const bool is_scalar =
          operand >= types_.size() || (operand < program_.loads.size() &&
                                       program_.loads[operand].from.num_elements() < std::min<int64_t>(count_, 2));
      encoded.repeated |= unsigned{is_scalar} << i;
    }
    return encoded;
  }

  int64_t partial_count(const Sum& sum) const { return sum.row_length == count_ ? tiles_ : count_ / sum.row_length; }

  void run_tiles(const KernelCall& call, void* const* variables, int64_t begin, int64_t end, int shard) const {
    std::byte* const scratch = scratch_of(call) + sums_bytes_ + shard * shard_bytes_;
    void* values[kMostValues];
    for (const auto& [value, offset] : temporaries_) values[value] = scratch + offset;
    for (size_t i = 0; i < attributes_.size(); ++i)
      values[types_.size() + i] = const_cast<void*>(attributes_[i].data());
    for (const Broadcast& load : broadcasts_)
      (new (scratch + load.reader_offset) BroadcastReader)->open(load.layout, call.input(load.input), tile_);

    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t position = tile * tile_, count = std::min(tile_, count_ - position);
      const auto at = [&](const void* base, const Stream& stream) {
        return static_cast<std::byte*>(const_cast<void*>(base)) + position * stream.width;
      };
      for (const Stream& stream : inputs_) values[stream.value] = at(call.input(stream.index), stream);
      for (const Stream& stream : outputs_) values[stream.value] = at(call.output(stream.index), stream);
      for (const Stream& stream : assigned_) values[stream.value] = at(variables[stream.index], stream);
      for (const Broadcast& load : broadcasts_) values[load.value] = read(load, scratch, position, count);

      for (size_t i = 0; i < instructions_.size(); ++i) {
        const Instruction& step = instructions_[i];
        const void* operands[] = {values[step.operands[0]], values[step.operands[1]], values[step.operands[2]]};
        step.run(operands, step.repeated, values[step.result], count);
        if (!prefetched_.empty()) prefetch_share(values, i);
      }

      for (const Sum& sum : sums_) {
        const bool whole = sum.row_length == count_;
        std::byte* const to =
            call.scratch() + sum.offset + (whole ? tile : position / sum.row_length) * sum.loops.element_size;
        sum.loops.rows(values[sum.value], whole ? 1 : count / sum.row_length, whole ? count : sum.row_length, to);
      }
      for (const Copy& copy : copies_) {
        std::byte* const to = at(copy.to_variable ? variables[copy.index] : call.output(copy.index), copy);
        const void* operands[] = {to, values[copy.value]};
        copy.combine != nullptr ? copy.combine(operands, 0, to, count)
                                : void(std::memcpy(to, operands[1], count * copy.width));
      }
    }
  }

  // Memory is read only by the first instructions of a tile. Asking for a little of the next tile after each one keeps
  // it busy during the others.
  void prefetch_share(void* const* values, size_t instruction) const {
    for (const Stream& stream : prefetched_) {
      const int64_t bytes = tile_ * stream.width, share = padded(bytes / std::ssize(instructions_) + 1);
      const auto next_tile = reinterpret_cast<uintptr_t>(values[stream.value]) + bytes;
      const int64_t first = share * static_cast<int64_t>(instruction);
      for (int64_t offset = first; offset < std::min(first + share, bytes); offset += kCacheLine) {
        __builtin_prefetch(reinterpret_cast<const void*>(next_tile + offset));
      }
    }
  }

  std::byte* scratch_of(const KernelCall& call) const {
    return sums_bytes_ + shard_bytes_ > 0 ? call.scratch() : nullptr;
  }

  // A whole tile of a broadcast: in place if it is one stretch, and otherwise pieced together.
  static void* read(const Broadcast& load, std::byte* scratch, int64_t position, int64_t count) {
    auto& reader = *std::launder(reinterpret_cast<BroadcastReader*>(scratch + load.reader_offset));
    std::byte* const tile = scratch + load.tile_offset;
    for (int64_t done = 0; done < count;) {
      const BroadcastReader::Run run = reader.read(position + done, count - done);
      if (run.count == count && !run.repeated) return const_cast<void*>(run.data);
      std::byte* const to = tile + done * load.width;
      run.repeated ? repeat_elements(load.width, static_cast<const std::byte*>(run.data), 1, run.count, to)
                   : void(std::memcpy(to, run.data, run.count * load.width));
      done += run.count;
    }
    return tile;
  }

  void finish(const Sum& sum, const KernelCall& call) const {
    const std::byte* const partials = call.scratch() + sum.offset;
    const int64_t results = sum.row_length == count_ ? 1 : partial_count(sum);
    if (results == partial_count(sum)) {
      std::memcpy(call.output(sum.output), partials, results * sum.loops.element_size);
    } else {
      reduce_long_row(sum.loops, partials, tiles_, call.output<std::byte>(sum.output));
    }
    if (sum.divisor != 1) sum.loops.divide(call.output(sum.output), results, sum.divisor);
  }

  const FusedProgram& program_;
  int64_t count_, tile_ = 0, tiles_ = 0, widest_ = 1;
  int64_t shards_ = 1, shard_bytes_ = 0, sums_bytes_ = 0;
  double tile_nanoseconds_ = 0;
  std::vector<DType> types_;  // By value. The attributes are numbered after these.
  std::vector<Tensor> attributes_;
  std::vector<Stream> inputs_, outputs_, assigned_, prefetched_;
  std::vector<Broadcast> broadcasts_;
  std::vector<std::pair<int, int64_t>> temporaries_;  // A value and its offset in a shard's scratch.
  std::vector<Instruction> instructions_;
  std::vector<Copy> copies_;
  std::vector<Sum> sums_;
  std::vector<VariableState::Write> updates_;
};

}  // namespace

void register_fused_kernels(KernelTable& table) {
  table.add(
      {.op = kFused, .prepare = [](KernelSetup& setup) -> Kernel { return FusedKernel(setup); }, .in_place = true});
}

}  // namespace engine::ENGINE_ISA
