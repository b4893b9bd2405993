// Fourier transforms of the last axis, on Eigen's FFT. Only its complex forward transform of a product of 2, 3 and 5
// is used, since the others write to buffers in the plan, which threads share, and take quadratic time for a prime.
#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <unsupported/Eigen/FFT>

#include "engine/core/shape_math.h"
#include "engine/device/kernel.h"

namespace engine::internal {
namespace {

// The operator also looks for infinities, which keeps a loop from being vectorized.
template <class T>
std::complex<T> times(std::complex<T> a, std::complex<T> b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// exp(-2 pi i k / n)
template <class T>
std::complex<T> unit_root(int64_t k, int64_t n) {
  return std::complex<T>(std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n)));
}

bool is_smooth(int64_t n) {
  for (const int64_t prime : {2, 3, 5}) {
    while (n % prime == 0) n /= prime;
  }
  return n == 1;
}

int64_t next_smooth(int64_t least) {
  int64_t best = INT64_MAX;
  for (int64_t fives = 1; fives < 2 * least; fives *= 5) {
    for (int64_t odd = fives; odd < 2 * least; odd *= 3) {
      int64_t n = odd;
      while (n < least) n *= 2;
      best = std::min(best, n);
    }
  }
  return best;
}

// The forward transform of any length. One with a larger prime factor is Bluestein's convolution with a chirp.
template <class T>
class ComplexPlan {
 public:
  using Complex = std::complex<T>;

  explicit ComplexPlan(int64_t length)
      : length_(length), padded_(is_smooth(length) ? length : next_smooth(2 * length)) {
    std::vector<Complex> filter(padded_), spectrum(padded_);
    for (int64_t k = 0; k < length && padded_ != length; ++k) {
      chirp_.push_back(unit_root<T>(k * k % (2 * length), 2 * length));
      filter[k] = filter[(padded_ - k) % padded_] = std::conj(chirp_[k]) / static_cast<T>(padded_);
    }
    smooth(filter.data(), spectrum.data());  // Eigen makes its plan in the first call.
    if (padded_ != length) filter_ = std::move(spectrum);
  }

  int64_t scratch_size() const { return padded_ == length_ ? 0 : 2 * padded_; }
  double nanoseconds() const {
    return (padded_ == length_ ? 1 : 2) * static_cast<double>(padded_) * std::log2(2 * padded_);
  }

  void forward(const Complex* from, Complex* to, Complex* scratch) const {
    if (padded_ == length_) return smooth(from, to);
    Complex *a = scratch, *b = scratch + padded_;
    for (int64_t k = 0; k < length_; ++k) a[k] = times(from[k], chirp_[k]);
    std::fill(a + length_, a + padded_, Complex());
    smooth(a, b);
    for (int64_t k = 0; k < padded_; ++k) a[k] = std::conj(times(b[k], filter_[k]));
    smooth(a, b);
    for (int64_t k = 0; k < length_; ++k) to[k] = times(std::conj(b[k]), chirp_[k]);
  }

 private:
  void smooth(const Complex* from, Complex* to) const {
    padded_ == 1 ? void(*to = *from) : fft_.fwd(to, from, padded_);
  }

  int64_t length_, padded_;
  std::vector<Complex> chirp_, filter_;
  mutable Eigen::FFT<T> fft_;
};

// One row of each op. An inverse is the forward transform between two conjugations.
template <class T>
class RowPlan {
 public:
  using Complex = std::complex<T>;

  // An even number of reals is transformed as half as many complex numbers.
  RowPlan(int64_t length, bool is_real)
      : length_(length), points_(is_real && length % 2 == 0 ? length / 2 : length), plan_(points_) {
    for (int64_t k = 0; k < points_ && is_halved(); ++k) turns_.push_back(unit_root<T>(k, length));
  }

  int64_t scratch_size() const { return 2 * points_ + plan_.scratch_size(); }
  double nanoseconds() const { return plan_.nanoseconds(); }

  void forward(const T* from, T* to, Complex* scratch) const { plan_.forward(pairs(from), pairs(to), scratch); }

  void inverse(const T* from, T* to, Complex* scratch) const {
    for (int64_t k = 0; k < points_; ++k) scratch[k] = std::conj(pairs(from)[k]);
    finish_inverse(to, scratch);
  }

