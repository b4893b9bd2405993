// Kernels over rows of class scores: softmax, its logarithm, the sparse cross-entropy and InTopK.
#pragma once

#include <cfloat>

#include "cuda/kernels/strips.h"
#include "kernels/scalar/logic.h"

namespace engine::internal::gpu {

// A row is read twice. The first pass keeps the sum of exponentials relative to the largest logit so far.
template <class T>
ENGINE_KERNEL(softmax, SoftmaxParameters) {
  using Result = SoftmaxParameters::Result;
  for_each_strip(p.strips, [&](const Strip& row) {
    const auto read = [&](int64_t position) { return static_cast<const T*>(p.logits)[row.element(position)]; };
    // A finite start keeps masked logits of minus infinity from making a NaN.
    T own_largest = static_cast<T>(sizeof(T) == 4 ? -FLT_MAX : -DBL_MAX), own_sum = 0;
    row.for_each_pack(lowest<T>(), read, [&](const T* logits, int64_t) {
      const T before = own_largest;
      for (int i = 0; i < kAtOnce; ++i) own_largest = greatest(own_largest, logits[i]);
      own_sum *= std::exp(before - own_largest);
      for (int i = 0; i < kAtOnce; ++i) own_sum += std::exp(logits[i] - own_largest);
    });
    const T largest = row.combine_lanes(own_largest, scalar::Maximum());
    const T sum = row.combine_lanes(own_sum * std::exp(own_largest - largest), scalar::Add());
    const T log_sum = std::log(sum), factor = 1 / sum;
    const int64_t label = p.result == Result::cross_entropy && row.exists ? slice_at(p.labels, row.outer) : kSkipped;
    row.transform(read, [&](int64_t position, T logit) {
      T result = p.result == Result::logarithms ? logit - largest - log_sum : std::exp(logit - largest) * factor;
      if (position == label) {
        static_cast<T*>(p.losses)[row.outer] = log_sum - (logit - largest);
        result -= 1;
      }
      static_cast<T*>(p.output)[row.element(position)] = result;
    });
  });
}

ENGINE_KERNEL(in_top_k, InTopParameters) {
  const int64_t classes = p.strips.length;
  for_each_strip(p.strips, [&](const Strip& row) {
    const int64_t target = row.exists ? load<int64_t>(p.targets, row.outer) : -1;
    const bool is_class = target >= 0 && target < classes;
    const float bar = is_class ? p.scores[row.element(target)] : 0;
    // Only a score that is not finite can bring the count up to `classes`.
    const auto better = row.fold(
        int64_t{0}, [&](int64_t a, int64_t b) { return least(a + b, classes); },
        [&](int64_t position) -> int64_t {
          const float score = p.scores[row.element(position)];
          return scalar::IsFinite()(score) ? score > bar : classes;
        });
    if (row.leads()) p.output[row.outer] = is_class && better < least(classes, load<int64_t>(p.k, 0));
  });
}

}  // namespace engine::internal::gpu
