// Writes the fuzzer's first inputs into FOLDER/READER: the tests' sample files, and the graphs in GRAPHS.
// Usage, from the root of the checkout: write_seeds FOLDER GRAPHS
#include <crc32c/crc32c.h>
#include <dlfcn.h>

#include <bit>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <set>

#include "engine/core/files.h"
#include "engine/engine.h"
#include "test/fuzz/readers.h"
#include "test/onnx/models.h"

namespace {

std::set<uint32_t> checksums;  // Every one that the library has computed.

}  // namespace

uint32_t crc32c::Extend(uint32_t crc, const uint8_t* data, size_t count) {  // NOLINT(readability-identifier-naming)
  static const auto kReal = reinterpret_cast<decltype(&Extend)>(dlsym(RTLD_NEXT, "_ZN6crc32c6ExtendEjPKhm"));
  return *checksums.insert(kReal(crc, data, count)).first;
}

namespace engine::test {
namespace {

namespace fs = std::filesystem;
using internal::read_bytes;
using namespace std::string_literals;

// In the fuzzer every checksum is zero. This makes those of a file that the library has just read agree.
std::string with_zero_checksums(std::string bytes) {
  constexpr uint32_t kMaskedZero = 0xa282ead8;
  for (size_t at = 0; at + sizeof(uint32_t) <= bytes.size(); ++at) {
    uint32_t word = 0;
    std::memcpy(&word, &bytes[at], sizeof word);
    if (checksums.contains(word)) {
      word = 0;
    } else if (checksums.contains(std::rotl(word - kMaskedZero, 15))) {
      word = kMaskedZero;
    }
    std::memcpy(&bytes[at], &word, sizeof word);
  }
  return bytes;
}

class Seeds {
 public:
  explicit Seeds(std::string folder) : folder_(std::move(folder)) {}

  void add(const std::string& reader, const std::string& bytes) {
    internal::write_bytes(folder_ + '/' + reader + "/seed-" + std::to_string(++count_), {bytes});
  }

  void add_graphs(const std::string& folder) {
    for (const auto& file : fs::directory_iterator(folder)) {
      const Graph graph = read_file(file.path());
      if (graph.operations().size() > 200) continue;  // Too slow to try often.
      add("graph", as_graph_def(graph));
      // Text survives a change of length, which binary does not, but it is slow to parse.
      if (graph.operations().size() < 25) add("graph", as_graph_def(graph, GraphFormat::pbtxt));
      if (count_ % 10 == 0) add("yaml", as_graph_def(graph, GraphFormat::yaml));
    }
    add("graph", read_bytes("test/io/data/release_1/graph.pb"));
    add("yaml", read_bytes("test/io/data/release_1/graph.yaml"));
  }

  void add_models() {
    add_bundle("test/io/data/checkpoint/model.ckpt-7");
    for (const std::string model : {"test/io/data/keras", "test/io/data/module", "test/io/data/version_1"}) {
      const std::string variables = add_bundle(model + "/variables/variables");
      add("saved_model", read_bytes(model + "/saved_model.pb").append(kNextFile) + variables);
    }
    const CheckpointReader checked("test/checkpoint/version1.ckpt");
    add("checkpoint", with_zero_checksums(read_bytes("test/checkpoint/version1.ckpt")));
  }

