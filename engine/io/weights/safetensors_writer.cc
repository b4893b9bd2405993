// Writing safetensors, as one file or as shards with an index.
#include <algorithm>
#include <cstring>
#include <deque>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "engine/core/fail.h"
#include "engine/core/file_sets.h"
#include "engine/core/files.h"
#include "engine/io/foreign_files.h"
#include "engine/io/weights/safetensors_format.h"
#include "engine/weights.h"

namespace engine {
namespace {

namespace fs = std::filesystem;
using namespace internal;
using namespace internal::safetensors;
using Json = nlohmann::json;
using Named = NamedTensors::value_type;

// The pieces of one file. `header` keeps the first.
std::vector<std::string_view> encode(std::vector<const Named*> tensors,
                                     const std::map<std::string, std::string>& metadata, std::string& header) {
  // With the widest first, each is aligned though nothing is padded.
  std::ranges::stable_sort(tensors, std::greater(), [](const Named* named) { return size_of(named->second.dtype()); });
  Json entries = Json::object();
  if (!metadata.empty()) entries[kMetadata] = metadata;
  std::vector<std::string_view> pieces(1);
  uint64_t end = 0;
  for (const Named* named : tensors) {
    const Tensor& tensor = named->second;
    Json& entry = entries[named->first];
    entry["dtype"] = std::ranges::find(kTypeNames, tensor.dtype(), [](auto& row) { return row.first; })->second;
    entry["shape"] = std::vector(tensor.shape().begin(), tensor.shape().end());
    entry["data_offsets"] = {end, end + tensor.byte_size()};
    end += tensor.byte_size();
    pieces.emplace_back(static_cast<const char*>(tensor.data()), tensor.byte_size());
  }
  header = std::string(kLengthBytes, '\0') + entries.dump();
  header.append(-header.size() % 64, ' ');  // So that the elements start on a cache line.
  const uint64_t length = header.size() - kLengthBytes;
  require(length <= kLongestHeader, "the header would have {} bytes, and the limit is {}", length, kLongestHeader);
  std::memcpy(header.data(), &length, kLengthBytes);
  pieces[0] = header;
  return pieces;
}

void check_writable(const Safetensors& contents) {
  const auto check_text = [](const std::string& words) {
    require(valid_utf8(words) == words, "'{}' is not UTF-8", valid_utf8(words));
  };
  for (const auto& [name, tensor] : contents.tensors) {
    check_text(name);
    require(name != kMetadata, "the format keeps the name '{}' for itself", name);
    require(tensor.has_value(), "the tensor '{}' is unset", name);
    require(std::ranges::any_of(kTypeNames, [dtype = tensor.dtype()](auto& row) { return row.first == dtype; }),
            "the tensor '{}' is {}, which the format lacks; an .npz file can hold it", name, tensor.dtype());
  }
  for (const auto& [key, value] : contents.metadata) check_text(key + ' ' + value);
}

}  // namespace

void write_safetensors(const Safetensors& contents, const std::string& path, int64_t max_shard_bytes) {
  const bool sharded = is_index(path);
  if (!sharded) refuse_foreign_name(path, ".safetensors");
  std::deque<std::string> headers;
  std::vector<FileContents> files;
  about("cannot write " + path, [&] {
    require(max_shard_bytes > 0, "max_shard_bytes must be positive, not {}", max_shard_bytes);
    check_writable(contents);
    std::vector<std::vector<const Named*>> shards(1);
    int64_t in_shard = 0, total = 0;
    for (const Named& named : contents.tensors) {
      const auto bytes = static_cast<int64_t>(named.second.byte_size());
      if (sharded && in_shard > 0 && in_shard + bytes > max_shard_bytes) {
        shards.emplace_back();
        in_shard = 0;
      }
      shards.back().push_back(&named);
      in_shard += bytes;
      total += bytes;
    }
    Json places = Json::object();
    const std::string stem = sharded ? path.substr(0, path.size() - kIndexEnding.size()) : "";
    for (const std::vector<const Named*>& shard : shards) {
      const std::string name =
          sharded ? text("{}-{:05}-of-{:05}.safetensors", stem, files.size() + 1, shards.size()) : path;
      files.push_back({name, encode(shard, contents.metadata, headers.emplace_back())});
      for (const Named* named : shard) places[named->first] = fs::path(name).filename().string();
    }
    if (!sharded) return;
    require(valid_utf8(fs::path(path).filename().string()) == fs::path(path).filename(), "the name is not UTF-8");
    const Json index = {{"metadata", {{"total_size", total}}}, {"weight_map", places}};
    files.push_back({path, {headers.emplace_back(index.dump(2) + '\n')}});
  });
  write_files(files);
}

}  // namespace engine
