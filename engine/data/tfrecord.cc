// TFRecord files as datasets. Unlike a log that is still being written, a file that stops inside a record is an error.
#include "engine/codecs/records.h"
#include "engine/codecs/wire.h"
#include "engine/core/files.h"
#include "engine/core/limits.h"
#include "engine/data/combine.h"
#include "engine/data/stage.h"
#include "engine/io/input_file.h"

namespace engine {
namespace internal::pipeline {
namespace {

// Whether `bytes` is some data followed by its checksum.
bool is_sealed(std::string_view bytes) {
  const size_t size = bytes.size() - kRecordFooter;
  return masked_crc(bytes.substr(0, size)) == wire::load<uint32_t>(bytes.data() + size);
}

class RecordCursor final : public Cursor {
 public:
  RecordCursor(const FilePart& file, Start& start) : file_(file), index_(start.take()) {
    const int64_t offset = start.take();
    about(file.path, [&] { input_.emplace(file).seek(offset); });
  }

  void save(Position& position) const override {
    position.insert(position.end(), {index_, static_cast<int64_t>(input_->offset())});
  }

 private:
  bool read(Item& item) override {
    item.origins.assign(1, {file_.path, "record", index_});
    try {
      std::string header = input_->read_up_to(kRecordHeader);
      if (header.empty()) return false;
      input_->read(kRecordHeader - header.size(), header);
      if (!is_sealed(header)) {
        fail(ErrorCode::data_loss, "{}the checksum of the length is wrong",
             index_ == 0 ? "this is not a TFRecord file, or it is damaged: " : "the file is damaged: ");
      }
      const auto length = wire::load<uint64_t>(header.data());
      if (length > limit_of(Limit::record_bytes) && length <= file_.most_bytes()) {
        fail_past(Limit::record_bytes, text("the record has {} bytes", length));
      }
      std::string payload = input_->read(std::min(length, UINT64_MAX - kRecordFooter) + kRecordFooter);
      if (!is_sealed(payload)) fail(ErrorCode::data_loss, "the file is damaged: the record's checksum is wrong");
      payload.resize(length);
      item.tensors.assign(1, Tensor(std::move(payload)));
    } catch (const Error&) {
      rethrow_from(item.origins);
    }
    ++index_;
    return true;
  }

  const FilePart& file_;
  int64_t index_;
  std::optional<InputFile> input_;
};

struct Records final : Stage {
  explicit Records(const FilePart& from)
      : Stage(hash_of("records", {from.stored_size}), kUnknown, Lineage::of_source(hash_of(from.path))), file(from) {}

  CursorPointer open(uint64_t, Start& start) const override { return std::make_unique<RecordCursor>(file, start); }

  const FilePart file;
};

FilePart open_records(const std::string& path) {
  FilePart file;
  about(path, [&] {
    file = whole_file(path);
    // A record's length may begin like a compressed file.
    const std::string header = InputFile(file).read_up_to(kRecordHeader);
    if (header.size() == kRecordHeader && is_sealed(header)) return;
    if (is_gzip(header)) file.packing = FilePart::Packing::gzip;
    if (is_zlib(header)) file.packing = FilePart::Packing::zlib;
  });
  return file;
}

}  // namespace
}  // namespace internal::pipeline

data::Dataset data::from_tfrecord(const std::vector<std::string>& paths) {
  using namespace internal::pipeline;
  internal::require(!paths.empty(), "from_tfrecord needs at least one file");
  std::vector<Dataset> files;
  for (const std::string& path : paths) files.push_back(Stage::make<Records>(open_records(path)));
  return concatenate(files);
}

}  // namespace engine
