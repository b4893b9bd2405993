// The framing of event and TFRecord files: a length, its checksum, the payload, and its checksum.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace engine::internal {

inline constexpr size_t kRecordHeader = 12, kRecordFooter = 4;

// CRC-32C as files store it: scrambled, since the checksum of data that holds checksums is weak.
uint32_t masked_crc(std::string_view bytes);

// Fills in the checksums of whole records whose lengths and payloads are in place.
void seal_records(std::span<char> records);
void append_record(std::string& out, std::string_view payload);

// Reads a file through a buffer, as far as it went when it was opened.
class RecordReader {
 public:
  enum class End {
    clean,
    cut,      // The file stops inside a record, which its writer may yet finish.
    corrupt,  // A checksum is wrong.
  };

  // `offset` is the start of a record. Fails if the file cannot be opened.
  explicit RecordReader(std::string path, uint64_t offset = 0, bool check_payloads = true);
  RecordReader(const RecordReader&) = delete;
  RecordReader& operator=(const RecordReader&) = delete;
  ~RecordReader();

  // The next payload, valid until the next call. When there is none, end() says why.
  std::optional<std::string_view> next();
  End end() const { return end_; }
  // Where the next record starts.
  uint64_t offset() const { return offset_; }

 private:
  bool buffer(uint64_t bytes) { return window_.size() >= bytes || refill(bytes); }
  bool refill(uint64_t bytes);

  std::string path_;
  int file_;
  uint64_t offset_, size_ = 0;
  bool check_payloads_;
  End end_ = End::clean;
  std::string buffer_;
  std::string_view window_;  // The buffered bytes from offset_ on.
};

}  // namespace engine::internal
