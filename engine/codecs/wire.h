// Protobuf's wire format, for the messages that are handled millions of times: generated code would allocate for each.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace engine::internal::wire {

static_assert(std::endian::native == std::endian::little);

enum Type { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

// A field's number and type. All that are written here fit one byte.
constexpr uint64_t key(int number, Type type) { return number << 3 | type; }

constexpr size_t varint_size(uint64_t number) { return (std::bit_width(number | 1) + 6) / 7; }
constexpr size_t bytes_field_size(size_t length) { return 1 + varint_size(length) + length; }

// Adds exactly `size` bytes to a string, and fills them field by field.
class Appender {
 public:
  Appender(std::string& out, size_t size) {
    out.resize(out.size() + size);
    next_ = out.data() + out.size() - size;
  }

  // Also begins a nested message, with its length as the number.
  void varint(uint64_t field, uint64_t number) {
    *next_++ = static_cast<char>(field);
    for (; number >= 0x80; number >>= 7) *next_++ = static_cast<char>(number | 0x80);
    *next_++ = static_cast<char>(number);
  }
  template <class T>
  void fixed(uint64_t field, T number) {
    *next_++ = static_cast<char>(field);
    raw(number);
  }
  void bytes(uint64_t field, std::string_view data) {
    varint(field, data.size());
    next_ += data.copy(next_, data.size());
  }
  template <class T>
  void raw(T number) {
    std::memcpy(next_, &number, sizeof number);
    next_ += sizeof number;
  }

 private:
  char* next_;
};

inline void append_bytes(std::string& out, uint64_t field, std::string_view data) {
  Appender(out, bytes_field_size(data.size())).bytes(field, data);
}

template <class T>
T load(const char* data) {
  T number;
  std::memcpy(&number, data, sizeof number);
  return number;
}

// Walks the fields of one message.
class Reader {
 public:
  explicit Reader(std::string_view message) : next_(message.data()), end_(next_ + message.size()) {}

  // False at the end, and at a malformed field.
  bool next() {
    if (next_ == end_) return false;
    ok_ = read_varint(field_) && field_ >= 8 && read_value();
    return ok_;
  }
  bool ok() const { return ok_; }

  uint64_t field() const { return field_; }
  uint64_t varint() const { return number_; }
  // For every type but kVarint.
  std::string_view bytes() const { return {next_ - number_, number_}; }

 private:
  bool read_varint(uint64_t& number) {
    number = 0;
    for (int shift = 0; shift < 70 && next_ != end_; shift += 7) {
      const auto byte = static_cast<uint8_t>(*next_++);
      number |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return true;
    }
    return false;
  }
  bool skip(uint64_t size) {
    if (size > static_cast<uint64_t>(end_ - next_)) return false;
    next_ += size;
    number_ = size;
    return true;
  }
  bool read_value() {
    switch (field_ & 7) {
      case kVarint: return read_varint(number_);
      case kBytes: return read_varint(number_) && skip(number_);
      case kFixed64: return skip(8);
      case kFixed32: return skip(4);
      default: return false;
    }
  }

  const char* next_;
  const char* end_;
  uint64_t field_ = 0, number_ = 0;
  bool ok_ = true;
};

// The string or message numbered 1, which is empty if it is absent.
inline std::string_view first_field(std::string_view message) {
  for (Reader reader(message); reader.next();) {
    if (reader.field() == key(1, kBytes)) return reader.bytes();
  }
  return {};
}

}  // namespace engine::internal::wire
