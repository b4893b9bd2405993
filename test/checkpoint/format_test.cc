// The file format: the stored sample of each version, and damaged files.
#include "engine/io/checkpoint/format.h"

#include <crc32c/crc32c.h>

#include <cstring>
#include <sstream>

#include "engine/core/files.h"
#include "engine/saver.h"
#include "test/checkpoint/folder.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

using namespace internal;

const std::string kSample = "test/checkpoint/version1.ckpt";

Checkpoint decoded(const std::string& bytes) {
  std::istringstream stream(bytes);
  return decode_checkpoint(stream, bytes.size());
}

// Makes the checksums of the index and the header fit again.
std::string resealed(std::string bytes) {
  uint64_t index_bytes = 0;
  std::memcpy(&index_bytes, &bytes[12], 8);
  uint32_t sum = crc32c::Crc32c(&bytes[28], index_bytes);
  std::memcpy(&bytes[20], &sum, 4);
  sum = crc32c::Crc32c(bytes.data(), 24);
  std::memcpy(&bytes[24], &sum, 4);
  return bytes;
}

TEST_CASE("The sample of version 1 opens, and is written again byte for byte") {
  const Checkpoint sample = decoded(read_bytes(kSample));
  CHECK(difference(sample.trainable_variables.at("kernel"), "[[1.5 -2] [0 4]]") == "");
  CHECK(difference(sample.other_variables.at("empty"), "float64 (0,3) []") == "");
  CHECK(difference(sample.other_variables.at("flags"), "bool [1 0]") == "");
  CHECK(difference(sample.other_variables.at("global_step"), "int64 7") == "");
  CHECK(difference(sample.other_variables.at("words"), "string [ab c]") == "");
  CHECK(difference(sample.kernel_states.at("a random stream:noise"), "uint64 [1 2 1024]") == "");
  CHECK(difference(sample.objects.at("batches"), "int64 [3 4]") == "");
  std::string written;
  encode_checkpoint(sample, [&](std::string_view bytes) { written += bytes; });
  CHECK(written == read_bytes(kSample));
}

TEST_CASE_METHOD(InGraph, "The sample's random stream finds its op") {
  const Value noise =
      add_operation({.type = "RandomUniform", .inputs = {Operand{4}}, .attrs = {{"dtype", float32}}, .name = "noise"})
          .output();
  const Value seeded =
      add_operation(
          {.type = "RandomUniform", .inputs = {Operand{4}}, .attrs = {{"dtype", float32}, {"seed", 1}, {"seed2", 2}}})
          .output();
  train::Saver({.variables = std::vector<Variable>()}).restore(session, kSample);
  session.run(seeded);  // A run of four numbers takes 1024 blocks.
  CHECK(difference(session.run(noise), session.run(seeded), 0) == "");
}

TEST_CASE("Any changed, missing or added byte is noticed") {
  const std::string whole = read_bytes(kSample);
  for (size_t i = 0; i < whole.size(); ++i) {
    std::string changed = whole;
    changed[i] ^= 0x10;
    CHECK_FAILS(decoded(changed), i < 8 ? "not a checkpoint" : "checksum");
    CHECK_FAILS(decoded(whole.substr(0, i)), i == 0 ? "empty" : "cut short");
  }
  CHECK_FAILS(decoded(whole + '\0'), "more bytes follow");
}

TEST_CASE("An index with right checksums and wrong numbers is read safely") {
  const std::string whole = read_bytes(kSample);
  for (size_t i = 28; i < whole.size(); ++i) {
    for (const char byte : {'\0', '\x7f', '\xff'}) {
      std::string changed = whole;
      changed[i] = byte;
      const std::string message = error_of([&] { decoded(resealed(changed)); });
      CHECK((message == "no error" || message.starts_with("it is damaged") || message.starts_with("it is cut short")));
    }
  }
}

TEST_CASE_METHOD(InGraph, "A damaged or newer file fails, naming it and the tensor, and changes no variable") {
  const Folder folder;
  const Variable kernel = variable({{0.0, 0.0}, {0.0, 0.0}}, "kernel");
  session.run(global_variables_initializer());
  std::string damaged = read_bytes(kSample), newer = damaged;
  damaged.back() ^= 1;
  newer[8] = 2;
  CHECK_FAILS(train::Saver().restore(session, folder.write("bad.ckpt", damaged)),
              "bad.ckpt': it is damaged: the checksum of the data of 'batches'");
  CHECK_FAILS(train::Saver().restore(session, folder.write("new.ckpt", resealed(newer))), "has version 2");
  CHECK(difference(session.run(kernel), "[[0 0] [0 0]]") == "");
}

}  // namespace
}  // namespace engine::test
