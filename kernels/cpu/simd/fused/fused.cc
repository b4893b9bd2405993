// Runs a fused program by interpreting it over tiles that stay in the first-level cache.
#include <algorithm>
#include <new>
#include <optional>
#include <utility>

#include "engine/device/fused_product.h"
#include "engine/device/fused_program.h"
#include "engine/device/kernel.h"
#include "engine/device/variable_state.h"
#include "kernels/cpu/simd/fused/broadcast_reader.h"
#include "kernels/cpu/simd/fused/element_loop.h"
#include "kernels/cpu/simd/fused/piecewise.h"
#include "kernels/cpu/simd/fused/register_chain.h"
#include "kernels/cpu/simd/reduce/reduction_loops.h"

namespace engine::ENGINE_ISA {
using namespace internal;
namespace {

using Kind = FusedProgram::Store::Kind;

constexpr int64_t kTileBytes = 2048, kCacheLine = 64;
// Each instruction may bring three loads, or two and an attribute, and a place to copy its result to.
constexpr size_t kMostValues = FusedProgram::kMostInstructions * (FusedProgram::kMostOperands + 2);
// Beyond this the inputs are unlikely to be in a core's own caches.
constexpr int64_t kStreamingBytes = 1 << 19;

int64_t padded(int64_t bytes) { return (bytes + kCacheLine - 1) / kCacheLine * kCacheLine; }

class FusedKernel {
 public:
  // With `arriving`, for run_piece alone.
  explicit FusedKernel(KernelSetup& setup, int arriving = -1, int first_input = 0)
      : program_(FusedProgram::of(setup.node())),
        arriving_(arriving),
        first_input_(first_input),
        count_(program_.count) {
    for (const auto& load : program_.loads) add_value(setup.input_type(load.input));
    std::vector<Operation> operations;
    for (const auto& [node, operands] : program_.instructions) {
      operations.push_back({node->type, operands, add_value(node->outputs[0].dtype), node});
    }
    choose_tile();
    add_loads();
    add_stores(setup, operations);
    add_steps(operations);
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

  PiecewiseProgram piecewise() && {
    return {updates_, shard_bytes_,
            [kernel = std::move(*this)](auto&&... arguments) { kernel.run_piece(arguments...); }};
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
  // An instruction of the program, or what a store does when its instruction could not write straight to its place.
  struct Operation {
    std::string_view op;  // Empty for a copy.
    std::vector<int> operands;
    int result;
    const Node* node = nullptr;
  };
  // One pass over a tile: a chain, one op's loop, or else a copy.
  struct Step {
    std::optional<RegisterChain> chain;
    decltype(ElementLoop::run) run = nullptr;
    int operands[kMostLoopInputs] = {};
    int result = 0;
    unsigned repeated = 0;
  };
  // Partial sums go to scratch, one for each row or tile, so the result does not depend on the threads.
  struct Sum {
    int value, output;
    ReductionLoops loops;
    int64_t row_length, divisor, offset;
  };

  static int64_t width_of(DType type) { return static_cast<int64_t>(size_of(type)); }

  int add_value(DType type) {
    types_.push_back(type);
    placed_.push_back(false);
    return static_cast<int>(types_.size()) - 1;
  }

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

  void add_loads() {
    for (int value = 0; value < std::ssize(program_.loads); ++value) {
      const FusedProgram::Load& load = program_.loads[value];
      const int64_t width = width_of(types_[value]), elements = load.from.num_elements();
      placed_[value] = true;
      if (elements == 1 || elements == count_) {
        inputs_.push_back({value, load.input, elements == count_ ? width : 0});
      } else if (arriving_ >= 0) {
        rows_.push_back({value, load.input, width});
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

  void add_stores(const KernelSetup& setup, std::vector<Operation>& operations) {
    for (const FusedProgram::Store& store : program_.stores) {
      const DType type = types_[store.value];
      if (store.reduces()) {
        sums_.push_back({store.value, store.target, reduction_loops("Sum", type), store.row_length,
                         store.kind == Kind::mean ? store.row_length : 1, sums_bytes_});
        sums_bytes_ += padded(partial_count(sums_.back()) * width_of(type));
        continue;
      }
      VariableState* variable = store.updates() ? &object_as<VariableState>(*setup.constant(store.target)) : nullptr;
      Stream stream = {store.value, store.updates() ? static_cast<int>(updates_.size()) : store.target, width_of(type)};
      if (store.updates()) updates_.push_back({variable, /*keeps_contents=*/store.kind != Kind::assign});
      // Output 0 may have been given the memory of any whole input, and a variable's read may be its own memory.
      const bool clobbers = is_read_after(store.value, [&](const FusedProgram::Load& load) {
        return variable != nullptr ? load.variable == variable
                                   : store.target == 0 && load.from.num_elements() == count_;
      });
      const bool combines = store.kind == Kind::add || store.kind == Kind::subtract;
      if (placed_[store.value] || clobbers || combines) {
        stream.value = add_value(type);
        const std::string_view op = store.kind == Kind::add ? "AddV2" : "Sub";
        operations.push_back(combines ? Operation{op, {stream.value, store.value}, stream.value}
                                      : Operation{"", {store.value}, stream.value});
      }
      placed_[stream.value] = true;
      (store.updates() ? assigned_ : outputs_).push_back(stream);
    }
  }

  bool is_link(const Operation& operation) const {
    return RegisterChain::has_op(operation.op.empty() ? "AddV2" : operation.op, types_[operation.result]);
  }

  void add_steps(const std::vector<Operation>& operations) {
    std::vector<size_t> last_use(types_.size());
    for (size_t now = 0; now < operations.size(); ++now) {
      for (const int operand : operations[now].operands) last_use[operand] = now;
    }
    for (const Sum& sum : sums_) last_use[sum.value] = operations.size();

    std::vector<int64_t> free_tiles, offsets(types_.size(), -1);
    for (size_t now = 0; now < operations.size(); ++now) {
      const Operation& operation = operations[now];
      const int result = operation.result;
      const bool stays_in_registers = !placed_[result] && is_link(operation) && last_use[result] == now + 1 &&
                                      now + 1 < operations.size() && is_link(operations[now + 1]) &&
                                      std::ranges::count(operations[now + 1].operands, result) == 1;
      // A loop may write over an operand of its own type, but not over any other.
      const auto release_operands = [&](bool same_type) {
        for (const int operand : operation.operands) {
          if (last_use[operand] == now && offsets[operand] >= 0 && (types_[operand] == types_[result]) == same_type) {
            free_tiles.push_back(std::exchange(offsets[operand], -1));
          }
        }
      };
      release_operands(true);
      if (!placed_[result] && !stays_in_registers) {
        if (free_tiles.empty()) free_tiles.push_back(take_tile());
        temporaries_.emplace_back(result, offsets[result] = free_tiles.back());
        free_tiles.pop_back();
      }
      release_operands(false);
      is_link(operation) ? add_link(operation, stays_in_registers) : add_pass(operation);
    }
  }

  int64_t elements_loaded(int value) const {
    return value < std::ssize(program_.loads) ? program_.loads[value].from.num_elements() : 0;
  }

  // Also counts the op's time, of which fusing leaves the given share.
  const ElementLoop& take_loop(const Operation& operation, double share) {
    const DType type = types_[operation.operands.back()];
    const ElementLoop* loop = find_element_loop(operation.op, type, types_[operation.result]);
    if (loop == nullptr) fail(ErrorCode::unimplemented, "{} has no kernel for {}", operation.op, type);
    tile_nanoseconds_ += loop->nanoseconds * static_cast<double>(tile_) * share;
    return *loop;
  }

  void add_link(const Operation& operation, bool stays_in_registers) {
    const DType type = types_[operation.result];
    if (steps_.empty() || !steps_.back().chain || steps_.back().chain->type() != type) {
      steps_.push_back({.chain = RegisterChain(type)});
    }
    RegisterChain& chain = *steps_.back().chain;
    std::vector<RegisterChain::Operand> operands;
    for (const int value : operation.operands) {
      const int64_t elements = elements_loaded(value);
      // A product fetches ahead for its update. With narrower vectors the processor's own prefetcher keeps up, and
      // asking costs a tenth of the time.
      const bool streamed =
          kPacketBytes == 64 && arriving_ < 0 && elements == count_ && elements * width_of(type) >= kStreamingBytes;
      operands.push_back({value, elements == 1, streamed});
    }
    if (operation.op.empty()) {
      chain.load(operands[0]);
    } else {
      take_loop(operation, 0.3);
      chain.apply(operation.op, operands, operation.result);
    }
    if (!stays_in_registers) chain.store(operation.result);
  }

  void add_pass(Operation operation) {
    Step& step = steps_.emplace_back(Step{.result = operation.result});
    if (!operation.op.empty()) {
      const ElementLoop& loop = take_loop(operation, 0.5);
      step.run = loop.run;
      if (const std::string_view name = find_element_op(operation.op)->attribute; !name.empty()) {
        step.repeated = 1U << operation.operands.size();
        operation.operands.push_back(add_value(loop.type));
        attributes_.emplace_back(operation.operands.back(), Tensor(operation.node->attr<float>(name)).cast(loop.type));
      }
    }
    for (size_t i = 0; i < operation.operands.size(); ++i) {
      step.operands[i] = operation.operands[i];
      step.repeated |= unsigned{count_ > 1 && elements_loaded(step.operands[i]) == 1} << i;
    }
  }

  int64_t partial_count(const Sum& sum) const { return sum.row_length == count_ ? tiles_ : count_ / sum.row_length; }

  void run_tiles(const KernelCall& call, void* const* variables, int64_t begin, int64_t end, int shard) const {
    std::byte* const scratch = scratch_of(call) + sums_bytes_ + shard * shard_bytes_;
    void* values[kMostValues];
    for (const auto& [value, offset] : temporaries_) values[value] = scratch + offset;
    for (const auto& [value, tensor] : attributes_) values[value] = const_cast<void*>(tensor.data());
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

      for (const Step& step : steps_) run_step(step, values, count);

      for (const Sum& sum : sums_) {
        const bool whole = sum.row_length == count_;
        std::byte* const to =
            call.scratch() + sum.offset + (whole ? tile : position / sum.row_length) * sum.loops.element_size;
        sum.loops.rows(values[sum.value], whole ? 1 : count / sum.row_length, whole ? count : sum.row_length, to);
      }
    }
  }

  void run_piece(const KernelCall& call, void* const* variables, std::byte* scratch,
                 const PiecewiseProgram::Piece& piece) const {
    void* values[kMostValues];
    for (const auto& [value, offset] : temporaries_) values[value] = scratch + offset;
    for (const auto& [value, tensor] : attributes_) values[value] = const_cast<void*>(tensor.data());
    const int64_t column = piece.position % piece.pitch;
    for (int64_t row = 0; row < piece.rows; ++row) {
      for (int64_t done = 0; done < piece.count; done += tile_) {
        const int64_t position = piece.position + row * piece.pitch + done;
        const auto point = [&](const Stream& stream, const void* base, int64_t index) {
          values[stream.value] = static_cast<std::byte*>(const_cast<void*>(base)) + index * stream.width;
        };
        for (const Stream& stream : inputs_) {
          stream.index == arriving_ ? point(stream, piece.values, row * piece.stride + done)
                                    : point(stream, call.input(first_input_ + stream.index), position);
        }
        for (const Stream& stream : rows_) point(stream, call.input(first_input_ + stream.index), column + done);
        for (const Stream& stream : outputs_) point(stream, call.output(stream.index), position);
        for (const Stream& stream : assigned_) point(stream, variables[stream.index], position);
        for (const Step& step : steps_) run_step(step, values, std::min(tile_, piece.count - done));
      }
    }
  }

  void run_step(const Step& step, void* const* values, int64_t count) const {
    if (step.chain) return step.chain->run(values, count);
    const void* operands[] = {values[step.operands[0]], values[step.operands[1]], values[step.operands[2]]};
    if (step.run != nullptr) return step.run(operands, step.repeated, values[step.result], count);
    std::memcpy(values[step.result], operands[0], count * width_of(types_[step.result]));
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
  int arriving_, first_input_;
  int64_t count_, tile_ = 0, tiles_ = 0, widest_ = 1;
  int64_t shards_ = 1, shard_bytes_ = 0, sums_bytes_ = 0;
  double tile_nanoseconds_ = 0;
  std::vector<DType> types_;  // By value: those of the program, then the places of copies, then the attributes.
  std::vector<bool> placed_;  // By value: whether it lies outside the tiles of scratch memory.
  std::vector<std::pair<int, Tensor>> attributes_;
  std::vector<Stream> inputs_, outputs_, assigned_;
  std::vector<Stream> rows_;  // Inputs that have one element for each column of a piece.
  std::vector<Broadcast> broadcasts_;
  std::vector<std::pair<int, int64_t>> temporaries_;  // A value and its offset in a shard's scratch.
  std::vector<Step> steps_;
  std::vector<Sum> sums_;
  std::vector<VariableState::Write> updates_;
};

}  // namespace

PiecewiseProgram piecewise_program(const Node& fused, Runtime& runtime, int arriving, int first_input) {
  KernelSetup setup(fused, runtime);
  return FusedKernel(setup, arriving, first_input).piecewise();
}

void register_fused_kernels(KernelTable& table) {
  const auto prepare = [](KernelSetup& setup) -> Kernel {
    if (UpdatingProduct::of(setup.node()) == nullptr) return FusedKernel(setup);
    return prepare_updating_product(setup);
  };
  table.add({.op = kFused, .prepare = prepare, .in_place = true});
}

}  // namespace engine::ENGINE_ISA
