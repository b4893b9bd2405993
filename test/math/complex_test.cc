// Complex numbers at the edges of their range, in variables and in files, and the builders of signal processing.
#include <unistd.h>

#include <complex>
#include <filesystem>
#include <numbers>

#include "engine/array.h"
#include "engine/complex.h"
#include "engine/graph_files.h"
#include "engine/math.h"
#include "engine/npy.h"
#include "engine/optimizers.h"
#include "engine/saver.h"
#include "engine/spectral.h"
#include "test/math/evaluate.h"
#include "test/support/eagerly.h"

namespace engine::test {
namespace {

using C = std::complex<float>;

std::string gap(const Value& actual, const TensorText& expected, double tolerance = -1) {
  return difference(eval(actual), expected, tolerance);
}

TEST_CASE_METHOD(Eagerly, "Complex literals take the type of the other operands, and print with their sign") {
  const Value z = make_complex({1, 2}, {3, -4}) * 2 + std::complex(0.5, 1.0);
  CHECK(to_string(eval(z)) == "[2.5+7i 4.5-7i]");
  CHECK(z.dtype() == complex64);
  CHECK(eval(cast(0.1, complex128)).item<std::complex<double>>() == 0.1);
  CHECK(to_string(eval(unique({C(1, 2), 1, C(1, 2)}).first)) == "[1+2i 1+0i]");
  CHECK(to_string(eval(where({C(0, 2), 0}))) == "[[0]]");
  CHECK(gap(global_norm({constant(C(3, 4))}), "5") == "");
  CHECK(gap(imag(clip_by_norm(constant(C(3, 4)), 1)), "0.8") == "");
  CHECK_FAILS(real(z) * C(0, 1), "cannot be converted to float32");
  CHECK_FAILS(maximum(z, z), "does not take complex64");
  CHECK_FAILS(argmax(z), "complex64");
  CHECK_FAILS(eval(z).to_vector<float>(), "cannot convert complex64");
}

TEST_CASE_METHOD(Eagerly, "Moduli, quotients and roots do not square their operands, and zeros choose a cut's side") {
  for (const float scale : {1e30F, 1e-30F}) {
    const Value z = constant(C(3 * scale, 4 * scale));
    CHECK(gap(abs(z) / scale, "5") == "");
    CHECK(gap(imag(z / conj(z)), "0.96") == "");
    CHECK(gap(real(sqrt(z)) / std::sqrt(scale), "2") == "");
  }
  const Value on_cut = make_complex(-4, {0.0, -0.0});
  CHECK(gap(imag(sqrt(on_cut)), "[2 -2]") == "");
  CHECK(gap(imag(log(on_cut)), "[3.141593 -3.141593]") == "");
  CHECK(gap(imag(asin(on_cut)), "[2.063437 -2.063437]") == "");
  CHECK(gap(real(tanh(make_complex({200, -200}, 1))), "[1 -1]") == "");
  CHECK(to_string(eval(pow(constant(C(0)), {0, 2}))) == "[1+0i 0+0i]");
}

TEST_CASE_METHOD(InGraph, "Gradient descent trains a complex variable, which files keep") {
  const Variable z = variable(Tensor({C(0, 0), C(1, 1)}));
  const Value miss = z * C(0, 1) - Tensor({C(1, 2), C(-3, 0)});
  const Operation step = train::GradientDescent(0.5).minimize(reduce_sum(real(miss * conj(miss))));
  session.run(global_variables_initializer());
  session.run(step);
  const std::vector<C> best = {C(2, -1), C(0, 3)};
  CHECK(session.run(z).to_vector<C>() == best);

  const std::string folder = std::filesystem::temp_directory_path() / ("engine-complex-" + std::to_string(getpid()));
  const std::string path = train::Saver().save(session, folder);
  session.run(global_variables_initializer());
  train::Saver().restore(session, path);
  write_npy(session.run(z), folder + "/z.npy");
  CHECK(read_npy(folder + "/z.npy").to_vector<C>() == best);
  std::filesystem::remove_all(folder);
}

TEST_CASE("A TensorFlow constant lists complex numbers by their parts, and repeats the last") {
  const Graph graph =
      import_graph_def(R"(node { name: "z" op: "Const" attr { key: "dtype" value { type: DT_COMPLEX128 } }
      attr { key: "value" value { tensor { dtype: DT_COMPLEX128 tensor_shape { dim { size: 3 } } dcomplex_val: [1, 2, 3, -4] } } } })");
  CHECK(to_string(Session(graph).run(graph.value("z"))) == "[1+2i 3-4i 3-4i]");
}

TEST_CASE("A tone has one term, and a transform an inverse, at every kind of length and on several threads") {
  for (const int64_t length : {2, 49, 360, 1024, 2 * 1009, 10007}) {
    INFO(length);
    const auto run = [&](const Tensor& x, const std::function<Value(const Values&)>& build) {
      return evaluate({x}, build, {.threads = 3});
    };
    const Tensor noise = random_tensor(float32, {5, length}, 1, -1, 1);
    CHECK(difference(run(noise, [&](auto& in) { return spectral::irfft(spectral::rfft(in[0]), length); }), noise) ==
          "");
    const Tensor miss = run(Tensor(2 * std::numbers::pi / static_cast<double>(length)), [&](auto& in) {
      const Value tone = exp(make_complex(0, cast(range(length), float64) * in[0]));
      return reduce_max(abs(spectral::fft(tone) / length - one_hot(1, length, {.dtype = complex128})));
    });
    CHECK(miss.item<double>() < 1e-13);
  }
}

TEST_CASE_METHOD(Eagerly, "Cosine transforms are their sums of cosines, and have inverses") {
  const Tensor x = random_tensor(float64, {5}, 2, -1, 1);
  const Value n = cast(range(5), float64), k = expand_dims(n, 1);
  const double pi = std::numbers::pi;
  const Values bases = {cos(n * k * (pi / 4)) * Operand{1, 2, 2, 2, 1}, cos((n + 0.5) * k * (pi / 5)) * 2,
                        cos(n * (k + 0.5) * (pi / 5)) * Operand{1, 2, 2, 2, 2},
                        cos((n + 0.5) * (k + 0.5) * (pi / 5)) * 2};
  for (int type = 1; type <= 4; ++type) {
    INFO(type);
    CHECK(gap(spectral::dct(x, {type}), eval(reduce_sum(bases[type - 1] * x, 1))) == "");
    CHECK(gap(reduce_sum(square(spectral::dct(x, {type, true}))), eval(reduce_sum(square(x)))) == "");
    for (const bool orthonormal : {false, true})
      CHECK(gap(spectral::idct(spectral::dct(x, {type, orthonormal}), {type, orthonormal}), x) == "");
  }
  CHECK(gap(spectral::mfcc({3.0, 3.0}), "[6 0]") == "");
  CHECK_FAILS(spectral::dct(x, {5}), "from 1 to 4");
}

TEST_CASE_METHOD(Eagerly, "Frames, windows and mel filters") {
  CHECK(gap(spectral::frame(range(5), 3, 2), "int32 [[0 1 2] [2 3 4]]") == "");
  CHECK(gap(spectral::frame(range(5), 3, 2, {.pad_end = true}), "int32 [[0 1 2] [2 3 4] [4 0 0]]") == "");
  CHECK(spectral::frame(range(2), 3, 2).shape() == Shape{0, 3});
  CHECK(gap(spectral::overlap_and_add(ones({2, 2, 3}), 2), "[[1 1 2 1 1] [1 1 2 1 1]]") == "");
  CHECK(gap(spectral::hann_window(4), "[0 0.5 1 0.5]") == "");
  CHECK(gap(spectral::hamming_window(3, {.periodic = false}), "[0.08 1 0.08]") == "");
  CHECK(gap(spectral::blackman_window(4), "[0 0.34 1 0.34]") == "");
  CHECK(gap(spectral::kaiser_window(2, 1), "[0.7898483 1]") == "");
  // 700 Hz is the middle of this range in mels.
  CHECK(gap(spectral::linear_to_mel_weight_matrix({1, 4, 4200, 0, 2100}), "[[0] [1] [0.4150375] [0]]") == "");
  CHECK_FAILS(spectral::frame(range(5), 3, 0), "frame_step");
}

TEST_CASE_METHOD(InGraph, "inverse_stft undoes stft, for a signal of any length") {
  const Value x = placeholder(float64, {-1, -1});
  const spectral::StftOptions options = {.window = spectral::hamming_window(12)};
  const Value spectra = spectral::stft(x, 12, 5, options);
  CHECK(spectra.shape() == Shape{-1, -1, 9});
  const Tensor noise = random_tensor(float64, {2, 42}, 3, -1, 1);
  CHECK(difference(session.run(spectral::inverse_stft(spectra, 12, 5, options), {{x, noise}}), noise) == "");
}

}  // namespace
}  // namespace engine::test
