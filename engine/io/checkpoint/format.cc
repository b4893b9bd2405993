// A checkpoint is a header, an index and the tensors' data, each under a checksum.
#include "engine/io/checkpoint/format.h"

#include <crc32c/crc32c.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <istream>

#include "engine/core/fail.h"
#include "engine/core/names.h"
#include "engine/core/types.h"

namespace engine::internal {
namespace {

static_assert(std::endian::native == std::endian::little, "numbers are stored as they are in memory");

constexpr uint32_t kVersion = 1;
constexpr std::array kKinds = {&Checkpoint::trainable_variables, &Checkpoint::other_variables,
                               &Checkpoint::kernel_states, &Checkpoint::objects};

uint32_t checksum(std::string_view bytes) { return crc32c::Crc32c(bytes.data(), bytes.size()); }

bool can_be_stored(DType dtype) { return kPlain.contains(dtype) || dtype == DType::string; }

template <class T>
void put(std::string& bytes, T number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void put_text(std::string& bytes, std::string_view text) {
  put<uint64_t>(bytes, text.size());
  bytes += text;
}

// Numbers are viewed where they are; strings are laid out in `buffer`.
std::string_view data_of(const Tensor& tensor, std::string& buffer) {
  if (tensor.dtype() != DType::string) return {static_cast<const char*>(tensor.data()), tensor.byte_size()};
  buffer.clear();
  for (const std::string& element : tensor.values<std::string>()) put_text(buffer, element);
  return buffer;
}

void require_whole(bool condition, std::string_view otherwise) {
  if (!condition) fail(ErrorCode::data_loss, "it is damaged: {}", otherwise);
}

class Fields {
 public:
  explicit Fields(std::string_view bytes) : rest_(bytes) {}

  bool at_end() const { return rest_.empty(); }
  template <class T>
  T number() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }
  std::string_view text() { return take(number<uint64_t>()); }

 private:
  std::string_view take(uint64_t count) {
    require_whole(count <= rest_.size(), "a field runs past the end of its part");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::string_view rest_;
};

class Input {
 public:
  Input(std::istream& file, uint64_t size) : file_(file), left_(size) {}

  bool at_end() const { return left_ == 0; }
  void require_left(uint64_t count, std::string_view part) const {
    if (count > left_) fail(ErrorCode::data_loss, "it is cut short in {}", part);
  }
  void read(char* to, uint64_t count) {
    if (!file_.read(to, static_cast<std::streamsize>(count))) fail(ErrorCode::unavailable, "reading it failed");
    left_ -= count;
  }
  std::string read(uint64_t count, std::string_view part) {
    require_left(count, part);
    std::string bytes(count, '\0');
    read(bytes.data(), count);
    return bytes;
  }

 private:
  std::istream& file_;
  uint64_t left_;
};

struct Entry {
  uint32_t kind;
  std::string name;
  DType dtype;
  Shape shape;
  uint64_t bytes;
  uint32_t checksum;
};

std::string read_index(Input& input, uint64_t file_size) {
  std::string header = input.read(std::min<uint64_t>(file_size, kCheckpointMagic.size()), "its header");
  if (header.empty()) fail(ErrorCode::data_loss, "it is empty");
  if (!kCheckpointMagic.starts_with(header)) fail(ErrorCode::data_loss, "it is not a checkpoint that Saver wrote");
  header += input.read(kCheckpointHeaderBytes - header.size(), "its header");

  Fields fields(std::string_view(header).substr(kCheckpointMagic.size()));
  const auto version = fields.number<uint32_t>();
  const auto index_bytes = fields.number<uint64_t>();
  const auto index_checksum = fields.number<uint32_t>();
  require_whole(fields.number<uint32_t>() == checksum({header.data(), kCheckpointHeaderBytes - sizeof(uint32_t)}),
                "the checksum of its header is wrong");
  if (version != kVersion) {
    fail(ErrorCode::unimplemented, "its format has version {}, and this library reads version {}", version, kVersion);
  }
  std::string index = input.read(index_bytes, "its index");
  require_whole(checksum(index) == index_checksum, "the checksum of its index is wrong");
  return index;
}

Entry parse_entry(Fields& index) {
  Entry entry{.kind = index.number<uint32_t>(), .name = std::string(index.text()), .dtype = index.number<DType>()};
  const auto rank = index.number<uint32_t>();
  bool is_valid = entry.kind < kKinds.size() && can_be_stored(entry.dtype) && rank <= Shape::kMaxRank;
  // A string takes at least the eight bytes of its length.
  uint64_t least_bytes = is_valid && entry.dtype != DType::string ? size_of(entry.dtype) : sizeof(uint64_t);
  for (uint32_t axis = 0; is_valid && axis < rank; ++axis) {
    const auto dim = index.number<int64_t>();
    is_valid = dim >= 0 && !__builtin_mul_overflow(least_bytes, dim, &least_bytes);
    if (is_valid) entry.shape.push_back(dim);
  }
  if (is_valid) {
    entry.bytes = index.number<uint64_t>();
    entry.checksum = index.number<uint32_t>();
    is_valid = entry.dtype == DType::string ? entry.bytes >= least_bytes : entry.bytes == least_bytes;
  }
  require_whole(is_valid, text("its index has an impossible entry for '{}'", entry.name));
  return entry;
}

Tensor read_tensor(Input& input, const Entry& entry) {
  const std::string part = text("the data of '{}'", entry.name);
  const auto verify = [&](std::string_view bytes) {
    require_whole(checksum(bytes) == entry.checksum, text("the checksum of {} is wrong", part));
  };
  input.require_left(entry.bytes, part);
  Tensor tensor = Tensor::uninitialized(entry.dtype, entry.shape);
  if (entry.dtype == DType::string) {
    const std::string bytes = input.read(entry.bytes, part);
    verify(bytes);
    Fields fields(bytes);
    for (std::string& element : tensor.values<std::string>()) element = fields.text();
    require_whole(fields.at_end(), text("{} is longer than its strings", part));
    return tensor;
  }
  input.read(static_cast<char*>(tensor.data()), entry.bytes);
  const std::string_view bytes(static_cast<const char*>(tensor.data()), entry.bytes);
  verify(bytes);
  require_whole(entry.dtype != boolean || bytes.find_first_not_of({"\0\1", 2}) == std::string_view::npos,
                text("{} has a boolean other than 0 and 1", part));
  return tensor;
}

}  // namespace

const Tensor* Checkpoint::find_variable(const std::string& name) const {
  for (const auto* variables : {&trainable_variables, &other_variables}) {
    if (const auto found = variables->find(name); found != variables->end()) return &found->second;
  }
  return nullptr;
}

const Tensor& Checkpoint::variable(const std::string& name) const {
  if (const Tensor* found = find_variable(name)) return *found;
  const std::vector<std::string> names = variable_names();
  fail(ErrorCode::not_found, "the checkpoint has no variable '{}'{}", name,
       suggest_names(name, std::vector<std::string_view>(names.begin(), names.end())));
}

std::vector<std::string> Checkpoint::variable_names() const {
  std::vector<std::string> names;
  for (const auto& entry : trainable_variables) names.push_back(entry.first);
  for (const auto& entry : other_variables) names.push_back(entry.first);
  std::sort(names.begin(), names.end());
  return names;
}

void encode_checkpoint(const Checkpoint& checkpoint, const std::function<void(std::string_view)>& write) {
  std::string index, buffer;
  for (uint32_t kind = 0; kind < kKinds.size(); ++kind) {
    for (const auto& [name, tensor] : checkpoint.*kKinds[kind]) {
      require(can_be_stored(tensor.dtype()), "'{}' has the type {}, which a checkpoint cannot hold", name,
              tensor.dtype());
      put(index, kind);
      put_text(index, name);
      put(index, tensor.dtype());
      put<uint32_t>(index, tensor.rank());
      for (const int64_t dim : tensor.shape()) put(index, dim);
      const std::string_view data = data_of(tensor, buffer);
      put<uint64_t>(index, data.size());
      put(index, checksum(data));
    }
  }
  std::string header(kCheckpointMagic);
  put(header, kVersion);
  put<uint64_t>(header, index.size());
  put(header, checksum(index));
  put(header, checksum(header));
  write(header + index);
  for (const auto kind : kKinds) {
    for (const auto& [name, tensor] : checkpoint.*kind) write(data_of(tensor, buffer));
  }
}

Checkpoint decode_checkpoint(std::istream& file, uint64_t size) {
  Input input(file, size);
  const std::string index_bytes = read_index(input, size);
  Checkpoint checkpoint;
  for (Fields index(index_bytes); !index.at_end();) {
    const Entry entry = parse_entry(index);
    const bool is_new = (checkpoint.*kKinds[entry.kind]).emplace(entry.name, read_tensor(input, entry)).second;
    require_whole(is_new, text("it holds '{}' twice", entry.name));
  }
  require_whole(input.at_end(), "more bytes follow its last tensor");
  return checkpoint;
}

}  // namespace engine::internal
