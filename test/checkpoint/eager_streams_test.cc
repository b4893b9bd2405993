// A checkpoint of eager mode holds the positions of its random streams.
#include "engine/random.h"
#include "engine/saver.h"
#include "test/checkpoint/folder.h"
#include "test/support/eagerly.h"

namespace engine::test {
namespace {

TEST_CASE_METHOD(Eagerly, "Eager mode draws the same numbers again after a restore") {
  const Folder folder;
  const Variable noise = variable(random_uniform({3}));
  train::Saver().save(folder.path);
  const Tensor next = eval(random_uniform({3}));
  train::Saver().restore(folder.path);
  CHECK(difference(eval(random_uniform({3})), next, 0) == "");
  CHECK(difference(eval(noise), next, 0) != "");
}

}  // namespace
}  // namespace engine::test
