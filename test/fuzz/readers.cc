// What is done with each kind of file.
#include "test/fuzz/readers.h"

#include <crc32c/crc32c.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "engine/engine.h"
#include "engine/io/checkpoint/format.h"
#include "summary/console.h"
#include "summary/run_reader.h"
#include "summary/values.h"

// With every checksum the same, a changed byte gets past it, as it would in a file that was made to do harm.
uint32_t crc32c::Extend(uint32_t, const uint8_t*, size_t) { return 0; }  // NOLINT(readability-identifier-naming)

namespace engine::test {
namespace {

namespace fs = std::filesystem;

const RunOptions kBriefly = {.timeout = std::chrono::milliseconds(100)};

class ScratchFolder {
 public:
  ScratchFolder() : path_(fs::temp_directory_path() / "engine-fuzz-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw std::system_error(errno, std::generic_category(), path_);
  }
  ~ScratchFolder() { fs::remove_all(path_); }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// Writes the files of an input, and gives their folder.
std::string write_files(std::string_view bytes, std::initializer_list<const char*> names) {
  static const ScratchFolder folder;
  for (const char* name : names) {
    const fs::path path = fs::path(folder.path()) / name;
    const size_t end = std::min(bytes.find(kNextFile), bytes.size());
    fs::create_directories(path.parent_path());
    fs::remove(path);  // Some file systems wait for the disk when a file is truncated.
    std::ofstream(path, std::ios::binary) << bytes.substr(0, end);
    bytes.remove_prefix(std::min(end + kNextFile.size(), bytes.size()));
  }
  return folder.path();
}

std::string write_file(std::string_view bytes, const char* name) { return write_files(bytes, {name}) + '/' + name; }

// One use that fails does not keep the others from being tried.
void attempt(const std::function<void()>& use) {
  try {
    use();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::internal) throw;
  }
}

// Looks at every byte, so that a sanitizer sees a tensor that is shorter than its shape says.
void touch(const Tensor& tensor) { to_string(tensor.clone(), 2); }

void drain(const std::function<data::Dataset()>& open) {
  attempt([&] {
    for (const data::Tensors& element : open().take(100).iterator()) std::ranges::for_each(element, touch);
  });
}

// Runs the last few operations that nothing uses, with zeros for the placeholders.
void run_ends(const Graph& graph, const Operation& initializer) {
  constexpr int kMostRuns = 6;
  const Session session(graph, {.threads = 1});
  const std::vector<Operation> operations = graph.operations();
  std::vector<Feed> feeds;
  for (const Operation& operation : operations) {
    if (operation.type() != "Placeholder") continue;
    attempt([&] {
      Shape shape;
      for (const int64_t dim : operation.output().shape()) shape.push_back(dim < 0 ? 2 : dim);
      feeds.push_back({operation.output(), Tensor(operation.output().dtype(), shape)});
    });
  }
  if (initializer.has_value())
    attempt([&] { session.run({.feeds = feeds, .targets = {initializer}, .options = kBriefly}); });
  int runs = 0;
  for (auto operation = operations.rbegin(); operation != operations.rend() && runs < kMostRuns; ++operation) {
    const std::vector<Value> outputs = operation->outputs();
    if (!std::ranges::all_of(outputs, [](const Value& output) { return output.consumers().empty(); })) continue;
    ++runs;
    attempt([&] {
      const RunSpec spec = {.feeds = feeds, .fetches = outputs, .targets = {*operation}, .options = kBriefly};
      std::ranges::for_each(session.run(spec), touch);
    });
  }
}

void graph(std::string_view bytes) {
  attempt([&] {
    const Graph graph = import_graph_def(bytes);
    const std::vector<Operation> operations = graph.operations();
    run_ends(graph, graph.operation("exported_init").value_or(Operation()));
    as_graph_def(graph);
    if (operations.empty()) return;
    const Value y = operations.back().output(), x = operations.front().output();
    const Value slope = gradients(y, {x}, {.missing = MissingGradient::zeros})[0];
    touch(Session(graph, {.threads = 1}).run({.fetches = {slope}, .options = kBriefly})[0]);
  });
}

// A model, and then its external data.
void onnx(std::string_view bytes) {
  const std::string path = write_files(bytes, {"model.onnx", "data"}) + "/model.onnx";
  attempt([&] { run_ends(read_file(path), Operation()); });
  attempt([&] {
    const Graph graph = read_file(path, {.constants_to_variables = true});
    const Scope scope = graph.as_default();
    const std::vector<Operation> operations = graph.operations();
    const std::vector<Value> weights = graph.get_collection(kTrainableVariables);
    if (!weights.empty()) gradients(operations.back().output(), weights, {.missing = MissingGradient::zeros});
    run_ends(graph, global_variables_initializer());
  });
}

// The text formats. What is written must be read back as the same graph.
void yaml(std::string_view bytes) {
  std::optional<Graph> graph;
  attempt([&] { graph = import_graph_def(bytes); });
  if (!graph) return;
  for (const GraphFormat format : {GraphFormat::yaml, GraphFormat::pbtxt}) {
    std::string written;
    try {
      written = as_graph_def(*graph, format);
    } catch (const Error& error) {
      // That format cannot hold unknown fields, and says so.
      if (format == GraphFormat::pbtxt && error.code() == ErrorCode::unimplemented) continue;
      throw;
    }
    if (as_graph_def(import_graph_def(written)) != as_graph_def(*graph)) {
      throw std::logic_error("a graph changed on its way through a text format");
    }
  }
}

void saved_model(std::string_view bytes) {
  const std::string folder =
      write_files(bytes, {"saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"});
  attempt([&] {
    const SavedModel model = load_saved_model(folder);
    run_ends(model.graph, model.initializer);
  });
}

void checkpoint_index(std::string_view bytes) {
  const std::string folder = write_files(bytes, {"model.index", "model.data-00000-of-00001"});
  attempt([&] {
    const CheckpointReader reader(folder + "/model");
    for (const std::string& name : reader.names()) attempt([&] { touch(reader.get_tensor(name)); });
  });
}

void checkpoint(std::string_view bytes) {
  std::istringstream file{std::string(bytes)};
  attempt([&] {
    const internal::Checkpoint read = internal::decode_checkpoint(file, bytes.size());
    for (const std::string& name : read.variable_names()) touch(read.variable(name));
    internal::encode_checkpoint(read, [](std::string_view) {});
  });
}

void npy(std::string_view bytes) {
  const std::string path = write_file(bytes, "array.npy");
  attempt([&] { touch(read_npy(path)); });
  drain([&] { return data::from_npy(path); });
}

void npz(std::string_view bytes) {
  const std::string path = write_file(bytes, "arrays.npz");
  for (const char* name : {"x", "fortran", "words", "scalar"}) attempt([&] { touch(data::read_npz(path, name)); });
  attempt([&] {
    for (const auto& [name, array] : read_npz(path)) touch(array);
  });
  drain([&] { return data::from_npz(path, {"x", "words"}); });
}

// One file, or that as a shard and then an index.
void safetensors(std::string_view bytes) {
  const std::string folder = write_files(bytes, {"m-00001-of-00001.safetensors", "m.safetensors.index.json"});
  for (const std::string& path : {folder + "/m-00001-of-00001.safetensors", folder}) {
    attempt([&] {
      for (const auto& [name, tensor] : read_safetensors(path).tensors) touch(tensor);
    });
  }
}

void idx(std::string_view bytes) {
  const std::string path = write_file(bytes, "array.idx");
  attempt([&] { touch(data::read_idx(path)); });
  drain([&] { return data::from_idx(path); });
}

void csv(std::string_view bytes) {
  const std::string path = write_file(bytes, "table.csv");
  attempt([&] {
    const data::CsvTable table = data::read_csv(path);
    for (const std::string& name : table.names()) attempt([&] { touch(table.column(name)); });
  });
  drain([&] { return data::from_csv(path, {{{"x"}}, {{"y"}, int32}, {{"y"}, DType::string}}); });
}

// As a TFRecord file and as an event file.
void records(std::string_view bytes) {
  using namespace internal;
  const std::string path = write_file(bytes, "events.out.tfevents.1");
  drain([&] { return data::from_tfrecord({path}); });
  drain([&] { return data::from_tfrecord({path}, {{"label", int64}, {"box", float32, {-1, 2}}}); });
  drain([&] { return data::from_tfrecord({path}, {{"tags", DType::string, {-1}}}); });
  const Warn ignore = [](const std::string&) {};
  RunReader(find_runs(path, ignore).at(0), ignore).read([](const auto& series, const auto&, const ValueView& value) {
    decode_scalar(value);
    attempt([&] { one_line(series.tag + describe(decode_value(value, series.kind))); });
  });
}

// A tokenizer.json, and then a text for it.
void tokenizer(std::string_view bytes) {
  const size_t end = std::min(bytes.find(kNextFile), bytes.size());
  const std::string text(bytes.substr(end));
  attempt([&] {
    const auto read = data::Tokenizer::from_json(bytes.substr(0, end));
    attempt([&] { read.decode(read.encode(text), /*skip_special_tokens=*/false); });
    touch(read.encode_pairs({text, ""}, {"a", text}, read.file_options()).input_ids);
  });
}

}  // namespace

const std::map<std::string, Reader>& readers() {
  // No input may be slow merely because it is large.
  for (const char* limit : {"ENGINE_MAX_TENSOR_BYTES", "ENGINE_MAX_RECORD_BYTES", "ENGINE_MAX_DECOMPRESSED_BYTES"}) {
    setenv(limit, "1M", /*replace=*/1);
  }
  setenv("ENGINE_MAX_GRAPH_NODES", "5000", /*replace=*/1);
  static const std::map<std::string, Reader> kReaders = {{"graph", graph},
                                                         {"yaml", yaml},
                                                         {"onnx", onnx},
                                                         {"saved_model", saved_model},
                                                         {"checkpoint_index", checkpoint_index},
                                                         {"checkpoint", checkpoint},
                                                         {"npy", npy},
                                                         {"npz", npz},
                                                         {"safetensors", safetensors},
                                                         {"idx", idx},
                                                         {"csv", csv},
                                                         {"tokenizer", tokenizer},
                                                         {"records", records}};
  return kReaders;
}

}  // namespace engine::test
