// What the PNG and JPEG code shares.
#pragma once

#include <csetjmp>
#include <cstdint>
#include <string>
#include <string_view>

#include "engine/codecs/image.h"
#include "engine/core/fail.h"

namespace engine::internal {

struct Decoded {
  Tensor image;      // uint8, or uint16 if the file has over 8 bits, unless uint8 is asked for.
  std::string exif;  // From its TIFF header on, if there is any.
};

Decoded decode_png(std::string_view file, const DecodeSettings& settings);
Decoded decode_jpeg(std::string_view file, const DecodeSettings& settings);

// The image as it is meant to be seen. EXIF data that is damaged or has no orientation leaves it as it is.
Tensor turn_upright(const Tensor& image, std::string_view exif);

// Refuses a huge size in a header, before memory is spent on it.
void check_pixel_count(int64_t height, int64_t width);

// libpng and libjpeg report an error by a long jump. This turns it into an Error.
class JumpGuard {
 public:
  JumpGuard(ErrorCode code, std::string_view subject) : code_(code), subject_(subject) {}

  // The jump skips destructors, so `work` must make no object that has one.
  template <class Work>
  void run(const Work& work) {
    if (setjmp(target_) != 0) refuse(message_);
    work();
  }

  // For the library's callbacks.
  [[noreturn]] void jump(std::string_view message) {
    message_[message.copy(message_, sizeof message_ - 1)] = 0;
    std::longjmp(target_, 1);
  }

  [[noreturn]] void refuse(std::string_view message) const { fail(code_, "{}: {}", subject_, message); }

 private:
  ErrorCode code_;
  std::string_view subject_;
  std::jmp_buf target_;
  char message_[256] = {};
};

}  // namespace engine::internal
