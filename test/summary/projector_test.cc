// The files of the embedding projector.
#include "engine/core/files.h"
#include "test/summary/log_folder.h"

namespace engine::test {
namespace {

TEST_CASE_METHOD(LogFolder, "No label makes a line that the projector would skip or split") {
  const Lines labels = {"\u00a0", "\u3000", " \u2003\u202f", "\ufeff", "\u2028", "a\u2029b", "\u0085", "\v", "\u00a0c"};
  summary::Writer(folder).embedding("e", Tensor(float32, {9, 1}), {.labels = labels});
  CHECK(internal::read_bytes(folder + "/embedding_0_labels.tsv") ==
        "(blank)\n(blank)\n(blank)\n(blank)\n(blank)\na\\u2029b\n\\u0085\n\\x0b\n\u00a0c\n");
}

TEST_CASE_METHOD(LogFolder, "An embedding that is replaced keeps the mode of its files") {
  const summary::Writer log(folder);
  const std::string file = folder + "/embedding_0_vectors.tsv";
  log.embedding("e", Tensor(float32, {1, 1}));
  std::filesystem::permissions(file, std::filesystem::perms{0600});
  log.embedding("e", Tensor(float32, {2, 1}));
  CHECK(internal::read_bytes(file) == "0\n0\n");
  CHECK(std::filesystem::status(file).permissions() == std::filesystem::perms{0600});
}

}  // namespace
}  // namespace engine::test
