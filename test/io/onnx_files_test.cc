// Reading ONNX files: how tensors are stored, where their data may lie, and damage.
#include <filesystem>

#include "engine/io/model.h"
#include "engine/io/onnx/model_file.h"
#include "test/io/support.h"
#include "test/onnx/models.h"

namespace engine::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using internal::onnx::ElementType;

pb::TensorProto stored(ElementType type, int64_t count, const std::string& raw = "") {
  pb::TensorProto tensor;
  tensor.set_name("w");
  tensor.set_data_type(static_cast<int>(type));
  tensor.add_dims(count);
  if (!raw.empty()) tensor.set_raw_data(raw);
  return tensor;
}

std::string model_with(const pb::TensorProto& tensor) {
  OnnxGraph graph;
  *graph.proto.add_initializer() = tensor;
  return graph.model().SerializeAsString();
}

Tensor read_back(const pb::TensorProto& tensor) { return evaluate(import_graph_def(model_with(tensor)), "w"); }

// A model whose two floats are in another file.
std::string external(const std::string& location, const std::string& offset = "0", const std::string& length = "8") {
  pb::TensorProto tensor = stored(ElementType::float32, 2);
  tensor.set_data_location(1);
  for (const auto& [key, value] : {std::pair("location", location), {"offset", offset}, {"length", length}}) {
    pb::Entry& entry = *tensor.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
  return model_with(tensor);
}

const std::string kOneAndTwo = "\0\0\x80\x3f\0\0\0\x40"s;

TEST_CASE("ONNX's narrow types are unpacked exactly") {
  CHECK(difference(read_back(stored(ElementType::int4, 3, "\x8f\x07")), "int8 [-1 -8 7]") == "");
  CHECK(difference(read_back(stored(ElementType::uint2, 5, "\xe4\x03")), "uint8 [0 1 2 3 3]") == "");
  CHECK(difference(read_back(stored(ElementType::boolean, 2, "\0\2"s)), "bool [0 1]") == "");
  const auto check = [](ElementType type, const std::string& raw, const TensorText& expected) {
    CHECK(difference(read_back(stored(type, expected.size(), raw)).cast(float32), expected, 0) == "");
  };
  check(ElementType::float8e4m3fn, "\x7e\xff\x01\xb8", "[448 nan 0.001953125 -1]");
  check(ElementType::float8e4m3fnuz, "\x7f\x80\x40", "[240 nan 1]");
  check(ElementType::float8e5m2, "\x7b\xfc\x7d\x3c", "[57344 -inf nan 1]");
  check(ElementType::float8e5m2fnuz, "\x7f\x80\x01", "[57344 nan 0.00000762939453125]");
  check(ElementType::float4e2m1, "\xf1", "[0.5 -6]");
  check(ElementType::float8e8m0, "\x7f\x82\xff", "[1 8 nan]");
}

TEST_CASE("ONNX tensors may be in typed fields, or sparse") {
  pb::TensorProto halves = stored(ElementType::float16, 1), bytes = stored(ElementType::int8, 1);
  halves.add_int32_data(0xc000);
  bytes.add_int32_data(-3);
  CHECK(difference(read_back(halves), "float16 [-2]") == "");
  CHECK(difference(read_back(bytes), "int8 [-3]") == "");
  bytes.add_int32_data(1);
  CHECK_FAILS(read_back(bytes), "'w' is int8 [1], which takes 1 bytes, but has 2");
  CHECK_FAILS(read_back(stored(ElementType::float32, -1)), "negative dimension");
  CHECK_FAILS(read_back(stored(ElementType::float32, int64_t{1} << 40)), "ENGINE_MAX_TENSOR_BYTES");

  const auto read_sparse = [](const TensorText& indices) {
    const OnnxGraph parts = OnnxGraph().initializer("w", "[5 7]").initializer("", indices);
    OnnxGraph graph;
    pb::SparseTensorProto& sparse = *graph.proto.add_sparse_initializer();
    *sparse.mutable_values() = parts.proto.initializer(0);
    *sparse.mutable_indices() = parts.proto.initializer(1);
    sparse.mutable_dims()->Resize(2, 2);
    return evaluate(graph.import(), "w");
  };
  CHECK(difference(read_sparse("int64 [1 2]"), "[[0 5] [7 0]]") == "");
  CHECK(difference(read_sparse("int64 [[0 1] [1 0]]"), "[[0 5] [7 0]]") == "");
  CHECK_FAILS(read_sparse("int64 [[0 2] [1 0]]"), "do not fit its shape");
}

TEST_CASE("Large ONNX weights are views of the file where they are aligned, and copies elsewhere") {
  const ScratchFolder folder;
  const Tensor weights = random_tensor(float32, {3000}, 1);
  for (const bool is_raw : {true, false}) {
    int views = 0;
    for (size_t shift = 1; shift <= 4; ++shift) {
      pb::ModelProto model = OnnxGraph().initializer("w", weights).model();
      pb::TensorProto& proto = *model.mutable_graph()->mutable_initializer(0);
      if (!is_raw) proto.clear_raw_data();
      if (!is_raw) proto.mutable_float_data()->Add(weights.values<float>().begin(), weights.values<float>().end());
      model.set_producer_name(std::string(shift, 'p'));
      const auto file = internal::onnx::open_model(folder.write("m", model.SerializeAsString()));
      const pb::TensorProto& read = file->model().graph().initializer(0);
      CHECK(file->model().ByteSizeLong() < 200);
      CHECK(difference(file->tensor(read), weights, 0) == "");
      CHECK(difference(file->tensor(read), weights, 0) == "");  // The pages that a copy gave up come back.
      views += file->tensor(read).data() == file->raw_data(read).data();
    }
    CHECK(views == 1);
  }
}

TEST_CASE("ONNX's external data must lie in the model's folder, and inside its file") {
  const ScratchFolder folder;
  const std::string secret = folder.write("secret", kOneAndTwo);
  folder.write("model/sub/data", "x" + kOneAndTwo);
  fs::create_symlink("../secret", folder.path("model/link"));
  fs::create_symlink("..", folder.path("model/up"));
  const auto load = [&](const std::string& bytes) {
    return evaluate(read_file(folder.write("model/m.onnx", bytes)), "w");
  };
  CHECK(difference(load(external("sub/data", "1")), "[1 2]") == "");
  CHECK(difference(load(external("./sub/data", "1", "")), "[1 2]") == "");
  for (const std::string& location : {"../secret"s, "sub/../../secret"s, secret, "link"s, "up/secret"s}) {
    CHECK_FAILS(load(external(location)), "outside its folder");
  }
  CHECK_FAILS(load(external("sub/data", "2")), "past the end");
  CHECK_FAILS(load(external("sub/data", "18446744073709551615")), "past the end");
  CHECK_FAILS(load(external("sub/data", "-1")), "no size");
  CHECK_FAILS(load(external("sub/data", "0", "4")), "takes 8 bytes, but has 4");
  CHECK_FAILS(load(external("absent")), "absent: No such file");
  CHECK_FAILS(import_graph_def(external("sub/data")), "must be read from its own file");
}

TEST_CASE("An ONNX model and its data may both be links into a cache's folder of blobs") {
  const ScratchFolder folder;
  folder.write("blobs/a", external("model.onnx_data"));
  folder.write("blobs/b", kOneAndTwo);
  fs::create_directories(folder.path("snapshots/main"));
  fs::create_symlink("../../blobs/a", folder.path("snapshots/main/model.onnx"));
  fs::create_symlink("../../blobs/b", folder.path("snapshots/main/model.onnx_data"));
  CHECK(difference(evaluate(read_file(folder.path("snapshots/main/model.onnx")), "w"), "[1 2]") == "");
}

TEST_CASE("An ONNX model may have more than 4 GiB of external data") {
  const ScratchFolder folder;
  fs::resize_file(folder.write("data", kOneAndTwo), uint64_t{5} << 30);  // A hole takes no space.
  CHECK(difference(evaluate(read_file(folder.write("m.onnx", external("data", "5000000000"))), "w"), "[0 0]") == "");
}

TEST_CASE("An ONNX file that is cut short anywhere says so") {
  const ScratchFolder folder;
  const std::string bytes =
      OnnxGraph().initializer("w", Tensor(float32, {1100})).node("Neg", {"w"}, {"y"}).model().SerializeAsString();
  for (size_t size = 2; size < bytes.size(); size += size < 60 || size > 4400 ? 1 : 200) {
    CHECK_FAILS(read_file(folder.write("m.onnx", bytes.substr(0, size))), "ONNX model that was cut short");
  }
}

TEST_CASE("An ONNX model takes the weights of a checkpoint, and its inputs and outputs are its signature") {
  const ScratchFolder folder;
  const OnnxGraph graph = OnnxGraph()
                              .input("x", float32, {1})
                              .initializer("onnx::w", "[2]")
                              .node("Mul", {"x", "onnx::w"}, {"y"})
                              .output("y");
  const std::string path = folder.write("any_name", graph.model().SerializeAsString());
  std::string checkpoint;
  program([&] {
    read_file(path, {.graph = get_default_graph(), .constants_to_variables = true});
    const Session session;
    session.run(assign(trainable_variables().at(0), {5.0F}));
    checkpoint = train::Saver().save(session, folder.path("tuned"));
  });
  const internal::Model model({.path = path, .checkpoint = checkpoint});
  const Session session(model.graph());
  model.restore(session);
  CHECK(difference(session.run(model.signature().output("y"), {{model.signature().input("x"), Tensor{3.0F}}}),
                   "[15]") == "");
  const std::string other = OnnxGraph().initializer("v", "[2]").model().SerializeAsString();
  CHECK_FAILS(import_graph_def(other, {.checkpoint = checkpoint}), "of another model");
}

}  // namespace
}  // namespace engine::test
