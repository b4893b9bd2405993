// Kernels that read and write slices at positions that only a run knows.
#pragma once

#include "cuda/kernels/sort.h"
#include "kernels/scalar/arithmetic.h"

namespace engine::internal::gpu {

ENGINE_KERNEL(gather, GatherParameters) {
  for_each_index(p.count, [&](int64_t index) {
    int64_t table = index;
    const int64_t word = take_digit(table, p.words), pick = take_digit(table, p.picks);
    const int64_t slice = slice_at(p.slices, table / p.outer * p.picks.value + pick);
    move_word(p.word, p.from, slice < 0 ? kSkipped : table * p.table_words + slice * p.words.value + word, p.to, index);
  });
}

ENGINE_KERNEL(one_hot, OneHotParameters) {
  for_each_index(p.count, [&](int64_t index) {
    int64_t outer = index;
    const int64_t column = take_digit(outer, p.inner), level = take_digit(outer, p.depth);
    const bool is_on = load<int64_t>(p.indices, outer * p.inner.value + column) == level;
    move_word(p.word, is_on ? p.on : p.off, 0, p.output, index);
  });
}

ENGINE_KERNEL(reverse_sequences, ReverseParameters) {
  for_each_index(p.count, [&](int64_t index) {
    const int64_t length = slice_at(p.lengths, index / p.batch_stride % p.batch),
                  step = index / p.time_stride % p.steps;
    move_word(p.word, p.input, step < length ? index + (length - 1 - 2 * step) * p.time_stride.value : index, p.output,
              index);
  });
}

// Of the updates of one row, the last stands.
ENGINE_KERNEL(replace_rows, ScatterParameters) {
  if (p.guard != nullptr && has_failed(p.guard)) return;
  for_each_index(p.entry_count * p.width.value, [&](int64_t at) {
    const int64_t column = take_digit(at, p.width);
    const Entry entry = p.entries[at];
    const auto row = static_cast<int64_t>(entry.key);
    if (row == kSkipped || (at + 1 < p.entry_count && p.entries[at + 1].key == entry.key)) return;
    move_word(p.word, p.updates.data, p.repeats_update ? 0 : entry.index * p.width.value + column, p.target.data,
              row * p.width.value + column);
  });
}

template <class T>
__device__ T combine(Combiner combiner, T a, T b) {
  switch (combiner) {
    case Combiner::sum: return a + b;
    case Combiner::difference: return a - b;
    case Combiner::product: return a * b;
    case Combiner::maximum: return scalar::Maximum()(a, b);
    default: return scalar::Minimum()(a, b);
  }
}

// One thread applies all updates of an element in their order, so there are no atomics and every run gives the same
// bits. The totals of chunks keep a row with very many updates from taking as many steps.
template <class T>
ENGINE_KERNEL(combine_rows, ScatterParameters) {
  if (p.guard != nullptr && has_failed(p.guard)) return;
  const int64_t width = p.width.value, chunk = p.chunk.value;
  T* const totals = static_cast<T*>(p.totals);
  const auto update = [&](int64_t at, int64_t column) {
    return load<T>(p.updates, p.repeats_update ? 0 : p.entries[at].index * width + column);
  };
  const auto has_key = [&](int64_t at, uint64_t key) { return at < p.entry_count && p.entries[at].key == key; };
  if (p.target.data == nullptr) {
    return for_each_index(p.entry_count / p.chunk * width, [&](int64_t index) {
      int64_t first = index;
      const int64_t column = take_digit(first, p.width);
      first *= chunk;
      if (!has_key(first + chunk - 1, p.entries[first].key)) return;
      T total = update(first, column);
      for (int64_t at = first + 1; at < first + chunk; ++at)
        total = combine(p.combiner == Combiner::difference ? Combiner::sum : p.combiner, total, update(at, column));
      totals[index] = total;
    });
  }
  for_each_index(p.entry_count * width, [&](int64_t at) {
    const int64_t column = take_digit(at, p.width);
    const uint64_t key = p.entries[at].key;
    const auto row = static_cast<int64_t>(key);
    if (row == kSkipped || (at > 0 && has_key(at - 1, key))) return;
    T total = load<T>(p.target, row * width + column);
    do {
      const bool is_whole = totals != nullptr && at % p.chunk == 0 && has_key(at + chunk - 1, key);
      total = combine(p.combiner, total, is_whole ? totals[at / p.chunk * width + column] : update(at, column));
      at += is_whole ? chunk : 1;
    } while (has_key(at, key));
    store(p.target, row * width + column, total);
  });
}

}  // namespace engine::internal::gpu
