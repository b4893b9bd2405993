// Gamma and Poisson samples, by rejection. Each has its own stretch of the stream, where TensorFlow has it too.
#include <cmath>
#include <limits>

#include "engine/core/convert.h"
#include "kernels/cpu/random/random_stream.h"
#include "kernels/scalar/gamma.h"

namespace engine::internal {
namespace {

// Hands out the numbers of one block from the last to the first, and then takes the stream's next block.
template <class T, bool kNormal>
class Draws {
 public:
  explicit Draws(PhiloxStream& stream) : stream_(stream) {}

  T next() {
    if (left_ == 0) {
      const PhiloxBlock block = stream_.block();
      stream_ = stream_.skipped(1);
      for (; left_ < kCount; left_ += kNormal ? 2 : 1) {
        const uint32_t* words = block.words + left_ * kWordsPerNumber<T>;
        kNormal ? normal_pair(words, numbers_ + left_) : void(numbers_[left_] = unit_uniform<T>(words));
      }
    }
    return numbers_[--left_];
  }

 private:
  static constexpr int kCount = 4 / kWordsPerNumber<T>;

  PhiloxStream& stream_;
  T numbers_[kCount] = {};
  int left_ = 0;
};

// Marsaglia and Tsang (2000). A shape below 1 draws for one more, and scales the result down.
double gamma_sample(double alpha, PhiloxStream stream) {
  if (std::isnan(alpha) || alpha <= 0) return std::numeric_limits<double>::quiet_NaN();
  if (std::isinf(alpha)) return alpha;
  Draws<double, false> uniform(stream);
  Draws<double, true> normal(stream);
  if (alpha == 1) return -std::log1p(-uniform.next());
  const double mode = alpha < 1 ? alpha + 2.0 / 3 : alpha - 1.0 / 3, width = 1 / (3 * std::sqrt(mode));
  while (true) {
    const double z = normal.next(), root = 1 + width * z, cube = root * root * root;
    if (root <= 0) continue;
    const double chance = uniform.next();
    if (chance < 1 - 0.0331 * z * z * z * z || std::log(chance) < z * z / 2 + mode * (1 - cube + std::log(cube))) {
      return alpha < 1 ? mode * cube * std::pow(uniform.next(), 1 / alpha) : mode * cube;
    }
  }
}

// Knuth's product of uniforms for a low rate, and otherwise Hoermann's transformed rejection (1993).
double poisson_sample(double rate, PhiloxStream stream) {
  if (std::isnan(rate) || rate < 0) return std::numeric_limits<double>::quiet_NaN();
  if (rate > 0x1p100) return rate;  // The spread is far below the spacing of doubles.
  Draws<double, false> uniform(stream);
  if (rate < 10) {
    double count = 0;
    for (double left = uniform.next(), floor = std::exp(-rate); left > floor; left *= uniform.next()) ++count;
    return count;
  }
  const double b = 0.931 + 2.53 * std::sqrt(rate), a = 0.02483 * b - 0.059;
  while (true) {
    const double u = uniform.next() - 0.5, chance = uniform.next(), margin = 0.5 - std::abs(u);
    const double count = std::floor((2 * a / margin + b) * u + rate + 0.43);
    if (margin >= 0.07 && chance <= 0.9277 - 3.6224 / (b - 2)) return count;
    if (count < 0 || (margin < 0.013 && chance > margin)) continue;
    const double hat = (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b);
    if (std::log(chance * hat) <= count * std::log(rate) - rate - scalar::Lgamma()(count + 1)) return count;
  }
}

template <double (*Sample)(double, PhiloxStream)>
Kernel prepare_samples(KernelSetup& setup) {
  const int last = setup.input_count() - 1;
  const int64_t total = setup.output_shape().num_elements(), parameters = setup.input_shape(last).num_elements();
  if (total == 0) return [](const KernelCall&) {};
  const DType from = setup.input_type(last), to = setup.output_type();
  return [=, source = stream_source(setup, total * kBlocksPerNumber)](const KernelCall& call) {
    const PhiloxStream stream = source(call);
    const int64_t samples = total / parameters;
    call.pool().parallel_for(total, 150.0, [&](int64_t begin, int64_t end, int /*shard*/) {
      for (int64_t i = begin; i < end; ++i) {
        double number = 0;
        convert_elements(from, call.input<std::byte>(last) + i / samples * size_of(from), float64, &number, 1);
        number = Sample(number, stream.skipped(i * kBlocksPerNumber));
        const int64_t place = i % samples * parameters + i / samples;
        convert_elements(float64, &number, to, call.output<std::byte>() + place * size_of(to), 1);
      }
    });
  };
}

}  // namespace

void register_distribution_kernels(KernelTable& table) {
  for (const char* op : {"RandomGamma", "StatelessRandomGammaV2", "StatelessRandomGammaV3"}) {
    table.add({.op = op, .prepare = prepare_samples<gamma_sample>});
  }
  for (const char* op : {"RandomPoissonV2", "StatelessRandomPoisson"}) {
    table.add({.op = op, .prepare = prepare_samples<poisson_sample>});
  }
}

}  // namespace engine::internal
