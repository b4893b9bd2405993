// Runs consecutive element-wise ops with the running result in vector registers, and no compiler at run time.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "engine/dtype.h"

namespace engine::ENGINE_ISA {

// One precompiled function that changes the registers and jumps to the next.
struct ChainLink {
  void (*wide)();    // For eight vectors, which is as many as a call passes in registers.
  void (*narrow)();  // For one vector or a part of one.
  int64_t value;     // The operand in memory, if there is one.
};

// Values are numbers that index the array of addresses given to `run`. Results have the same bits as ElementLoop's.
class RegisterChain {
 public:
  struct Operand {
    int value;
    bool repeated;  // One element that stands for all.
    bool streamed;  // Far from the core, so worth asking for early.
  };

  static bool has_op(std::string_view op, DType type);

  explicit RegisterChain(DType type);
  DType type() const { return type_; }

  // Leaves the result in the registers alone. An operand that they hold need not be in memory, unless it comes twice.
  void apply(std::string_view op, std::span<const Operand> operands, int result);
  void load(const Operand& operand);
  // Writes the registers to the address of `value`.
  void store(int value);

  void run(void* const* values, int64_t count) const { run_(links_.data(), values, count); }

 private:
  void append(ChainLink link, int value);
  void ask_early(const Operand& operand);

  DType type_;
  int held_ = -1;
  std::vector<int> asked_early_;
  std::vector<ChainLink> links_;  // The last one returns.
  void (*run_)(const ChainLink* links, void* const* values, int64_t count);
};

}  // namespace engine::ENGINE_ISA
