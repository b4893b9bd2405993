// A Saver deletes only what it wrote.
#include "engine/saved_model.h"
#include "engine/saver.h"
#include "test/checkpoint/folder.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

using train::Saver;
using Numbers = std::vector<int>;

struct Model : InGraph {
  explicit Model(int value) {
    variable(value, "w");
    session.run(global_variables_initializer());
  }
  void save(const Saver& saver, const std::string& folder, int times) const {
    for (int i = 0; i < times; ++i) saver.save(session, folder);
  }
};

Numbers numbers_in(const Folder& folder) {
  Numbers numbers;
  for (const std::string& name : folder.names()) numbers.push_back(std::stoi(name.substr(name.find('-') + 1)));
  return numbers;
}

TEST_CASE("Another Saver's checkpoints stay, even if it is of the same model or was restored from them") {
  const Folder folder;
  const Model first(1), second(2);
  const Saver keeps_all({.max_to_keep = 0}), by_default, restarted({.max_to_keep = 1});
  first.save(keeps_all, folder.path, 2);
  second.save(by_default, folder.path, 6);
  CHECK(numbers_in(folder) == Numbers{1, 2, 4, 5, 6, 7, 8});
  restarted.restore(first.session, folder.path);
  first.save(restarted, folder.path, 3);
  second.save(by_default, folder.path, 1);
  CHECK(numbers_in(folder) == Numbers{1, 2, 5, 6, 7, 8, 11, 12});
}

TEST_CASE("A Saver and its copies count each folder by itself, however it is spelled") {
  const Folder folder, best;
  const Model model(1);
  const Saver saver({.max_to_keep = 2});
  model.save(saver, best.path, 1);
  model.save(saver, folder.path, 2);
  model.save(Saver(saver), folder.path + "/./", 2);
  CHECK(numbers_in(folder) == Numbers{3, 4});
  CHECK(numbers_in(best) == Numbers{1});
}

TEST_CASE("A file that has taken the name of one that a Saver wrote is neither deleted nor overwritten") {
  const Folder folder;
  const Model first(1), second(2);
  const Saver saver({.max_to_keep = 1});
  const std::string path = saver.save(first.session, folder.path);
  std::filesystem::remove(path);
  REQUIRE(Saver().save(second.session, folder.path) == path);
  first.save(saver, folder.path, 2);
  CHECK(numbers_in(folder) == Numbers{1, 3});
  CHECK(CheckpointReader(path).get_tensor("w").item<int>() == 2);
}

}  // namespace
}  // namespace engine::test
