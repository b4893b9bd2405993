// Animated GIF files, through giflib.
#include <gif_lib.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>

#include "engine/codecs/image.h"
#include "engine/core/fail.h"

namespace engine::internal {
namespace {

constexpr int kColors = 256;
using Palette = std::array<GifColorType, kColors>;

// Gives each pixel the index of its colour, where colours that differ only in their `dropped` lowest bits are one.
// False if that leaves too many.
bool index_colors(const uint8_t* pixels, int channels, int dropped, std::span<uint8_t> indices, Palette& palette) {
  // The eye is least sensitive to blue, then to red, so they lose each bit first.
  const int shifts[] = {(dropped + 1) / 3, dropped / 3, (dropped + 2) / 3};
  const int stride = channels == 1 ? 0 : 1;
  std::unordered_map<uint32_t, size_t> index_of;
  std::array<std::array<uint64_t, 4>, kColors> sums = {};  // Red, green, blue and the count.
  for (uint8_t& index : indices) {
    uint32_t color = 0;
    for (int i = 0; i < 3; ++i) color = color << 8 | pixels[i * stride] >> shifts[i];
    const size_t found = index_of.try_emplace(color, index_of.size()).first->second;
    if (found == kColors) return false;
    index = static_cast<uint8_t>(found);
    for (int i = 0; i < 3; ++i) sums[found][i] += pixels[i * stride];
    ++sums[found][3];
    pixels += channels;
  }
  for (size_t i = 0; i < index_of.size(); ++i) {
    const auto [red, green, blue, count] = sums[i];
    palette[i] = {GifByteType(red / count), GifByteType(green / count), GifByteType(blue / count)};
  }
  return true;
}

int append_to_string(GifFileType* gif, const GifByteType* bytes, int count) {
  static_cast<std::string*>(gif->UserData)->append(reinterpret_cast<const char*>(bytes), count);
  return count;
}

}  // namespace

std::string encode_gif(const Tensor& frames, float frames_per_second) {
  const Shape& shape = frames.shape();
  require(shape.rank() == 4 && frames.size() > 0 && shape[1] <= UINT16_MAX && shape[2] <= UINT16_MAX && shape[3] != 2 &&
              shape[3] <= 4,
          "a GIF has the shape [frames, height, width, channels], with sides of 1 to 65535, not {}", shape);
  const int height = static_cast<int>(shape[1]), width = static_cast<int>(shape[2]), channels = int(shape[3]);
  // In hundredths of a second. Browsers slow down anything under 2.
  const auto delay = static_cast<int>(std::lround(std::fmin(std::fmax(100 / frames_per_second, 2), UINT16_MAX)));
  const GraphicsControlBlock control = {.DelayTime = delay, .TransparentColor = NO_TRANSPARENT_COLOR};
  GifByteType timing[4];
  EGifGCBToExtension(&control, timing);

  std::string file;
  std::unique_ptr<GifFileType, void (*)(GifFileType*)> gif(EGifOpen(&file, append_to_string, nullptr),
                                                           [](GifFileType* open) { EGifCloseFile(open, nullptr); });
  if (!gif) throw std::bad_alloc();
  const auto check = [&](int status) {
    if (status == GIF_ERROR) fail("cannot encode a GIF: {}", GifErrorString(gif->Error));
  };
  EGifSetGifVersion(gif.get(), true);
  check(EGifPutScreenDesc(gif.get(), width, height, 8, 0, nullptr));
  constexpr GifByteType kLoopForever[] = {1, 0, 0};
  check(EGifPutExtensionLeader(gif.get(), APPLICATION_EXT_FUNC_CODE));
  check(EGifPutExtensionBlock(gif.get(), 11, "NETSCAPE2.0"));
  check(EGifPutExtensionBlock(gif.get(), sizeof kLoopForever, kLoopForever));
  check(EGifPutExtensionTrailer(gif.get()));

  std::vector<uint8_t> indices(shape[1] * shape[2]);
  for (int64_t frame = 0; frame < shape[0]; ++frame) {
    const uint8_t* pixels = &frames.values<uint8_t>()[frame * indices.size() * channels];
    Palette palette = {};
    for (int dropped = 0; !index_colors(pixels, channels, dropped, indices, palette);) ++dropped;
    const ColorMapObject colors = {.ColorCount = kColors, .BitsPerPixel = 8, .Colors = palette.data()};
    check(EGifPutExtension(gif.get(), GRAPHICS_EXT_FUNC_CODE, sizeof timing, timing));
    check(EGifPutImageDesc(gif.get(), 0, 0, width, height, false, &colors));
    for (int64_t y = 0; y < height; ++y) check(EGifPutLine(gif.get(), &indices[y * width], width));
  }
  gif.reset();  // Closing writes the last byte.
  return file;
}

}  // namespace engine::internal
