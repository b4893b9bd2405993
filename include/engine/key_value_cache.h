// Writing part of a variable in place, and the cache of keys and values that decoding builds on it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "engine/attention.h"
#include "engine/variables.h"

namespace engine {

/// Writes `value` over the block of the variable that starts at `begin`, which has an integer for each axis, and gives
/// the variable's new value. It costs as much as `value` is large, and `begin` is data, so a new place compiles
/// nothing. A block that does not fit fails the run and changes nothing.
ENGINE_MUST_RUN Value assign_slice(const Variable& variable, const Operand& begin, const Operand& value,
                                   std::string_view name = {});

namespace nn {

/// The options of `KeyValueCache`.
struct KeyValueCacheOptions {
  int64_t batch = 1;
  /// Of the keys and values, which may be fewer than those of the queries.
  int64_t heads = 1;
  /// The most positions that it holds.
  int64_t capacity = 0;
  /// Of one head's key, and by default of its value.
  int64_t size = 0;
  std::optional<int64_t> value_size = {};
  DType dtype = float32;
  std::string name = {};
};

/// The keys and values of the positions so far, in variables of fixed size that are written in place. Copies share
/// them. They start empty, are initialized like any others, and are left out of checkpoints.
class KeyValueCache {
 public:
  explicit KeyValueCache(const KeyValueCacheOptions& options, std::source_location where = ENGINE_CALLER);

  /// What `append` gives: the whole cache, with its heads first, and how many positions of it are valid.
  struct Contents {
    Value key;
    Value value;
    Value length;
  };

  /// Adds positions at the end. Going past the capacity fails the run and leaves the cache as it was.
  ENGINE_MUST_RUN Contents append(const Operand& key, const Operand& value,
                                  HeadLayout layout = HeadLayout::heads_first) const;
  /// `append`, then `attention` to all that the cache holds. The last axis of a mask is as long as the capacity.
  Value attend(const Operand& query, const Operand& key, const Operand& value, AttentionOptions options = {}) const;

  /// The number of positions, as an int32 scalar. Like any read, it is that from before the run's own `append`.
  Value length() const { return length_.read(); }
  /// Forgets the positions from `length` on, and gives the number that remain. With 0 a new sequence begins.
  ENGINE_MUST_RUN Value truncate(const Operand& length = 0) const;
  /// Initializes this cache alone, as is needed when the other variables come from a checkpoint.
  ENGINE_MUST_RUN Operation initializer() const { return variables_initializer({key_, value_, length_}); }

 private:
  Variable key_, value_, length_;
};

}  // namespace nn
}  // namespace engine
