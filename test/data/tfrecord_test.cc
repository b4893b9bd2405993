// TFRecord files and tf.Example messages.
#include <zlib.h>

#include <filesystem>

#include "engine/codecs/records.h"
#include "test/data/support.h"

namespace engine::test {
namespace {

std::string records_of(const std::vector<std::string>& payloads) {
  std::string file;
  for (const std::string& payload : payloads) internal::append_record(file, payload);
  return file;
}

std::vector<std::string> payloads_in(const std::vector<std::string>& paths) {
  std::vector<std::string> payloads;
  for (const Tensors& record : data::from_tfrecord(paths).prefetch().iterator()) {
    payloads.push_back(record[0].item<std::string>());
  }
  return payloads;
}

Tensor feature_of(int record, const data::Feature& feature) {
  return data::from_tfrecord({sample("examples.tfrecord")}, {feature}).skip(record).iterator().next()->at(0);
}

TEST_CASE("Records come from each file in turn, plain or gzipped") {
  const std::vector<std::string> paths = {scratch_file("1", records_of({"a", ""})), scratch_file("2"),
                                          scratch_file("3", gzipped(records_of({"b", "cd"})))};
  CHECK(payloads_in(paths) == std::vector<std::string>{"a", "", "b", "cd"});
  check_resumes(data::from_tfrecord(paths).repeat(3).shuffle(3));
}

TEST_CASE("Records may be compressed with zlib, at any level, and the file may be padded with zeros") {
  const std::vector<std::string> payloads = {"a", "", "ccc"};
  const std::string plain = records_of(payloads);
  for (const int level : {0, 2, 6, 9}) {
    std::string packed(200, 0);
    uLongf size = packed.size();
    compress2(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(plain.data()),
              plain.size(), level);
    CHECK(payloads_in({scratch_file("z", packed)}) == payloads);
    packed.resize(size);
    CHECK(payloads_in({scratch_file("z", packed)}) == payloads);
    check_resumes(data::from_tfrecord({scratch_file("z", packed)}));
    CHECK_FAILS(payloads_in({scratch_file("z", packed.substr(0, size - 1))}), "cut short");
    CHECK_FAILS(payloads_in({scratch_file("z", packed + plain)}), "damaged");
  }
  CHECK(payloads_in({scratch_file("z", gzipped(plain) + std::string(70000, 0))}) == payloads);
}

TEST_CASE("A record whose length begins like a compressed file is still a record") {
  CHECK(payloads_in({scratch_file("1", records_of({std::string(0x9c78, 'x')}))}).at(0).size() == 0x9c78);
  CHECK(payloads_in({scratch_file("1", records_of({std::string(0x088b1f, 'x')}))}).at(0).size() == 0x088b1f);
}

TEST_CASE("A record that is cut or changed anywhere is an error that names its file and number") {
  const std::string first = records_of({"good"}), second = records_of({"bad"});
  for (size_t at = 0; at < second.size(); ++at) {
    std::string changed = second;
    changed[at] ^= 1;
    CHECK_FAILS(payloads_in({scratch_file("a.rec", first + changed)}), "a.rec, record 1: the file is damaged");
    CHECK_FAILS(payloads_in({scratch_file("a.rec", first + second + second.substr(0, std::max<size_t>(at, 1)))}),
                "a.rec, record 2: the file is cut short");
  }
  const std::string packed = gzipped(first);
  CHECK_FAILS(payloads_in({scratch_file("a.rec", packed.substr(0, packed.size() - 1))}), "cut short");
  CHECK_FAILS(payloads_in({sample("grey.jpg")}), "not a TFRecord file");
  CHECK_FAILS(data::from_tfrecord({sample("examples.tfrecord"), "nowhere"}), "nowhere: cannot read");
}

TEST_CASE("A record's length is checked against the file before memory is spent") {
  for (const uint64_t length : {uint64_t{1} << 50, UINT64_MAX}) {
    std::string header(reinterpret_cast<const char*>(&length), sizeof length);
    const uint32_t crc = internal::masked_crc(header);
    header.append(reinterpret_cast<const char*>(&crc), sizeof crc);
    CHECK_FAILS(payloads_in({scratch_file("a.rec", header + "some bytes")}), "cut short");
  }
}

TEST_CASE("A record past the limit is refused unread, even if the file holds it") {
  const uint64_t length = uint64_t{3} << 30;
  std::string header(reinterpret_cast<const char*>(&length), sizeof length);
  const uint32_t crc = internal::masked_crc(header);
  const std::string path = scratch_file("long.rec", header.append(reinterpret_cast<const char*>(&crc), sizeof crc));
  std::filesystem::resize_file(path, 2 * length);  // A hole, which takes no space.
  CHECK_FAILS(payloads_in({path}), "ENGINE_MAX_RECORD_BYTES");
  CHECK_FAILS(internal::RecordReader(path, 0, true).next(), "ENGINE_MAX_RECORD_BYTES");
  std::filesystem::remove(path);
}

TEST_CASE("Examples that TensorFlow wrote give their features") {
  for (const std::string& path : {sample("examples.tfrecord"), sample("examples.tfrecord.gz")}) {
    const Dataset examples = data::from_tfrecord(
        {path}, {{"label", int64}, {"box", float32, {-1, 2}}, {.name = "weight", .default_value = 1.0F}});
    const Tensors batch = examples.batch(3).iterator().next().value();
    CHECK(difference(batch[0], "int64 [0 -1 -2]") == "");
    CHECK(difference(batch[1], "(3,2,2) [0 .5 1.5 2.5 1 .5 1.5 2.5 2 .5 1.5 2.5]") == "");
    CHECK(difference(batch[2], "[1 3 1]") == "");
  }
  CHECK(difference(feature_of(0, {"tags", DType::string, {-1}}), "string (0) []") == "");
  CHECK(difference(feature_of(2, {"tags", DType::string, {-1}}), "string [t0 t1]") == "");
}

TEST_CASE("A feature that is not as described is an error that names the record") {
  CHECK_FAILS(feature_of(2, {"weight"}), "examples.tfrecord, record 2: the example has no feature 'weight'");
  CHECK_FAILS(feature_of(0, {"label"}), "the feature 'label' holds int64, not float32");
  CHECK_FAILS(feature_of(0, {"box", float32, {-1, 3}}), "has 4 values, which do not fit the shape [?,3]");
  CHECK_FAILS(feature_of(0, {"box", float64}), "cannot be float64");
  CHECK_FAILS(feature_of(0, {.name = "box", .default_value = 1}), "its default value is int32");
  CHECK_FAILS(data::parse_example("\xff", {{"box"}}), "not a serialized tf.Example");
}

}  // namespace
}  // namespace engine::test
