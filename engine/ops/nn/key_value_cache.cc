// The cache of keys and values, as three variables.
#include "engine/key_value_cache.h"

#include "engine/control_flow.h"
#include "engine/math.h"
#include "engine/ops/array/dimensions.h"
#include "engine/ops/state/slices.h"

namespace engine::nn {

using namespace internal;

namespace {

Variable transient_variable(const Shape& shape, DType dtype, std::string_view name) {
  Variable made = variable(zeros(shape, dtype), name, {.trainable = false});
  set_attr(Access::output(made.handle()).node->attrs, kTransientMark, true);
  return made;
}

// New positions of `whole`, with their heads first. A smaller block would fit too, and leave stale rows beside it.
Value new_rows(const Operand& operand, const Variable& whole, HeadLayout layout, std::string_view what) {
  const Value given = convert_to_tensor(operand, whole.dtype());
  const Shape cache = whole.shape();
  const bool is_in_order = layout == HeadLayout::heads_first;
  const Shape wanted = is_in_order ? Shape{cache[0], cache[1], -1, cache[3]} : Shape{cache[0], -1, cache[1], cache[3]};
  check_call(given.shape().is_compatible_with(wanted), "the cache takes {} of shape {}, not {}", what, wanted,
             given.shape());
  const Value rows = ensure_shape(given, wanted);
  return is_in_order ? rows : transpose(rows, {0, 2, 1, 3});
}

}  // namespace

KeyValueCache::KeyValueCache(const KeyValueCacheOptions& options, std::source_location where) {
  note_call_site(where);
  const int64_t value_size = options.value_size.value_or(options.size);
  for (const auto& [name, size] : {std::pair{"batch", options.batch},
                                   {"heads", options.heads},
                                   {"capacity", options.capacity},
                                   {"size", options.size},
                                   {"value_size", value_size}}) {
    check_call(size > 0 && size <= INT32_MAX, "the cache's {} must be between 1 and {}, not {}", name, INT32_MAX, size);
  }
  check_call(is_floating(options.dtype), "a cache holds floating-point numbers, not {}", options.dtype);
  const Scope scope = name_scope(options.name.empty() ? "cache" : options.name);
  key_ = transient_variable({options.batch, options.heads, options.capacity, options.size}, options.dtype, "key");
  value_ = transient_variable({options.batch, options.heads, options.capacity, value_size}, options.dtype, "value");
  length_ = transient_variable({}, int32, "length");
}

KeyValueCache::Contents KeyValueCache::append(const Operand& key, const Operand& value, HeadLayout layout) const {
  const Scope scope = scope_of(key_, "append");
  const Value keys = new_rows(key, key_, layout, "keys"), given = new_rows(value, value_, layout, "values");
  check_call(dims_agree(keys.shape()[2], given.shape()[2]), "there are {} keys but {} values", keys.shape()[2],
             given.shape()[2]);
  const Value count = dimension(keys, 2);
  const Value values = reshape(given, {given.shape()[0], given.shape()[1], count, given.shape()[3]});
  // If these come from an earlier `append` of the same run, the length is read after that one has written it.
  const Scope after_rows = control_dependencies({keys.operation(), values.operation()});
  const Value start = length();
  const std::string misfit = text("the key-value cache, of capacity {}, is too full", key_.shape()[2]);
  const Value all_keys = write_slice(key_, {0, 0, start, 0}, keys, misfit, "key");
  const Value all_values = write_slice(value_, {0, 0, start, 0}, values, misfit, "value");
  const Scope after_writes = control_dependencies({all_keys.operation(), all_values.operation()});
  const Value end = assign(length_, start + count);
  // Whichever is used, all three are written.
  const Scope after_all = control_dependencies({end.operation()});
  return {key_.read(), value_.read(), end};
}

Value KeyValueCache::attend(const Operand& query, const Operand& key, const Operand& value,
                            AttentionOptions options) const {
  check_call(!options.length.has_value(), "the cache supplies the length");
  const Contents contents = append(key, value, options.key_value_layout.value_or(options.layout));
  options.length = contents.length;
  options.key_value_layout = HeadLayout::heads_first;
  return attention(query, contents.key, contents.value, options);
}

Value KeyValueCache::truncate(const Operand& length) const {
  const Scope scope = scope_of(key_, "truncate");
  const Value wanted = cast(length, int64);
  const Scope checked =
      control_dependencies({assert_that(wanted >= 0, {wanted}, {.message = "a cache's length cannot be"})});
  return assign(length_, cast(minimum(cast(length_, int64), wanted), int32));
}

}  // namespace engine::nn
