// The directory of a zip archive, with the Zip64 records that sizes of 4 GiB and more need.
#include "engine/io/zip_archive.h"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "engine/core/fail.h"

namespace engine::internal::pipeline {
namespace {

constexpr uint64_t kSeeZip64 = UINT32_MAX;

void require_intact(bool intact) {
  if (!intact) fail(ErrorCode::data_loss, "the archive's directory is damaged");
}

// Little-endian.
uint64_t number_at(std::string_view bytes, size_t offset, size_t width) {
  require_intact(offset + width <= bytes.size());
  uint64_t number = 0;
  std::memcpy(&number, bytes.data() + offset, width);
  return number;
}

std::string read_record(InputFile& input, std::string_view signature, size_t size) {
  std::string record = input.read(size);
  require_intact(record.starts_with(signature));
  return record;
}

// Moves to the directory, and gives the number of its entries.
uint64_t seek_directory(const FilePart& archive, InputFile& input) {
  constexpr uint64_t kEndSize = 22, kLocatorSize = 20;
  const bool begins_like_zip = input.read_up_to(2) == "PK";
  input.seek(archive.stored_size - std::min(archive.stored_size, kLocatorSize + kEndSize + UINT16_MAX));
  const std::string tail = input.read_up_to(archive.stored_size);
  const size_t end = tail.size() < kEndSize ? tail.npos : tail.rfind("PK\5\6", tail.size() - kEndSize);
  if (end == tail.npos) {
    require(begins_like_zip, "this is not a .npz archive; write one with numpy.savez");
    fail(ErrorCode::data_loss, "the file is cut short: the archive has no directory");
  }
  if (end < kLocatorSize || tail.compare(end - kLocatorSize, 4, "PK\6\7") != 0) {
    input.seek(number_at(tail, end + 16, 4));
    return number_at(tail, end + 10, 2);
  }
  input.seek(number_at(tail, end - kLocatorSize + 8, 8));
  const std::string end64 = read_record(input, "PK\6\6", 56);
  input.seek(number_at(end64, 48, 8));
  return number_at(end64, 32, 8);
}

// The 64-bit numbers among an entry's extra fields.
std::string_view zip64_field(std::string_view extra) {
  while (extra.size() >= 4) {
    const std::string_view field = extra.substr(4, number_at(extra, 2, 2));
    if (number_at(extra, 0, 2) == 1) return field;
    extra.remove_prefix(4 + field.size());
  }
  return {};
}

ZipMember read_entry(InputFile& input) {
  const std::string entry = read_record(input, "PK\1\2", 46);
  ZipMember member = {.name = input.read(number_at(entry, 28, 2)),
                      .flags = number_at(entry, 8, 2),
                      .method = number_at(entry, 10, 2),
                      .crc = number_at(entry, 16, 4),
                      .size = number_at(entry, 24, 4),
                      .stored_size = number_at(entry, 20, 4),
                      .header_offset = number_at(entry, 42, 4)};
  const std::string extra = input.read(number_at(entry, 30, 2));
  input.seek(input.offset() + number_at(entry, 32, 2));  // A comment.
  size_t next = 0;
  for (uint64_t* number : {&member.size, &member.stored_size, &member.header_offset}) {
    if (*number == kSeeZip64) *number = number_at(zip64_field(extra), 8 * next++, 8);
  }
  return member;
}

}  // namespace

std::vector<ZipMember> list_zip(const FilePart& archive) {
  InputFile input(archive);
  std::vector<ZipMember> members;
  for (uint64_t left = seek_directory(archive, input); left > 0; --left) members.push_back(read_entry(input));
  return members;
}

FilePart locate(const FilePart& archive, const ZipMember& member) {
  constexpr uint64_t kStored = 0, kDeflated = 8, kEncrypted = 1;
  if ((member.flags & kEncrypted) != 0 || (member.method != kStored && member.method != kDeflated)) {
    fail(ErrorCode::unimplemented, "the array is encrypted, or compressed in a way that NumPy does not use");
  }
  InputFile input(archive);
  input.seek(member.header_offset);
  const std::string header = read_record(input, "PK\3\4", 30);
  input.seek(input.offset() + number_at(header, 26, 2) + number_at(header, 28, 2));
  require_intact(member.stored_size <= archive.stored_size - input.offset());
  return {.path = archive.path,
          .offset = input.offset(),
          .stored_size = member.stored_size,
          .packing = member.method == kStored ? FilePart::Packing::none : FilePart::Packing::deflate,
          .crc = static_cast<uint32_t>(member.crc)};
}

}  // namespace engine::internal::pipeline
