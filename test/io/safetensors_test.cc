// .safetensors and .npz files. test/interop checks them against NumPy and the safetensors package.
#include <complex>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "test/io/support.h"

namespace engine::test {
namespace {

namespace fs = std::filesystem;
using internal::read_bytes;

std::string safetensors_file(const std::string& header, const std::string& data) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
}

NamedTensors one_of_each_type() {
  NamedTensors tensors = {
      {"scalar", 2.5F}, {"empty", Tensor(int32, {0, 3})}, {"é \"quoted\"/x", Tensor({true, false})}};
  for (const DType dtype : {float16, float32, float64, int8, int16, int32, int64, uint8, uint16, uint32, uint64}) {
    tensors[to_string(dtype)] = Tensor({1, 2, 3}).cast(dtype);
  }
  tensors["complex64"] = Tensor({std::complex<float>(1, -2)});
  return tensors;
}

void check_same(const NamedTensors& actual, const NamedTensors& expected) {
  REQUIRE(actual.size() == expected.size());
  for (const auto& [name, tensor] : expected) {
    CAPTURE(name);
    REQUIRE(actual.at(name).dtype() == tensor.dtype());
    REQUIRE(actual.at(name).shape() == tensor.shape());
    CHECK((tensor.size() == 0 || std::memcmp(actual.at(name).data(), tensor.data(), tensor.byte_size()) == 0));
  }
}

TEST_CASE("Tensors of each type, and metadata, come back from a .safetensors file and from shards") {
  Safetensors contents = {one_of_each_type(), {{"format", "pt"}}};
  contents.tensors["bfloat16"] = parse_tensor("bfloat16 [1.5]");
  for (const char* name : {"w.safetensors", "w.safetensors.index.json"}) {
    const ScratchFolder folder;
    write_safetensors(contents, folder.path(name), /*max_shard_bytes=*/64);
    for (const std::string& path : {folder.path(name), folder.path("")}) {
      const Safetensors read = read_safetensors(path);
      check_same(read.tensors, contents.tensors);
      CHECK(read.metadata == contents.metadata);
    }
    CHECK(fs::exists(folder.path("w-00003-of-00003.safetensors")) == std::string(name).ends_with("json"));
  }
}

TEST_CASE("Tensors are views of the file, which can be replaced while they are in use") {
  const ScratchFolder folder;
  const std::string path = folder.path("w.safetensors");
  write_safetensors({{{"a", Tensor({1.0F, 2.0F})}, {"b", Tensor({3.0F})}}}, path);
  NamedTensors tensors = read_safetensors(path).tensors;
  CHECK(static_cast<const float*>(tensors["a"].data()) + 2 == tensors["b"].data());
  write_safetensors({{{"c", tensors["b"]}}}, path);
  CHECK(difference(tensors["a"], "[1 2]") == "");
  CHECK(difference(read_safetensors(path).tensors["c"], "[3]") == "");
}

TEST_CASE("A misaligned tensor is copied, and any byte but 0 is true") {
  const std::string header = R"({"b": {"dtype": "BOOL", "shape": [1], "data_offsets": [0, 1]}, "__metadata__": null,
                                 "i": {"dtype": "I16", "shape": [1], "data_offsets": [1, 3]}})";
  for (const char* padding : {"", " "}) {
    const Safetensors read = read_safetensors(ScratchFolder().write("w", safetensors_file(header + padding, "\7\1\1")));
    CHECK(reinterpret_cast<uintptr_t>(read.tensors.at("i").data()) % 2 == 0);
    CHECK(difference(read.tensors.at("i"), "int16 [257]") == "");
    CHECK(*static_cast<const uint8_t*>(read.tensors.at("b").data()) == 1);
  }
}

