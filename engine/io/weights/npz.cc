// Whole .npz archives: zip files of .npy files.
#include <zlib.h>

#include <algorithm>
#include <deque>

#include "engine/core/fail.h"
#include "engine/core/files.h"
#include "engine/core/limits.h"
#include "engine/core/unicode.h"
#include "engine/io/foreign_files.h"
#include "engine/io/npy_bytes.h"
#include "engine/io/zip_archive.h"
#include "engine/weights.h"

namespace engine {

using namespace internal;

namespace {

struct Field {
  uint64_t number;
  size_t bytes;
};

// Little-endian. A number that does not fit becomes all ones, which sends a reader to the Zip64 record.
std::string packed(std::initializer_list<Field> fields) {
  std::string bytes;
  for (const auto& [number, width] : fields) {
    const uint64_t kept = width == 8 ? number : std::min(number, (uint64_t{1} << 8 * width) - 1);
    bytes.append(reinterpret_cast<const char*>(&kept), width);
  }
  return bytes;
}

constexpr uint64_t kPlainVersion = 20, kZip64Version = 45;

struct Member {
  std::string name;
  uint64_t crc, size, offset;

  bool needs_zip64() const { return size >= UINT32_MAX || offset >= UINT32_MAX; }
  uint64_t narrow(uint64_t number) const { return needs_zip64() ? UINT32_MAX : number; }

  // What the local header and the directory's entry share.
  std::string description(size_t extra_bytes) const {
    constexpr uint64_t kUtf8Names = 1 << 11, kStored = 0, kMidnight = 0, kFirstDay = 1 << 5 | 1;
    return packed({{needs_zip64() ? kZip64Version : kPlainVersion, 2},
                   {kUtf8Names, 2},
                   {kStored, 2},
                   {kMidnight, 2},
                   {kFirstDay, 2},
                   {crc, 4},
                   {narrow(size), 4},
                   {narrow(size), 4},
                   {name.size(), 2},
                   {extra_bytes, 2}});
  }

  std::string local_header() const {
    const std::string extra = needs_zip64() ? packed({{1, 2}, {16, 2}, {size, 8}, {size, 8}}) : "";
    return "PK\3\4" + description(extra.size()) + name + extra;
  }

  std::string directory_entry() const {
    const std::string extra = needs_zip64() ? packed({{1, 2}, {24, 2}, {size, 8}, {size, 8}, {offset, 8}}) : "";
    // No comment, the first disk, and no attributes.
    return "PK\1\2" + packed({{kZip64Version, 2}}) + description(extra.size()) +
           packed({{0, 2}, {0, 2}, {0, 2}, {0, 4}, {narrow(offset), 4}}) + name + extra;
  }
};

std::string end_records(uint64_t count, uint64_t size, uint64_t offset) {
  std::string records;
  if (count >= UINT16_MAX || size >= UINT32_MAX || offset >= UINT32_MAX) {
    records = "PK\6\6" + packed({{44, 8}, {kZip64Version, 2}, {kZip64Version, 2}, {0, 8}}) +
              packed({{count, 8}, {count, 8}, {size, 8}, {offset, 8}}) + "PK\6\7" +
              packed({{0, 4}, {offset + size, 8}, {1, 4}});
  }
  return records + "PK\5\6" + packed({{0, 4}, {count, 2}, {count, 2}, {size, 4}, {offset, 4}, {0, 2}});
}

}  // namespace

NamedTensors read_npz(const std::string& path) {
  using namespace pipeline;
  NamedTensors arrays;
  about(path, [&] {
    const FilePart archive = whole_file(path);
    std::vector<ZipMember> members = list_zip(archive);
    // Folders, and what macOS adds to an archive.
    std::erase_if(members,
                  [](auto& member) { return member.name.ends_with('/') || member.name.starts_with("__MACOSX/"); });
    // Members may overlap, so their sum is what a small archive can make large.
    const uint64_t most = archive.stored_size + limit_of(Limit::decompressed_bytes);
    uint64_t total = 0;
    for (const ZipMember& member : members) {
      total += std::min(member.size, most + 1);
      if (total > most) fail_past(Limit::decompressed_bytes, text("the arrays unpack to {} bytes or more", total));
    }
    for (const ZipMember& member : members) {
      const std::string name = member.name.substr(0, member.name.size() - (member.name.ends_with(".npy") ? 4 : 0));
      about(text("array '{}'", name), [&] {
        InputFile input(locate(archive, member));
        const std::string bytes = input.read(member.size);
        if (!input.read_up_to(1).empty()) fail(ErrorCode::data_loss, "it is longer than the archive's directory says");
        require(arrays.emplace(name, parse_npy(bytes)).second, "the archive has two of that name");
      });
    }
  });
  return arrays;
}

void write_npz(const NamedTensors& arrays, const std::string& path) {
  refuse_foreign_name(path, ".npz");
  std::deque<NpyBytes> files;
  std::deque<std::string> records;
  std::vector<std::string_view> pieces;
  std::string directory;
  uint64_t offset = 0;
  for (const auto& [name, tensor] : arrays) {
    about(text("cannot write {}: array '{}'", path, name), [&, &name = name, &tensor = tensor] {
      require(name.size() + 4 <= UINT16_MAX && valid_utf8(name) == name && name.find('\0') == std::string::npos,
              "a name must be UTF-8 text of under 64 KiB");
      files.push_back(encode_npy(tensor));
    });
    Member member = {name + ".npy", 0, 0, offset};
    for (const std::string_view piece : files.back().pieces()) {
      if (piece.empty()) continue;  // zlib takes a null pointer as a request to start again.
      member.crc = crc32_z(member.crc, reinterpret_cast<const Bytef*>(piece.data()), piece.size());
      member.size += piece.size();
    }
    pieces.push_back(records.emplace_back(member.local_header()));
    offset += pieces.back().size() + member.size;
    std::ranges::copy(files.back().pieces(), std::back_inserter(pieces));
    directory += member.directory_entry();
  }
  pieces.push_back(directory += end_records(arrays.size(), directory.size(), offset));
  write_bytes(path, pieces);
}

}  // namespace engine