  // The tests of test/onnx write the others, one for each op. These have what only a file can.
  void add_onnx() {
    OnnxGraph graph;
    graph.initializer("large", Tensor(float32, {1100})).initializer("w", "[1 2]").node("local.F", {"w"}, {"y"});
    pb::TensorProto& outside = *graph.proto.mutable_initializer(1);
    const std::string data = outside.raw_data();
    outside.clear_raw_data();
    outside.set_data_location(1);
    for (const auto& [key, value] : {std::pair("location", "data"), {"offset", "0"}, {"length", "8"}}) {
      pb::Entry& entry = *outside.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    const OnnxGraph parts =
        OnnxGraph().initializer("s", "[5 7]").initializer("", "int64 [1 2]").node("Neg", {"a"}, {"b"});
    pb::SparseTensorProto& sparse = *graph.proto.add_sparse_initializer();
    *sparse.mutable_values() = parts.proto.initializer(0);
    *sparse.mutable_indices() = parts.proto.initializer(1);
    sparse.add_dims(4);
    pb::ModelProto model = graph.model();
    pb::FunctionProto& function = *model.add_functions();
    function.set_domain("local");
    function.set_name("F");
    function.add_input("a");
    function.add_output("b");
    *function.mutable_node() = parts.proto.node();
    add("onnx", model.SerializeAsString().append(kNextFile) + data);
  }

  void add_arrays() {
    const std::string path = folder_ + "/array.npy";
    for (const Tensor& array : {Tensor({{1.5F, 2.0F}, {3.0F, 4.0F}}), Tensor({true, false}), Tensor(int64_t{7}),
                                Tensor(std::vector<std::string>{"ab", "c"})}) {
      write_npy(array, path);
      add("npy", read_bytes(path));
    }
    const std::string header = "{'descr': '>U1', 'fortran_order': True, 'shape': (2, 2), }\n";
    add("npy",
        "\x93NUMPY\2\0"s + static_cast<char>(header.size()) + "\0\0\0"s + header + "\0\0\0a\0\0\0b\0\0\0c\0\0\1d"s);
    for (const std::string name : {"stored", "deflated", "zip64"}) {
      add("npz", read_bytes("test/data/files/" + name + ".npz"));
    }
    const NamedTensors weights = {
        {"a.weight", Tensor({{1.5F, 2.0F}, {3.0F, 4.0F}})}, {"mask", Tensor({true, false})}, {"n", Tensor(int64_t{7})}};
    write_safetensors({weights, {{"format", "pt"}}}, folder_ + "/m.safetensors.index.json");
    const std::string shard = read_bytes(folder_ + "/m-00001-of-00001.safetensors");
    add("safetensors", shard);
    add("safetensors", shard + std::string(kNextFile) + read_bytes(folder_ + "/m.safetensors.index.json"));
    add("idx", "\0\0\x08\2\0\0\0\2\0\0\0\3abcdef"s);
    add("idx", "\0\0\x0d\1\0\0\0\2abcdefgh"s);
    add("idx", read_bytes("test/data/files/examples.tfrecord.gz"));
    add("csv", "x,y\n1.5,2\n-3e2,\"4\"\n");
    add("csv", "\xEF\xBB\xBFsep=;\r\nA title\r\n\r\nx;\"y\"\r\n1.234,5; 2 \r\n;\r\n(3);4%\r\n");
    add("csv", "\xFF\xFEx\0\t\0y\0\n\0\x31\0\t\0\x32\0\n\0"s);
  }

  void add_tokenizers() {
    for (const auto& file : fs::directory_iterator("test/tokenizer/files")) {
      add("tokenizer", read_bytes(file.path()).append(kNextFile) + "He's  unloved,\té 中 12 <mask> [MASK] 🙂");
    }
  }

  void add_records() {
    for (const std::string path : {"test/data/files/examples.tfrecord", "test/data/files/examples.tfrecord.gz"}) {
      for (const data::Iterator records = data::from_tfrecord({path}).iterator(); records.next();) continue;
      add("records", with_zero_checksums(read_bytes(path)));
    }
    const summary::Writer log(folder_ + "/../logs", {.resume_from = 1});
    const Tensor numbers = {0.25F, 0.5F};
    log.scalar("scalar", 1.5, 1);
    log.histogram("histogram", numbers, 1, {.buckets = 2});
    log.image("image", numbers.reshaped({1, 2}), 2);
    log.audio("audio", numbers, 8000, 2);
    log.text("text", "a | b", 3);
    log.pr_curve("curve", Tensor({true, false}), numbers, 3, {.num_thresholds = 2});
    log.close();
    for (const auto& file : fs::directory_iterator(log.folder())) {
      add("records", with_zero_checksums(read_bytes(file.path())));
    }
    fs::remove_all(log.folder());
  }

 private:
  std::string add_bundle(const std::string& prefix) {
    const CheckpointReader reader(prefix);
    for (const std::string& name : reader.names()) reader.get_tensor(name);
    const std::string files = with_zero_checksums(read_bytes(prefix + ".index").append(kNextFile) +
                                                  read_bytes(prefix + ".data-00000-of-00001"));
    add("checkpoint_index", files);
    return files;
  }

  std::string folder_;
  int count_ = 0;
};

}  // namespace
}  // namespace engine::test

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: write_seeds FOLDER GRAPHS\n";
    return 2;
  }
  engine::test::Seeds seeds(argv[1]);
  seeds.add_graphs(argv[2]);
  seeds.add_models();
  seeds.add_onnx();
  seeds.add_arrays();
  seeds.add_tokenizers();
  seeds.add_records();
}
