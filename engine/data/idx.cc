// The IDX format: two zero bytes, a type, the rank, the dimensions and the items, all big-endian.
#include <utility>

#include "engine/core/fail.h"
#include "engine/core/files.h"
#include "engine/data/array_file.h"

namespace engine::data {
namespace {

using namespace internal;
using namespace internal::pipeline;

constexpr std::pair<char, DType> kTypeCodes[] = {{8, uint8},  {9, int8},     {11, int16},
                                                 {12, int32}, {13, float32}, {14, float64}};

NpyHeader read_layout(InputFile& input) {
  const std::string magic = input.read(4);
  NpyHeader layout;
  for (const auto& [code, dtype] : kTypeCodes) {
    if (magic[0] == 0 && magic[1] == 0 && magic[2] == code) layout.dtype = dtype;
  }
  require(layout.dtype != DType::invalid, "this is not an IDX file");
  layout.item_bytes = layout.word_bytes = size_of(layout.dtype);
  layout.big_endian = layout.item_bytes > 1;
  for (int axis = 0; axis < static_cast<uint8_t>(magic[3]); ++axis) {
    int64_t dim = 0;
    for (const char byte : input.read(4)) dim = dim << 8 | static_cast<uint8_t>(byte);
    layout.shape.push_back(dim);
  }
  return layout;
}

ArrayFile open_idx(const std::string& path) {
  ArrayFile file = {.name = path, .ends_with_items = true};
  about(path, [&] {
    file.part = whole_file(path);
    if (is_gzip(InputFile(file.part).read_up_to(3))) file.part.packing = FilePart::Packing::gzip;
    InputFile input(file.part);
    file.layout = read_layout(input);
    file.items_offset = input.offset();
  });
  return file;
}

}  // namespace

Dataset from_idx(const std::string& path) { return array_slices(open_idx(path)); }

Tensor read_idx(const std::string& path) { return read_array(open_idx(path)); }

}  // namespace engine::data
