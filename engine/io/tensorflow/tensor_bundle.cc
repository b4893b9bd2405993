// TensorFlow's checkpoints.
#include "engine/io/tensorflow/tensor_bundle.h"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <bit>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "engine/codecs/records.h"
#include "engine/core/files.h"
#include "engine/core/names.h"
#include "engine/core/object.h"
#include "engine/core/types.h"
#include "engine/io/foreign_files.h"
#include "engine/io/tensorflow/sorted_table.h"
#include "engine/io/tensorflow/tensor_proto.h"
#include "engine/io/tensorflow/text_format.h"
#include "engine/saved_model.h"

namespace engine {
namespace internal {
namespace {

namespace fs = std::filesystem;
using Slice = proto::BundleEntryProto::Slice;

constexpr std::string_view kObjectGraphKey = "_CHECKPOINTABLE_OBJECT_GRAPH";

std::string find_prefix(const std::string& path) {
  std::error_code missing;
  if (fs::exists(path + ".index", missing)) return path;
  if (fs::is_directory(path, missing)) {
    if (fs::exists(path + "/variables/variables.index", missing)) return path + "/variables/variables";
    if (fs::exists(path + "/variables.index", missing)) return path + "/variables";
    if (!fs::exists(path + "/checkpoint", missing)) {
      fail(ErrorCode::not_found, "{} has no file 'checkpoint' that names its latest; give the .index file", path);
    }
    // Its first line is `model_checkpoint_path: "PATH"`. Only the last part of that is used: folders get moved.
    const std::string state = read_bytes(path + "/checkpoint");
    const size_t start = state.find('"') + 1;
    std::string latest;
    require(start > 0 && absl::CUnescape(state.substr(start, state.find('"', start) - start), &latest),
            "{}/checkpoint does not name a checkpoint; give the .index file", path);
    return path + '/' + latest.substr(latest.find_last_of("/\\") + 1);
  }
  const size_t dot = path.rfind('.');
  const std::string extension = dot == std::string::npos ? "" : path.substr(dot);
  if (extension == ".index" || extension == ".meta" || extension.starts_with(".data-")) return path.substr(0, dot);
  if (fs::exists(path, missing)) {
    const std::string bytes = read_bytes(path);
    if (!bytes.ends_with(kTableMagic)) about(path, [&] { refuse_foreign_file(bytes); });
    fail("{} is not a TensorFlow checkpoint of index and data files; one from before version 0.12 must be saved again",
         path);
  }
  return path;
}

// The key of a slice, in an encoding whose bytes sort as its parts do.
std::string slice_key(std::string_view name, const Slice& slice) {
  std::string key(1, '\0');
  for (const char c : name) key += c == '\0' || c == '\xff' ? std::string{c, static_cast<char>(~c)} : std::string{c};
  key.append("\0\1", 2);
  key += slice.extent().empty() ? std::string(1, '\0') : std::string{1, static_cast<char>(slice.extent_size())};
  for (const auto& extent : slice.extent()) {
    for (const int64_t number : {extent.start(), extent.has_length() ? extent.length() : -1}) {
      // As many one bits as there are bytes, then the number; all inverted if it is negative.
      const int size = std::min<int>(std::bit_width(static_cast<uint64_t>(number < 0 ? ~number : number)) / 7 + 1, 8);
      const uint64_t bits = number ^ (((uint64_t{1} << size) - 1) << 7 * size);
      for (int i = size - 1; i >= 0; --i) key += static_cast<char>(bits >> 8 * i);
    }
  }
  return key;
}

Slice parse_slice(std::string_view spec) {
  std::istringstream extents{std::string(spec.substr(spec.rfind(' ') + 1))};
  Slice slice;
  for (std::string item; std::getline(extents, item, ':');) {
    proto::BundleEntryProto::Extent& extent = *slice.add_extent();
    int64_t start = -1, length = -1;
    char comma = 0;
    if (item == "-") continue;
    std::istringstream numbers(item);
    numbers.imbue(std::locale::classic());  // Another may take the comma for part of a number.
    numbers >> start >> comma >> length;
    extent.set_start(start);
    extent.set_length(length);
  }
  return slice;
}

Shape slice_shape(const Shape& whole, const Slice& slice) {
  require(slice.extent_size() == whole.rank(), "a slice does not fit the shape {}", whole);
  Shape shape;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    const auto& extent = slice.extent(axis);
    const int64_t length = extent.has_length() ? extent.length() : whole[axis];
    require(extent.start() >= 0 && length >= 0 && length <= whole[axis] - extent.start(),
            "a slice does not fit the shape {}", whole);
    shape.push_back(length);
  }
  return shape;
}

// Calls `visit(in_whole, in_part, count)` for each row of the slice.
void for_each_row(Tensor& whole, Tensor& part, const Slice& slice,
                  const std::function<void(void*, void*, int64_t)>& visit) {
  const int64_t row = part.rank() == 0 ? 1 : part.shape()[-1];
  const size_t width = size_of(part.dtype());
  for (int64_t first = 0; first < part.size(); first += row) {
    int64_t place = 0, stride = 1, rest = first;
    for (int axis = part.rank() - 1; axis >= 0; --axis) {
      place += (slice.extent(axis).start() + rest % part.shape()[axis]) * stride;
      rest /= part.shape()[axis];
      stride *= whole.shape()[axis];
    }
    visit(static_cast<char*>(whole.data()) + place * width, static_cast<char*>(part.data()) + first * width, row);
  }
}

// Strings are stored as their lengths, a checksum of those, and their bytes. Gives the bytes that the entry's checksum
// covers, in which the lengths have 32 bits.
std::string decode_strings(std::string_view stored, Tensor& tensor) {
  std::vector<uint32_t> lengths(tensor.size());
  for (uint32_t& length : lengths) length = static_cast<uint32_t>(take_varint(stored));
  std::string checked(reinterpret_cast<const char*>(lengths.data()), lengths.size() * sizeof(uint32_t));
  checked += stored;
  take_bytes(stored, 4);
  for (size_t i = 0; i < lengths.size(); ++i) tensor.values<std::string>()[i] = take_bytes(stored, lengths[i]);
  return checked;
}

}  // namespace

TensorBundle::TensorBundle(const std::string& path) : prefix_(find_prefix(path)) {
  const std::string bytes = read_bytes(prefix_ + ".index");
  about(prefix_ + ".index", [&] {
    if (!bytes.ends_with(kTableMagic)) refuse_foreign_file(bytes);
    index_ = read_sorted_table(bytes);
    proto::BundleHeaderProto header;
    require(index_.contains("") && parse_binary(index_[""], header), "this is not the index of a checkpoint");
    if (header.big_endian()) fail(ErrorCode::unimplemented, "the checkpoint is from a big-endian machine");
    shards_ = header.num_shards();
  });
  if (!index_.contains(kObjectGraphKey)) return;
  require(parse_binary(read(kObjectGraphKey).item<std::string>(), objects_), "{}: its list of objects is damaged",
          prefix_);
  for (const auto& object : objects_.nodes()) {
    for (const auto& tensor : object.attributes()) {
      const auto [alias, is_new] = aliases_.emplace(tensor.full_name(), tensor.checkpoint_key());
      if (!is_new) alias->second.clear();
    }
  }
}

std::vector<std::string> TensorBundle::names() const {
  std::vector<std::string> names;
  for (const auto& [key, value] : index_) {
    if (key[0] != '\0' && key != kObjectGraphKey) names.push_back(key);  // Neither the header nor a slice.
  }
  return names;
}

bool TensorBundle::contains(std::string_view name) const {
  return !name.empty() && (index_.contains(name) || aliases_.contains(name));
}

proto::BundleEntryProto TensorBundle::entry(std::string_view key) const {
  const auto found = index_.find(key);
  proto::BundleEntryProto entry;
  if (found == index_.end() || !parse_binary(found->second, entry)) fail(ErrorCode::data_loss, "the index is damaged");
  return entry;
}

Tensor TensorBundle::read(std::string_view name, std::string_view slice) const {
  if (!contains(name)) {
    const std::vector<std::string> known = names();
    fail(ErrorCode::not_found, "the checkpoint {} has no tensor '{}'{}", prefix_, name,
         suggest_names(name, std::vector<std::string_view>(known.begin(), known.end())));
  }
  const std::string_view key = index_.contains(name) ? name : aliases_.find(name)->second;
  require(!key.empty(), "several variables of the checkpoint {} are named '{}'; use the key of one", prefix_, name);
  Tensor tensor;
  about(text("the tensor '{}' of the checkpoint {}", name, prefix_), [&] {
    const proto::BundleEntryProto found = entry(key);
    tensor = found.slices().empty() ? read_stored(found) : read_sliced(key, found);
    if (slice.empty()) return;
    const Slice wanted = parse_slice(slice);
    Tensor part(tensor.dtype(), slice_shape(tensor.shape(), wanted));
    for_each_row(tensor, part, wanted,
                 [&](void* from, void* to, int64_t count) { copy_elements(part.dtype(), from, to, count); });
    tensor = part;
  });
  return tensor;
}

Tensor TensorBundle::read_stored(const proto::BundleEntryProto& entry) const {
  const DType dtype = from_proto(entry.dtype());
  const Shape shape = from_proto(entry.shape());
  const bool is_text = dtype == DType::string;
  if (!is_text && !kPlain.contains(dtype)) fail(ErrorCode::unimplemented, "the engine cannot read {}", dtype);
  const int64_t count = shape.num_elements(), width = is_text ? 1 : size_of(dtype);
  const bool fits = count >= 0 && count <= entry.size() / width && (is_text || count * width == entry.size());
  if (!fits || entry.offset() < 0 || entry.shard_id() < 0 || entry.shard_id() >= shards_) {
    fail(ErrorCode::data_loss, "the index is damaged");
  }

  const std::string path = text("{}.data-{:05}-of-{:05}", prefix_, entry.shard_id(), shards_);
  std::error_code error;
  const auto file_size = static_cast<int64_t>(fs::file_size(path, error));
  if (error) fail(ErrorCode::not_found, "cannot read {}: {}", path, error.message());
  const auto fail_as_damaged = [&] {
    constexpr int64_t kMostPointerBytes = 1024;  // Of Git LFS.
    if (file_size < kMostPointerBytes) about(path, [&] { refuse_foreign_file(read_bytes(path)); });
    fail(ErrorCode::data_loss, "{} is cut short or damaged; copy it again", path);
  };
  if (entry.size() > file_size - entry.offset()) fail_as_damaged();

  Tensor stored = Tensor::uninitialized(uint8, {entry.size()});
  std::ifstream file(path, std::ios::binary);
  if (!file.seekg(entry.offset()).read(static_cast<char*>(stored.data()), entry.size())) {
    fail(ErrorCode::unavailable, "cannot read {}", path);
  }
  const std::string_view bytes(static_cast<const char*>(stored.data()), entry.size());
  if (is_text) {
    Tensor strings(dtype, shape);
    std::string checked;
    about(path, [&] { checked = decode_strings(bytes, strings); });
    if (masked_crc(checked) != entry.crc32c()) fail_as_damaged();
    return strings;
  }
  if (masked_crc(bytes) != entry.crc32c()) fail_as_damaged();
  if (dtype == boolean) return stored.cast(boolean).reshaped(shape);
  return Tensor::wrap(dtype, shape, bytes.data(), std::make_shared<Tensor>(stored));
}

Tensor TensorBundle::read_sliced(std::string_view key, const proto::BundleEntryProto& whole) const {
  const Shape shape = from_proto(whole.shape());
  std::vector<Tensor> parts;
  int64_t missing = shape.num_elements();
  for (const Slice& slice : whole.slices()) {
    const Shape part_shape = slice_shape(shape, slice);
    const Tensor& part = parts.emplace_back(read_stored(entry(slice_key(key, slice))));
    missing -= part.size();
    if (missing < 0 || part.shape() != part_shape || part.dtype() != parts[0].dtype())
      fail(ErrorCode::data_loss, "the index is damaged");
  }
  if (missing != 0) fail(ErrorCode::data_loss, "some of its slices were not saved");
  Tensor tensor(parts[0].dtype(), shape);
  for (int i = 0; i < whole.slices_size(); ++i) {
    for_each_row(tensor, parts[i], whole.slices(i),
                 [&](void* to, void* from, int64_t count) { copy_elements(tensor.dtype(), from, to, count); });
  }
  return tensor;
}

}  // namespace internal

}  // namespace engine