TEST_CASE("A .safetensors file that breaks the specification says how") {
  const auto read = [](const std::string& bytes) { read_safetensors(ScratchFolder().write("w.safetensors", bytes)); };
  const auto entry = [](const std::string& name, const std::string& type, const std::string& shape,
                        const std::string& offsets) {
    return '"' + name + R"(": {"dtype": ")" + type + R"(", "shape": )" + shape + R"(, "data_offsets": )" + offsets +
           '}';
  };
  const auto file = [](const std::string& entries) { return safetensors_file('{' + entries + '}', "12345678"); };
  const std::string first = entry("a", "F32", "[1]", "[0, 4]") + ',';
  CHECK_FAILS(read(file(first + entry("a", "F32", "[1]", "[4, 8]"))),
              "w.safetensors: the header is damaged: it has 'a' twice");
  CHECK_FAILS(read(file(first + entry("b", "F32", "[]", "[2, 6]"))), "'b' overlaps another");
  CHECK_FAILS(read(file(first + entry("b", "I16", "[]", "[6, 8]"))), "'b' comes after a gap");
  CHECK_FAILS(read(file(first + entry("b", "I16", "[]", "[4, 6]"))), "damaged: its tensors take 6 bytes, and 8");
  CHECK_FAILS(read(file(entry("a", "F64", "[2]", "[0, 16]"))), "cut short");
  CHECK_FAILS(read(file(entry("a", "F32", "[3]", "[0, 8]"))), "tensor 'a': float32 [3] takes 12 bytes");
  CHECK_FAILS(read(file(entry("a", "F32", "[-1]", "[0, 8]"))), "'shape' is not a list of sizes");
  CHECK_FAILS(read(file(entry("a", "F32", "[2]", "[0, 8.0]"))), "'data_offsets' is not a list of sizes");
  CHECK_FAILS(read(file(entry("a", "F32", "[1000000, 1000000]", "[0, 8]"))), "ENGINE_MAX_TENSOR_BYTES");
  CHECK_FAILS(read(file(entry("a", "F8_E4M3", "[8]", "[0, 8]"))), "no tensors of the type F8_E4M3");
  CHECK_FAILS(read(file(R"("a": 1)")), "tensor 'a'");
  CHECK_FAILS(read(file(R"("__metadata__": {"n": 1})")), "'n' is not a string");
  CHECK_FAILS(read(file("\"\xff\": {}")), "stops being JSON");
  CHECK_FAILS(read(file("\"a\": " + std::string(100000, '['))), "nested over 100 deep");
  CHECK_FAILS(read("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull");
  const std::string whole = file(entry("a", "F32", "[2]", "[0, 8]"));
  for (size_t size = 0; size < whole.size(); ++size) CHECK_FAILS(read(whole.substr(0, size)), "w.safetensors: ");
  CHECK_FAILS(import_graph_def(whole), "weights but no graph");
}

TEST_CASE("Shards must lie in the folder of their index, or where it is itself a link to") {
  const ScratchFolder folder;
  write_safetensors({{{"a", 1.0F}}}, folder.path("blobs/1"));
  const auto index = [](const std::string& shard) { return R"({"weight_map": {"a": ")" + shard + "\"}}"; };
  const auto read = [&](const std::string& bytes) {
    read_safetensors(folder.write("m/m.safetensors.index.json", bytes));
  };
  CHECK_FAILS(read(index("../blobs/1")), "'../blobs/1', which is outside its folder");
  CHECK_FAILS(read(index(folder.path("blobs/1"))), "outside its folder");
  CHECK_FAILS(read(index("s.safetensors")), "s.safetensors: No such file");
  fs::create_symlink("../blobs/1", folder.path("m/s.safetensors"));
  CHECK_FAILS(read(index("s.safetensors")), "a link that leads outside");
  write_safetensors({{{"b", 1.0F}}}, folder.path("m/b.safetensors"));
  CHECK_FAILS(read(index("b.safetensors")), "lacks the tensor 'a'");
  CHECK_FAILS(read("{}"), "no 'weight_map'");

  fs::remove(folder.path("m/m.safetensors.index.json"));
  fs::create_symlink(folder.write("blobs/2", index("s.safetensors")), folder.path("m/m.safetensors.index.json"));
  CHECK(difference(read_safetensors(folder.path("m")).tensors["a"], "1") == "");
}

TEST_CASE("No shard is replaced unless all can be written") {
  const ScratchFolder folder;
  const std::string path = folder.path("m.safetensors.index.json");
  write_safetensors({{{"a", 1.0F}, {"b", 2.0F}}}, path, 4);
  const std::string first = read_bytes(folder.path("m-00001-of-00002.safetensors"));
  fs::remove(path);
  fs::create_directory(path);
  CHECK_FAILS(write_safetensors({{{"a", 3.0F}, {"b", 4.0F}}}, path, 4), "cannot write");
  CHECK(read_bytes(folder.path("m-00001-of-00002.safetensors")) == first);
  CHECK(std::distance(fs::directory_iterator(folder.path("")), {}) == 3);
}

TEST_CASE("What a format cannot hold is refused, and no file is left") {
  const ScratchFolder folder;
  CHECK_FAILS(write_safetensors({{{"words", "text"}}}, folder.path("w.safetensors")), "'words' is string");
  CHECK_FAILS(write_safetensors({{{"__metadata__", 1}}}, folder.path("w.safetensors")), "keeps the name");
  CHECK_FAILS(write_safetensors({{{"\xff", 1}}}, folder.path("w.safetensors")), "not UTF-8");
  CHECK_FAILS(write_safetensors({{{"a", 1}}}, folder.path("w.pt")), "end the name in .safetensors");
  CHECK_FAILS(write_npz({{"a", Tensor()}}, folder.path("w.npz")), "array 'a'");
  CHECK(fs::is_empty(folder.path("")));
}

TEST_CASE("Arrays come back from an .npz archive, whose damage shows") {
  const ScratchFolder folder;
  const std::string path = folder.path("a.npz");
  write_npz(one_of_each_type(), path);
  check_same(read_npz(path), one_of_each_type());
  write_npz({{"words", parse_tensor("string [a bcd]")}}, path);
  CHECK(difference(data::read_npz(path, "words"), "string [a bcd]") == "");
  std::string bytes = read_bytes(path);
  bytes[bytes.find("bcd")] = 'x';
  CHECK_FAILS(read_npz(folder.write("a.npz", bytes)), "array 'words': the data is damaged");
}

TEST_CASE("An .npz archive of 65,535 arrays has Zip64's count") {
  const ScratchFolder folder;
  NamedTensors arrays;
  for (int i = 0; i <= UINT16_MAX; ++i) arrays[std::to_string(i)] = i;
  write_npz(arrays, folder.path("a.npz"));
  CHECK(difference(data::read_npz(folder.path("a.npz"), "9999"), "int32 9999") == "");
}

// test/interop runs this hidden case, and reads the files in Python.
TEST_CASE("Write a tensor of each type to the folder ENGINE_TEST_EXPORTS", "[.weight_files]") {
  const char* folder = std::getenv("ENGINE_TEST_EXPORTS");
  REQUIRE(folder != nullptr);
  write_safetensors({one_of_each_type(), {{"format", "pt"}}}, std::string(folder) + "/weights.safetensors");
  write_npz(one_of_each_type(), std::string(folder) + "/weights.npz");
}

}  // namespace
}  // namespace engine::test
