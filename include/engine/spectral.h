// Fourier and cosine transforms, frames, windows and mel filters. They act on the last axes; the others are a batch.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "engine/operand.h"

namespace engine::spectral {

/// The discrete Fourier transform of the last one, two or three axes, in O(n log n) for every length. Real input is
/// made complex. The inverses divide by the number of points.
Value fft(const Operand& x, std::string_view name = {});
Value fft2d(const Operand& x, std::string_view name = {});
Value fft3d(const Operand& x, std::string_view name = {});
Value ifft(const Operand& x, std::string_view name = {});
Value ifft2d(const Operand& x, std::string_view name = {});
Value ifft3d(const Operand& x, std::string_view name = {});

/// The transform of real numbers, whose last axis keeps only the `n / 2 + 1` terms that are not mirror images.
/// `fft_length` has a length for each transformed axis, to which `x` is cut or padded with zeros; by default its own.
Value rfft(const Operand& x, const Operand& fft_length = {}, std::string_view name = {});
Value rfft2d(const Operand& x, const Operand& fft_length = {}, std::string_view name = {});
Value rfft3d(const Operand& x, const Operand& fft_length = {}, std::string_view name = {});
/// Their inverses. `fft_length` is the shape of the result, whose last length is by default even: `2 * (terms - 1)`.
Value irfft(const Operand& x, const Operand& fft_length = {}, std::string_view name = {});
Value irfft2d(const Operand& x, const Operand& fft_length = {}, std::string_view name = {});
Value irfft3d(const Operand& x, const Operand& fft_length = {}, std::string_view name = {});

/// Options of `dct` and `idct`.
struct DctOptions {
  int type = 2;              ///< From 1 to 4.
  bool orthonormal = false;  ///< Otherwise each term is twice its sum of cosines, as in SciPy and TensorFlow.
  std::string name = {};
};
/// The discrete cosine transform of the last axis, whose length must be known.
Value dct(const Operand& x, const DctOptions& options = {});
/// The inverse of `dct` with the same options, scale included.
Value idct(const Operand& x, const DctOptions& options = {});

/// Options of `frame`.
struct FrameOptions {
  bool pad_end = false;  ///< Keeps the frames that run past the end, filled with zeros.
  std::string name = {};
};
/// Cuts [..., samples] into [..., frames, frame_length], with a frame every `frame_step` samples.
Value frame(const Operand& x, int64_t frame_length, int64_t frame_step, const FrameOptions& options = {});
/// Lays [..., frames, frame_length] out `frame_step` apart, and adds where they overlap.
Value overlap_and_add(const Operand& frames, int64_t frame_step, std::string_view name = {});

/// Options of the windows.
struct WindowOptions {
  bool periodic = true;  ///< For spectra: the symmetric window of one more sample, without its last.
  DType dtype = float32;
  std::string name = {};
};
/// Windows, as constants.
Value hann_window(int64_t length, const WindowOptions& options = {}, std::source_location where = ENGINE_CALLER);
Value hamming_window(int64_t length, const WindowOptions& options = {}, std::source_location where = ENGINE_CALLER);
Value blackman_window(int64_t length, const WindowOptions& options = {}, std::source_location where = ENGINE_CALLER);
Value kaiser_window(int64_t length, double beta = 12, const WindowOptions& options = {},
                    std::source_location where = ENGINE_CALLER);

/// Options of `stft` and `inverse_stft`.
struct StftOptions {
  int64_t fft_length = 0;  ///< By default the least power of two that holds a frame.
  Operand window = {};     ///< A vector of `frame_length` numbers; by default the periodic Hann window.
  bool pad_end = false;    ///< As for `frame`.
  std::string name = {};
};
/// The short-time Fourier transform of real [..., samples]: complex [..., frames, fft_length / 2 + 1].
Value stft(const Operand& x, int64_t frame_length, int64_t frame_step, const StftOptions& options = {});
/// The signal whose `stft`, with the same arguments, is nearest to `spectra`. A sample that no window weighs is 0.
Value inverse_stft(const Operand& spectra, int64_t frame_length, int64_t frame_step, const StftOptions& options = {});

/// Options of `linear_to_mel_weight_matrix`.
struct MelOptions {
  int64_t num_mel_bins = 20;
  int64_t num_spectrogram_bins = 129;  ///< `fft_length / 2 + 1`.
  double sample_rate = 8000;
  double lower_edge_hertz = 125;
  double upper_edge_hertz = 3800;
  DType dtype = float32;
  std::string name = {};
};
/// [num_spectrogram_bins, num_mel_bins]: triangles of height 1, evenly spaced on HTK's mel scale.
Value linear_to_mel_weight_matrix(const MelOptions& options = {}, std::source_location where = ENGINE_CALLER);
/// All the mel-frequency cepstral coefficients of log mel spectra, with HTK's scale. Most uses keep the first 13.
Value mfcc(const Operand& log_mel_spectra, std::string_view name = {});

}  // namespace engine::spectral