  void real_forward(const T* from, T* to, Complex* scratch) const {
    Complex *const z = scratch + points_, *const out = pairs(to);
    if (!is_halved()) {
      std::copy_n(from, length_, scratch);
      plan_.forward(scratch, z, z + points_);
      std::copy_n(z, length_ / 2 + 1, out);
      return out[0].imag(0);
    }
    plan_.forward(pairs(from), z, z + points_);
    out[0] = z[0].real() + z[0].imag();
    out[points_] = z[0].real() - z[0].imag();
    // The spectra of the even and the odd samples are the symmetric and the antisymmetric part of z.
    for (int64_t k = 1; k < points_; ++k) {
      const Complex mirror = std::conj(z[points_ - k]), even = z[k] + mirror, odd = times(z[k] - mirror, turns_[k]);
      out[k] = {(even.real() + odd.imag()) / 2, (even.imag() - odd.real()) / 2};
    }
  }

  // A term that is its own mirror image is real, so its imaginary part is ignored.
  void real_inverse(const T* from, T* to, Complex* scratch) const {
    const Complex* const in = pairs(from);
    if (!is_halved()) {
      Complex* const z = scratch + points_;
      scratch[0] = in[0].real();
      for (int64_t k = 1; 2 * k < length_; ++k) scratch[k] = std::conj(in[k]), scratch[length_ - k] = in[k];
      plan_.forward(scratch, z, z + points_);
      for (int64_t k = 0; k < length_; ++k) to[k] = z[k].real() / static_cast<T>(length_);
      return;
    }
    scratch[0] = {in[0].real() + in[points_].real(), in[points_].real() - in[0].real()};
    for (int64_t k = 1; k < points_; ++k) {
      const Complex term = std::conj(in[k]), mirror = in[points_ - k];
      const Complex even = term + mirror, odd = times(term - mirror, turns_[k]);
      scratch[k] = {even.real() + odd.imag(), even.imag() - odd.real()};
    }
    finish_inverse(to, scratch);
  }

 private:
  static const Complex* pairs(const T* numbers) { return reinterpret_cast<const Complex*>(numbers); }
  static Complex* pairs(T* numbers) { return reinterpret_cast<Complex*>(numbers); }
  bool is_halved() const { return points_ != length_; }

  void finish_inverse(T* to, Complex* conjugates) const {
    plan_.forward(conjugates, pairs(to), conjugates + points_);
    const T scale = 1 / static_cast<T>(length_);
    for (int64_t k = 0; k < points_; ++k) to[2 * k] *= scale, to[2 * k + 1] *= -scale;
  }

  int64_t length_, points_;
  ComplexPlan<T> plan_;
  std::vector<Complex> turns_;
};

template <class T>
Kernel prepare_rows(KernelSetup& setup, bool is_inverse) {
  const bool is_real = setup.input_type(0) != setup.output_type();
  const int64_t length = is_real ? *setup.integer(1) : setup.output_shape()[-1];
  const int64_t rows = sub_shape(setup.output_shape(), 0, -1).num_elements();
  const int64_t from_step = setup.input_shape(0)[-1] * (is_complex(setup.input_type(0)) ? 2 : 1);
  const int64_t to_step = setup.output_shape()[-1] * (is_complex(setup.output_type()) ? 2 : 1);
  const auto plan = std::make_shared<const RowPlan<T>>(length, is_real);
  const auto transform = is_real ? (is_inverse ? &RowPlan<T>::real_inverse : &RowPlan<T>::real_forward)
                                 : (is_inverse ? &RowPlan<T>::inverse : &RowPlan<T>::forward);
  const double nanoseconds = plan->nanoseconds();
  const int shards = setup.runtime().pool().shards_for(rows, nanoseconds);
  setup.reserve_scratch(shards * plan->scratch_size() * sizeof(std::complex<T>));
  return [=](const KernelCall& call) {
    call.pool().parallel_for(rows, nanoseconds, [&](int64_t begin, int64_t end, int shard) {
      std::complex<T>* const scratch = call.scratch<std::complex<T>>() + shard * plan->scratch_size();
      for (int64_t row = begin; row < end; ++row)
        (*plan.*transform)(call.input<T>(0) + row * from_step, call.output<T>() + row * to_step, scratch);
    });
  };
}

template <bool kIsInverse>
Kernel prepare(KernelSetup& setup) {
  return real_type(setup.output_type()) == float32 ? prepare_rows<float>(setup, kIsInverse)
                                                   : prepare_rows<double>(setup, kIsInverse);
}

}  // namespace

void register_fourier_kernels(KernelTable& table) {
  for (const char* op : {"FFT", "RFFT"}) table.add({.op = op, .prepare = prepare<false>});
  for (const char* op : {"IFFT", "IRFFT"}) table.add({.op = op, .prepare = prepare<true>});
}

}  // namespace engine::internal
