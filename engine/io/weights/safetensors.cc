// Reading safetensors: the length of a JSON header, the header, and the elements of each tensor without gaps.
#include "engine/io/weights/safetensors.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "engine/core/fail.h"
#include "engine/core/file_sets.h"
#include "engine/core/files.h"
#include "engine/core/limits.h"
#include "engine/core/unicode.h"
#include "engine/io/foreign_files.h"
#include "engine/io/weights/safetensors_format.h"

namespace engine {
namespace internal {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using namespace safetensors;

void require_intact(bool intact, std::string_view otherwise) {
  if (!intact) fail(ErrorCode::data_loss, "{}", otherwise);
}

// The format forbids a repeated key, of which two readers might take different ones.
Json parse_object(std::string_view bytes, std::string_view what) {
  if (bytes.size() > kLongestHeader) {
    fail(ErrorCode::resource_exhausted, "{} has {} bytes, and the limit is {}", what, bytes.size(), kLongestHeader);
  }
  // The parser's own callbacks scan an object again after each member, which takes quadratic time.
  struct KeyChecker : Json::json_sax_t {
    bool start_object(size_t) override { return keys.emplace_back(), enter(); }
    bool end_object() override { return keys.pop_back(), --depth, true; }
    bool start_array(size_t) override { return enter(); }
    bool end_array() override { return --depth, true; }
    bool key(std::string& key) override {
      return keys.back().insert(key).second || stop(text("it has '{}' twice", key));
    }
    bool parse_error(size_t at, const std::string&, const Json::exception&) override {
      return stop(text("it stops being JSON at byte {}", at));
    }
    bool null() override { return true; }
    bool boolean(bool) override { return true; }
    bool number_integer(int64_t) override { return true; }
    bool number_unsigned(uint64_t) override { return true; }
    bool number_float(double, const std::string&) override { return true; }
    bool string(std::string&) override { return true; }
    bool binary(binary_t&) override { return true; }

    bool enter() { return ++depth <= 100 || stop("it is nested over 100 deep"); }
    bool stop(std::string why) { return problem = std::move(why), false; }

    std::vector<std::set<std::string>> keys;
    int depth = 0;
    std::string problem;
  } checker;
  if (!Json::sax_parse(bytes, &checker)) fail(ErrorCode::data_loss, "{} is damaged: {}", what, checker.problem);
  Json object = Json::parse(bytes);
  require_intact(object.is_object(), text("{} is damaged: it is not a JSON object", what));
  return object;
}

std::vector<int64_t> sizes_in(const Json& entry, const char* key) {
  const auto is_size = [](const Json& item) { return item.is_number_unsigned() && item.get<uint64_t>() <= INT64_MAX; };
  const auto list = entry.find(key);
  require_intact(list != entry.end() && list->is_array() && std::all_of(list->begin(), list->end(), is_size),
                 text("its '{}' is not a list of sizes", key));
  return list->get<std::vector<int64_t>>();
}

DType type_in(const Json& entry) {
  const auto name = entry.find("dtype");
  require_intact(name != entry.end() && name->is_string(), "it has no 'dtype'");
  for (const auto& [dtype, known] : kTypeNames) {
    if (name->get<std::string>() == known) return dtype;
  }
  fail(ErrorCode::unimplemented, "the engine has no tensors of the type {}", name->get<std::string>());
}

Tensor view_of(DType dtype, const Shape& shape, std::string_view bytes, const MappedFile& file) {
  // Only 0 and 1 may be read as a bool.
  if (dtype == boolean && std::ranges::any_of(bytes, [](unsigned char byte) { return byte > 1; })) {
    return Tensor::wrap(uint8, shape, bytes.data()).cast(boolean);
  }
  if (reinterpret_cast<uintptr_t>(bytes.data()) % size_of(real_type(dtype)) == 0) {
    return Tensor::wrap(dtype, shape, bytes.data(), file.owner);
  }
  Tensor copy = Tensor::uninitialized(dtype, shape);
  bytes.copy(static_cast<char*>(copy.data()), bytes.size());
  return copy;
}

Safetensors parse(const MappedFile& file) {
  if (!begins_like_safetensors(file.bytes)) {
    refuse_foreign_file(file.bytes);
    fail(ErrorCode::data_loss, "this is not a .safetensors file, or its start is damaged");
  }
  uint64_t length = 0;
  std::memcpy(&length, file.bytes.data(), kLengthBytes);
  require_intact(length <= file.bytes.size() - kLengthBytes, "the file is cut short in its header");
  const Json header = parse_object(file.bytes.substr(kLengthBytes, length), "the header");
  const std::string_view data = file.bytes.substr(kLengthBytes + length);

  struct Entry {
    std::vector<int64_t> offsets;
    const std::string* name;
    DType dtype;
    Shape shape;
  };
  std::vector<Entry> entries;
  Safetensors contents;
  for (const auto& [name, value] : header.get_ref<const Json::object_t&>()) {
    if (name == kMetadata) {
      require_intact(value.is_object() || value.is_null(), "the metadata is not a JSON object");
      for (const auto& item : value.items()) {
        require_intact(item.value().is_string(), text("the metadata '{}' is not a string", item.key()));
        contents.metadata[item.key()] = item.value().get<std::string>();
      }
      continue;
    }
    about(text("tensor '{}'", name), [&, &name = name, &value = value] {
      const Entry& entry = entries.emplace_back(
          Entry{sizes_in(value, "data_offsets"), &name, type_in(value), Shape(sizes_in(value, "shape"))});
      check_tensor_bytes(entry.dtype, entry.shape);
      const int64_t bytes = entry.shape.num_elements() * static_cast<int64_t>(size_of(entry.dtype));
      require_intact(entry.offsets.size() == 2 && entry.offsets[1] - entry.offsets[0] == bytes,
                     text("{} {} takes {} bytes, but its offsets are {}", entry.dtype, entry.shape, bytes,
                          list_text(entry.offsets)));
    });
  }
  std::ranges::sort(entries, {}, &Entry::offsets);
  int64_t end = 0;
  for (const Entry& entry : entries) {
    require_intact(entry.offsets[0] == end, text("the header is damaged: tensor '{}' {}", *entry.name,
                                                 entry.offsets[0] < end ? "overlaps another" : "comes after a gap"));
    end = entry.offsets[1];
  }
  require_intact(end == std::ssize(data), text("the file is {}: its tensors take {} bytes, and {} follow the header",
                                               end > std::ssize(data) ? "cut short" : "damaged", end, data.size()));
  for (const Entry& entry : entries) {
    const std::string_view bytes = data.substr(entry.offsets[0], entry.offsets[1] - entry.offsets[0]);
    contents.tensors[*entry.name] = view_of(entry.dtype, entry.shape, bytes, file);
  }
  return contents;
}

Safetensors read_one(const std::string& path) {
  const MappedFile file = map_file(path);
  Safetensors contents;
  about(path, [&] { contents = parse(file); });
  return contents;
}

Safetensors read_shards(const std::string& path, std::string_view bytes) {
  if (bytes.find("\"weight_map\"") == std::string_view::npos) refuse_foreign_file(bytes);
  const Json index = parse_object(bytes, "the index");
  const auto places = index.find("weight_map");
  require(places != index.end() && places->is_object(), "this is no index of safetensors: it has no 'weight_map'");
  std::map<std::string, Safetensors> shards;
  Safetensors all;
  for (const auto& place : places->items()) {
    require_intact(place.value().is_string(), text("the shard of '{}' is not a file name", place.key()));
    const std::string name = place.value().get<std::string>();
    const auto [shard, is_new] = shards.try_emplace(name);
    if (is_new) shard->second = read_one(companion_file(path, name));
    auto tensor = shard->second.tensors.extract(place.key());
    require_intact(!tensor.empty(), text("the shard {} lacks the tensor '{}'", name, place.key()));
    all.tensors.insert(std::move(tensor));
  }
  for (auto& [name, shard] : shards) {
    if (!shard.tensors.empty()) {
      fail(ErrorCode::data_loss, "the shard {} has the tensor '{}', which the index does not place there", name,
           shard.tensors.begin()->first);
    }
    all.metadata.merge(shard.metadata);
  }
  return all;
}

}  // namespace

bool begins_like_safetensors(std::string_view bytes) {
  // The upper half of the length is zero, which it is in no text.
  return bytes.size() > kLengthBytes && bytes.substr(4, 5) == std::string_view("\0\0\0\0{", 5);
}

std::optional<std::string> find_safetensors(const std::string& path) {
  std::error_code unreadable;
  if (!fs::is_directory(path, unreadable)) {
    if (is_index(path) || extension_of(path) == ".safetensors") return path;
    std::string start(kLengthBytes + 1, '\0');
    if (fs::is_regular_file(path, unreadable)) std::ifstream(path).read(start.data(), std::ssize(start));
    return begins_like_safetensors(start) ? std::optional(path) : std::nullopt;
  }
  std::vector<fs::path> indexes, files;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, unreadable)) {
    if (entry.path().filename().string().starts_with('.')) continue;  // Such as the "._" files of macOS.
    if (is_index(entry.path())) indexes.push_back(entry.path());
    if (extension_of(entry.path().string()) == ".safetensors") files.push_back(entry.path());
  }
  // Hugging Face's own names come first, in its order.
  for (const char* usual : {"model.safetensors", "model.safetensors.index.json"}) {
    if (fs::exists(fs::path(path) / usual, unreadable)) return fs::path(path) / usual;
  }
  const std::vector<fs::path>& found = indexes.empty() ? files : indexes;
  require(found.size() <= 1, "{} holds {} sets of safetensors; name one of them", path, found.size());
  return found.empty() ? std::nullopt : std::optional<std::string>(found[0]);
}

bool is_weights_file(const std::string& path) {
  return extension_of(path) == ".npz" || find_safetensors(path).has_value();
}

NamedTensors read_weights_file(const std::string& path) {
  return extension_of(path) == ".npz" ? read_npz(path) : read_safetensors(path).tensors;
}

}  // namespace internal

using namespace internal;

Safetensors read_safetensors(const std::string& path) {
  const std::optional<std::string> found = find_safetensors(path);
  if (std::error_code unreadable; !found && fs::is_directory(path, unreadable)) {
    fail(ErrorCode::not_found, "the folder {} has no .safetensors file", path);
  }
  const std::string file = found.value_or(path);
  if (extension_of(file) != ".json") return read_one(file);
  const MappedFile index = map_file(file);
  Safetensors contents;
  about(file, [&] { contents = read_shards(file, index.bytes); });
  return contents;
}

}  // namespace engine
