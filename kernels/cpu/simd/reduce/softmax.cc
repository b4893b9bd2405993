// Kernels over rows of class scores: softmax, its logarithm, the sparse cross-entropy and InTopK.
#include <cmath>
#include <limits>
#include <utility>

#include "engine/core/shape_math.h"
#include "engine/device/kernel.h"
#include "kernels/cpu/simd/lanes.h"
#include "kernels/cpu/simd/vector_math.h"

namespace engine::ENGINE_ISA {

using namespace internal;

namespace {

double row_nanoseconds(int64_t classes) { return 20 + static_cast<double>(classes) * 8 / kLanes<float>; }

// A row of logits. The exponentials are of their distances from the largest, which cannot overflow.
template <class T>
class Logits {
 public:
  Logits(const T* logits, int64_t classes) : logits_(logits), classes_(classes) {
    Packet<T> largest = splat(kNothing);
    for_each([&](int64_t, Packet<T> x, Lanes<T>) { largest = packets::pmax(largest, x); });
    largest_ = packets::predux_max(largest);
  }

  T largest() const { return largest_; }

  // Gives the sum, and writes the probabilities if there is a place for them, which may be that of the logits.
  [[gnu::flatten]] T sum_exponentials(T* probabilities) const {
    // Short runs keep the rounding error of a long sum small.
    constexpr int64_t kRun = 256 * kLanes<T>;
    const Packet<T> largest = splat(largest_);
    Packet<T> total = splat(T{0}), run = total;
    for_each([&](int64_t at, Packet<T> x, Lanes<T> lanes) {
      const Packet<T> exponentials = VectorMath<T>::exp(x - largest);
      if (probabilities != nullptr) lanes.store(probabilities + at, exponentials);
      run = packets::padd(run, exponentials);
      if (at % kRun == 0) total = packets::padd(total, std::exchange(run, splat(T{0})));
    });
    const T sum = packets::predux(packets::padd(total, run));
    const Packet<T> factor = splat(1 / sum);
    for (int64_t at = 0; probabilities != nullptr && at < classes_; at += kLanes<T>) {
      const Lanes<T> lanes(classes_ - at);
      lanes.store(probabilities + at, packets::pmul(lanes.load(probabilities + at), factor));
    }
    return sum;
  }

  void write_logarithms(T* logarithms) const {
    const Packet<T> largest = splat(largest_), log_sum = splat(std::log(sum_exponentials(nullptr)));
    for_each([&](int64_t at, Packet<T> x, Lanes<T> lanes) {
      lanes.store(logarithms + at, packets::psub(packets::psub(x, largest), log_sum));
    });
  }

 private:
  // Fills the lanes past the end: it is never the largest, and its exponential is zero.
  static constexpr T kNothing = -std::numeric_limits<T>::infinity();

  template <class Work>
  void for_each(const Work& work) const {
    const T* logits = logits_;
    const int64_t classes = classes_;
    int64_t at = 0;
    for (; at + kLanes<T> <= classes; at += kLanes<T>) work(at, load_packet(logits + at), Lanes<T>(kLanes<T>));
    if (at == classes) return;
    const Lanes<T> lanes(classes - at);
    const Packet<T> is_inside = packets::pcmp_lt(packets::plset<Packet<T>>(0), splat(static_cast<T>(classes - at)));
    work(at, packets::pselect(is_inside, lanes.load(logits + at), splat(kNothing)), lanes);
  }

  const T* logits_;
  int64_t classes_;
  T largest_;
};

Kernel prepare_softmax(KernelSetup& setup, bool takes_logarithm) {
  const int64_t classes = setup.input_shape(0)[-1], rows = sub_shape(setup.input_shape(0), 0, -1).num_elements();
  return dispatch<float, double>(setup.output_type(), [&]<class T>(T) -> Kernel {
    return [=](const KernelCall& call) {
      call.pool().parallel_for(rows, row_nanoseconds(classes), [&](int64_t begin, int64_t end, int) {
        for (int64_t row = begin; row < end; ++row) {
          const Logits<T> logits(call.input<T>(0) + row * classes, classes);
          T* output = call.output<T>() + row * classes;
          if (takes_logarithm) {
            logits.write_logarithms(output);
          } else {
            logits.sum_exponentials(output);
          }
        }
      });
    };
  });
}

int64_t index_at(const KernelCall& call, int input, bool is_wide, int64_t at) {
  return is_wide ? call.input<int64_t>(input)[at] : call.input<int32_t>(input)[at];
}

Kernel prepare_sparse_cross_entropy(KernelSetup& setup) {
  const int64_t rows = setup.input_shape(0)[0], classes = setup.input_shape(0)[1];
  const bool is_wide = setup.input_type(1) == int64;
  return dispatch<float, double>(setup.output_type(), [&]<class T>(T) -> Kernel {
    return [=](const KernelCall& call) {
      call.pool().parallel_for(rows, row_nanoseconds(classes), [&](int64_t begin, int64_t end, int) {
        for (int64_t row = begin; row < end; ++row) {
          const int64_t label = index_at(call, 1, is_wide, row);
          require(label >= 0 && label < classes, "the label {} of row {} is not in [0, {})", label, row, classes);
          const T* scores = call.input<T>(0) + row * classes;
          T* backprop = call.output<T>(1) + row * classes;
          const Logits<T> logits(scores, classes);
          call.output<T>(0)[row] = std::log(logits.sum_exponentials(backprop)) - (scores[label] - logits.largest());
          backprop[label] -= 1;
        }
      });
    };
  });
}

Kernel prepare_in_top_k(KernelSetup& setup) {
  const int64_t rows = setup.input_shape(0)[0], classes = setup.input_shape(0)[1];
  const bool is_wide = setup.input_type(1) == int64;
  return [=](const KernelCall& call) {
    const int64_t k = index_at(call, 2, is_wide, 0);
    call.pool().parallel_for(rows, row_nanoseconds(classes), [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t target = index_at(call, 1, is_wide, row);
        call.output<bool>()[row] = false;
        if (target < 0 || target >= classes) continue;
        const float* scores = call.input<float>(0) + row * classes;
        int64_t better = 0, finite = 0;
#pragma omp simd reduction(+ : better, finite)
        for (int64_t i = 0; i < classes; ++i) {
          better += scores[i] > scores[target] ? 1 : 0;
          finite += std::abs(scores[i]) <= std::numeric_limits<float>::max() ? 1 : 0;
        }
        call.output<bool>()[row] = finite == classes && better < k;
      }
    });
  };
}

}  // namespace

void register_softmax_kernels(KernelTable& table) {
  table.add({.op = "Softmax",
             .types = kWideFloats,
             .prepare = [](KernelSetup& setup) { return prepare_softmax(setup, false); },
             .in_place = true});
  table.add({.op = "LogSoftmax",
             .types = kWideFloats,
             .prepare = [](KernelSetup& setup) { return prepare_softmax(setup, true); },
             .in_place = true});
  table.add(
      {.op = "SparseSoftmaxCrossEntropyWithLogits", .types = kWideFloats, .prepare = prepare_sparse_cross_entropy});
  table.add({.op = "InTopKV2", .types = kIndices, .prepare = prepare_in_top_k});
}

}  // namespace engine::ENGINE_ISA
