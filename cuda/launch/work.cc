// Recording launches, and queueing them.
#include "cuda/launch/work.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "engine/core/shape_math.h"

namespace engine::internal::gpu {

void* Address::find(const KernelCall& call) const {
  const void* start = kind == Kind::input     ? call.input(index)
                      : kind == Kind::output  ? call.output(index)
                      : kind == Kind::scratch ? call.scratch()
                      : kind == Kind::late    ? late.get()
                                              : address;
  return static_cast<std::byte*>(const_cast<void*>(start)) + offset;
}

// Nothing is divided by the size of an empty axis, so 0 need only keep its value.
Divisor divisor(int64_t value) {
  if (value == 0) return {.value = 0};
  const int shift = static_cast<int>(std::bit_width(static_cast<uint64_t>(value) - 1));
  const __uint128_t excess = (uint64_t{1} << shift) - value;
  return {value, static_cast<uint64_t>((excess << 64) / value) + 1, shift};
}

ShortDivisor short_divisor(int64_t value) {
  const Divisor wide = divisor(value);
  return {static_cast<int>(value), static_cast<uint32_t>((wide.multiplier - 1) >> 32) + 1, wide.shift};
}

int word_for(int64_t bytes) { return 1 << std::countr_zero(static_cast<uint64_t>(bytes | kWidestWord)); }

std::string instance(std::string_view kernel, DType type, bool compares_or_divides) {
  return text("{}/{}", kernel, is_floating(type) || (type == uint64 && compares_or_divides) ? type : int64);
}

Address Work::scratch_bytes(DType type, int64_t bytes) {
  // As cudaMalloc aligns, which is what cuBLAS and cuDNN do best with.
  constexpr int64_t kAlignment = 256;
  const int64_t offset = divide_up(static_cast<int64_t>(setup_.scratch_bytes()), kAlignment) * kAlignment;
  setup_.reserve_scratch(add_dims(offset, std::max<int64_t>(bytes, 1)));
  return {.kind = Address::Kind::scratch, .type = type, .offset = offset};
}

Address Work::scratch(DType type, int64_t count) { return scratch_bytes(type, multiply_dims(count, bytes_of(type))); }
Address Work::scratch_entries(int64_t count) {
  return scratch_bytes(DType::invalid, multiply_dims(count, sizeof(Entry)));
}

Address Work::constant(const Tensor& tensor) const {
  return {.type = tensor.dtype(), .address = setup_.upload(tensor.data(), tensor.byte_size())};
}

Address Work::variable(int index, bool keeps_contents) const {
  return {.type = setup_.node().input(index).element_dtype, .address = setup_.variable(index, keeps_contents)};
}

int64_t Work::resident_threads() const {
  constexpr int64_t kPerMultiprocessor = 2048;
  return kPerMultiprocessor * setup_.stream().info().multiprocessors;
}

Grid Work::grid_for(int64_t threads) const {
  // With several waves of blocks, little of the device stands idle during the last.
  constexpr int kWaves = 4;
  const auto block = static_cast<int>(std::bit_ceil<uint64_t>(std::clamp<int64_t>(threads, kWarp, kMostThreads)));
  return {divide_up(std::min(threads, kWaves * resident_threads()), block), block};
}

std::byte* Work::launch_bytes(const KernelHandle* kernel, Grid grid, size_t bytes) {
  return steps_.emplace_back(Step{kernel, grid, std::vector<std::byte>(bytes)}).parameters.data();
}

void Work::bind(Buffer& field, const Address& place) {
  field.type = place.type;
  bind(field.data, place);
}

void Work::bind_address(const void* field, const Address& place) {
  Step& step = steps_.back();
  const size_t offset = reinterpret_cast<uintptr_t>(field) - reinterpret_cast<uintptr_t>(step.parameters.data());
  if (offset >= step.parameters.size()) fail(ErrorCode::internal, "a buffer was bound to an earlier launch");
  step.addresses.emplace_back(offset, place);
}

void Work::add(std::function<void(const Stream&, const KernelCall&)> step) {
  steps_.push_back({.other = std::move(step)});
}

void Work::clear(const Address& place, int64_t bytes) {
  add([=](const Stream& stream, const KernelCall& call) { stream.clear(place.find(call), bytes); });
}

Kernel Work::finish() && {
  return [&stream = setup_.stream(), steps = std::move(steps_)](const KernelCall& call) {
    for (const Step& step : steps) {
      if (step.other) step.other(stream, call);
      if (step.grid.blocks == 0) continue;
      alignas(kWidestWord) std::byte parameters[kMostParameterBytes];
      std::ranges::copy(step.parameters, parameters);
      for (const auto& [offset, place] : step.addresses) {
        void* const address = place.find(call);
        std::memcpy(parameters + offset, &address, sizeof(address));
      }
      const Extent grid = {static_cast<uint32_t>(step.grid.blocks), static_cast<uint32_t>(step.grid.rows)};
      stream.launch(step.kernel, grid, {static_cast<uint32_t>(step.grid.threads)}, parameters, step.parameters.size());
    }
  };
}

std::function<Kernel(GpuSetup&)> prepare_with(std::function<void(Work&)> add_work) {
  return [add_work = std::move(add_work)](GpuSetup& setup) {
    Work work(setup);
    add_work(work);
    return std::move(work).finish();
  };
}

}  // namespace engine::internal::gpu
