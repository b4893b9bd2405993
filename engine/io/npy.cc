// NumPy's .npy format: a magic string, a version, a Python dictionary that describes the array, and its elements.
#include "engine/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <utility>

#include "engine/core/files.h"
#include "engine/core/types.h"
#include "engine/core/unicode.h"
#include "engine/io/foreign_files.h"
#include "engine/io/npy_bytes.h"

namespace engine {
namespace internal {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

constexpr std::pair<DType, std::string_view> kTypeCodes[] = {
    {float16, "f2"}, {float32, "f4"}, {float64, "f8"},   {int8, "i1"},        {int16, "i2"},
    {int32, "i4"},   {int64, "i8"},   {uint8, "u1"},     {uint16, "u2"},      {uint32, "u4"},
    {uint64, "u8"},  {boolean, "b1"}, {complex64, "c8"}, {complex128, "c16"},
};

// The rest of the dictionary, from the value of `key` on.
std::string_view value_of(std::string_view dictionary, std::string_view key) {
  size_t position = dictionary.find(key);
  if (position != std::string_view::npos) position = dictionary.find(':', position);
  if (position != std::string_view::npos) position = dictionary.find_first_not_of(' ', position + 1);
  if (position == std::string_view::npos) fail(ErrorCode::data_loss, "the header is damaged: it has no '{}'", key);
  return dictionary.substr(position);
}

void parse_type(std::string_view value, NpyHeader& header) {
  require(value[0] != '[', "the array has named fields; save each field as an array of its own");
  std::string_view code = value.substr(1, value.find(value[0], 1) - 1);
  header.big_endian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  require(!code.starts_with('O'),
          "the array holds Python objects; convert it with astype(numpy.float32) or astype(bytes)");
  if (code.starts_with('S') || code.starts_with('U')) {
    uint32_t characters = 0;
    std::from_chars(code.data() + 1, code.data() + code.size(), characters);
    header.dtype = DType::string;
    header.word_bytes = code[0] == 'U' ? 4 : 1;
    header.item_bytes = characters * header.word_bytes;
  }
  for (const auto& [dtype, known] : kTypeCodes) {
    if (code != known) continue;
    header.dtype = dtype;
    header.item_bytes = size_of(dtype);
    header.word_bytes = size_of(real_type(dtype));
  }
  if (header.item_bytes == 0) {
    fail(ErrorCode::unimplemented, "the engine has no tensors of NumPy's type '{}'; convert it with astype()", code);
  }
}

Shape parse_shape(std::string_view value) {
  Shape shape;
  constexpr std::string_view kBetween = "(, L";  // Python 2 ended long integers with L.
  for (size_t at = value.find_first_not_of(kBetween); at >= value.size() || value[at] != ')';) {
    int64_t dim = -1;
    const char* end = std::from_chars(value.data() + std::min(at, value.size()), value.data() + value.size(), dim).ptr;
    if (dim < 0) fail(ErrorCode::data_loss, "the header is damaged: its shape is not a list of sizes");
    shape.push_back(dim);
    at = value.find_first_not_of(kBetween, end - value.data());
  }
  return shape;
}

// Copies the items into row-major order and this machine's byte order.
void copy_items(const NpyHeader& header, std::string_view items, char* out) {
  const Shape& shape = header.shape;
  if (!header.fortran_order) {
    std::ranges::copy(items, out);
  } else {
    int64_t index[Shape::kMaxRank] = {};
    for (size_t from = 0; from < items.size(); from += header.item_bytes) {
      int64_t place = 0;
      for (int axis = 0; axis < shape.rank(); ++axis) place = place * shape[axis] + index[axis];
      std::memcpy(out + place * header.item_bytes, items.data() + from, header.item_bytes);
      for (int axis = 0; axis < shape.rank() && ++index[axis] == shape[axis]; ++axis) index[axis] = 0;
    }
  }
  for (size_t at = 0; header.big_endian && at < items.size(); at += header.word_bytes) {
    std::reverse(out + at, out + at + header.word_bytes);
  }
}

std::string utf32_to_utf8(std::string_view words) {
  std::string utf8;
  for (size_t at = 0; at < words.size(); at += 4) {
    uint32_t code = 0;
    std::memcpy(&code, words.data() + at, 4);
    require(code <= 0x10ffff, "a string holds {}, which is not a character", code);
    utf8 += to_utf8(static_cast<int32_t>(code));
  }
  return utf8;
}

Tensor read_strings(const NpyHeader& header, std::string_view items) {
  std::string ordered(items.size(), '\0');
  copy_items(header, items, ordered.data());
  Tensor tensor(DType::string, header.shape);
  size_t at = 0;
  for (std::string& element : tensor.values<std::string>()) {
    element = ordered.substr(std::exchange(at, at + header.item_bytes), header.item_bytes);
    if (header.word_bytes == 4) element = utf32_to_utf8(element);
    element.erase(element.find_last_not_of('\0') + 1);  // NumPy pads with zeros.
  }
  return tensor;
}

std::string header_for(std::string_view type, const Shape& shape) {
  std::string dims;
  for (const int64_t dim : shape) dims += text("{}{}", dims.empty() ? "" : ", ", dim);
  std::string dictionary =
      text("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", type, dims, shape.rank() == 1 ? "," : "");
  // The elements start on a multiple of 64 bytes.
  dictionary.append(63 - (kMagic.size() + 4 + dictionary.size()) % 64, ' ') += '\n';
  const char version_and_length[] = {1, 0, static_cast<char>(dictionary.size()),
                                     static_cast<char>(dictionary.size() >> 8)};
  return std::string(kMagic).append(version_and_length, 4) + dictionary;
}

}  // namespace

NpyHeader take_npy_header(std::string_view& bytes) {
  if (!bytes.starts_with(kMagic)) {
    refuse_foreign_file(bytes);
    fail("this is not a .npy file; write one with numpy.save");
  }
  const int version = bytes.size() > kMagic.size() ? bytes[kMagic.size()] : 1;
  if (version < 1 || version > 3) fail(ErrorCode::unimplemented, "version {} of the .npy format is unknown", version);
  const size_t length_at = kMagic.size() + 2, start = length_at + (version == 1 ? 2 : 4);
  uint32_t length = 0;
  if (bytes.size() >= start) std::memcpy(&length, bytes.data() + length_at, start - length_at);
  if (bytes.size() < start + length) fail(ErrorCode::data_loss, "the file is cut short in its header");
  const std::string_view dictionary = bytes.substr(start, length);
  bytes.remove_prefix(start + length);

  NpyHeader header;
  parse_type(value_of(dictionary, "descr"), header);
  header.fortran_order = value_of(dictionary, "fortran_order").starts_with("True");
  header.shape = parse_shape(value_of(dictionary, "shape"));
  return header;
}

Tensor parse_npy_items(const NpyHeader& header, std::string_view bytes) {
  const auto count = static_cast<size_t>(header.shape.num_elements());
  if (count > bytes.size() / header.item_bytes) {
    fail(ErrorCode::data_loss, "the file is cut short: it has {} of the {} elements of its shape {}",
         bytes.size() / header.item_bytes, count, header.shape);
  }
  const std::string_view items = bytes.substr(0, count * header.item_bytes);
  if (header.dtype == DType::string) return read_strings(header, items);
  // Only 0 and 1 may be read as a bool, which the cast sees to.
  Tensor tensor = Tensor::uninitialized(header.dtype == boolean ? uint8 : header.dtype, header.shape);
  copy_items(header, items, static_cast<char*>(tensor.data()));
  return tensor.cast(header.dtype);
}

Tensor parse_npy(std::string_view bytes) {
  const NpyHeader header = take_npy_header(bytes);
  return parse_npy_items(header, bytes);
}

NpyBytes encode_npy(const Tensor& tensor) {
  if (tensor.dtype() == bfloat16) return encode_npy(tensor.cast(float32));
  if (tensor.dtype() == DType::string) {
    size_t width = 1;
    for (const std::string& element : tensor.values<std::string>()) width = std::max(width, element.size());
    std::string bytes = header_for(text("|S{}", width), tensor.shape());
    for (const std::string& element : tensor.values<std::string>())
      bytes.append(element).append(width - element.size(), '\0');
    return {std::move(bytes), {}};
  }
  for (const auto& [dtype, code] : kTypeCodes) {
    if (dtype != tensor.dtype()) continue;
    return {header_for(text("{}{}", size_of(dtype) == 1 ? '|' : '<', code), tensor.shape()), tensor};
  }
  fail("a .npy file cannot hold a tensor of {}", tensor.dtype());
}

}  // namespace internal

Tensor read_npy(const std::string& path) {
  const std::string bytes = internal::read_bytes(path);
  Tensor tensor;
  internal::about(path, [&] { tensor = internal::parse_npy(bytes); });
  return tensor;
}

void write_npy(const Tensor& tensor, const std::string& path) {
  internal::refuse_foreign_name(path, ".npy");
  internal::NpyBytes file;
  internal::about("cannot write " + path, [&] { file = internal::encode_npy(tensor); });
  internal::write_bytes(path, file.pieces());
}

}  // namespace engine
