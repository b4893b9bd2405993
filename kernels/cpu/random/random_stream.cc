// The streams of random ops, and the kernels that draw from them one word at a time: shuffles and classes.
#include "kernels/cpu/random/random_stream.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <numeric>

#include "engine/core/shape_math.h"

namespace engine::internal {
namespace {

Kernel key_counter_kernel(KernelSetup& setup) {
  return [source = stream_source(setup, 0)](const KernelCall& call) {
    const PhiloxStream stream = source(call);
    *call.output<uint64_t>(0) = stream.key;
    call.output<uint64_t>(1)[0] = stream.low;
    call.output<uint64_t>(1)[1] = stream.high;
  };
}

Kernel shuffle_kernel(KernelSetup& setup) {
  const Shape& shape = setup.output_shape();
  if (shape.num_elements() == 0) return [](const KernelCall&) {};
  const int64_t rows = shape.rank() == 0 ? 1 : shape[0];
  require(rows <= UINT32_MAX, "{} rows are too many to shuffle", rows);
  const size_t bytes = shape.num_elements() / rows * size_of(setup.output_type());
  setup.reserve_scratch(rows * sizeof(uint32_t));
  return [=, source = stream_source(setup, blocks_for_shuffle(rows))](const KernelCall& call) {
    PhiloxWords words(source(call));
    auto* order = call.scratch<uint32_t>();
    std::iota(order, order + rows, 0U);
    for (int64_t i = 0; i < rows; ++i) {
      std::swap(order[i], order[i + words.next() % static_cast<uint32_t>(rows - i)]);
      std::memcpy(call.output<std::byte>() + i * bytes, call.input<std::byte>(0) + order[i] * bytes, bytes);
    }
  };
}

// The running sums of a row's weights. A logit that is not finite has none.
template <class T>
void sum_weights(const T* logits, int64_t classes, double* sums) {
  double largest = -std::numeric_limits<double>::infinity();
  for (int64_t i = 0; i < classes; ++i) {
    if (std::isfinite(logits[i])) largest = std::max<double>(largest, logits[i]);
  }
  double total = 0;
  for (int64_t i = 0; i < classes; ++i) sums[i] = total += std::isfinite(logits[i]) ? std::exp(logits[i] - largest) : 0;
}

Kernel multinomial_kernel(KernelSetup& setup) {
  const int64_t rows = setup.input_shape(0)[0];
  const int64_t classes = setup.input_shape(0)[1];
  const int64_t samples = setup.output_shape()[1];
  const bool is_float32 = setup.input_type(0) == float32;
  const bool is_int32 = setup.output_type() == int32;
  setup.reserve_scratch(multiply_dims(classes, std::min<int64_t>(setup.threads(), rows) * sizeof(double)));
  return [=, source = stream_source(setup, blocks_for_classes(rows, samples))](const KernelCall& call) {
    const PhiloxStream stream = source(call);
    call.pool().parallel_for(
        rows, static_cast<double>(8 * classes + 30 * samples), [&](int64_t begin, int64_t end, int shard) {
          double* sums = call.scratch<double>() + shard * classes;
          PhiloxWords words(stream, begin * samples * kWordsPerNumber<double>);
          for (int64_t row = begin; row < end; ++row) {
            is_float32 ? sum_weights(call.input<float>(0) + row * classes, classes, sums)
                       : sum_weights(call.input<double>(0) + row * classes, classes, sums);
            require(sums[classes - 1] > 0, "row {} has no finite logit", row);
            for (int64_t i = row * samples; i < (row + 1) * samples; ++i) {
              const uint32_t bits[] = {words.next(), words.next()};
              const int64_t drawn =
                  std::upper_bound(sums, sums + classes - 1, unit_uniform<double>(bits) * sums[classes - 1]) - sums;
              if (is_int32) {
                call.output<int32_t>()[i] = static_cast<int32_t>(drawn);
              } else {
                call.output<int64_t>()[i] = drawn;
              }
            }
          }
        });
  };
}

}  // namespace

StreamSource stream_source(const KernelSetup& setup, uint64_t blocks) {
  for (int i = 0; i < setup.input_count(); ++i) {
    const std::string& name = setup.node().def->inputs[i].name;
    if (name == "key") {
      return [i](const KernelCall& call) {
        const auto* counter = call.input<uint64_t>(i + 1);
        return PhiloxStream{*call.input<uint64_t>(i), counter[0], counter[1]};
      };
    }
    if (name != "seed") continue;
    return dispatch<int32_t, int64_t>(setup.input_type(i), [i]<class T>(T) -> StreamSource {
      return [i](const KernelCall& call) { return stream_of_seeds(call.input<T>(i)[0], call.input<T>(i)[1]); };
    });
  }
  return [next = stateful_stream(setup, blocks)](const KernelCall& /*call*/) { return next(); };
}

void register_random_stream_kernels(KernelTable& table) {
  table.add({.op = "StatelessRandomGetKeyCounter", .prepare = key_counter_kernel});
  for (const char* op : {"RandomShuffle", "StatelessShuffle"})
    table.add({.op = op, .types = kPlain, .prepare = shuffle_kernel});
  for (const char* op : {"Multinomial", "StatelessMultinomial"}) {
    table.add({.op = op, .types = kWideFloats, .prepare = multinomial_kernel});
  }
}

}  // namespace engine::internal
