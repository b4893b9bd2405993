// libFuzzer's entry points, for the reader that ENGINE_FUZZ_READER names. tools/fuzz runs it.
#include <cstdint>
#include <cstdlib>

#include "proto/graph.pb.h"
#include "proto/saved_model.pb.h"
#include "test/fuzz/mutate_message.h"
#include "test/fuzz/readers.h"

namespace engine::test {
namespace {

const std::string& reader_name() {
  static const std::string kName = std::getenv("ENGINE_FUZZ_READER");
  return kName;
}

// Changes the first file of an input. Empty unless that is a Message.
template <class Message>
std::string mutated(std::string_view bytes, uint32_t seed) {
  const size_t end = std::min(bytes.find(kNextFile), bytes.size());
  Message message;
  if (!message.ParseFromString(bytes.substr(0, end))) return "";
  mutate_message(message, seed);
  return message.SerializeAsString().append(bytes.substr(end));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t most_size);

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t most_size, uint32_t seed) {
  std::string bytes;
  if (seed % 4 != 0 && reader_name() == "graph") bytes = mutated<proto::GraphDef>({data, size}, seed);
  if (seed % 4 != 0 && reader_name() == "saved_model") bytes = mutated<proto::SavedModel>({data, size}, seed);
  if (seed % 4 != 0 && reader_name() == "onnx") bytes = mutated<proto::onnx::ModelProto>({data, size}, seed);
  if (bytes.empty() || bytes.size() > most_size) return LLVMFuzzerMutate(data, size, most_size);
  return bytes.copy(data, most_size);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const Reader kRead = readers().at(reader_name());
  kRead({data, size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)

}  // namespace engine::test
