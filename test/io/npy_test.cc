// .npy files. test/cli checks them against NumPy itself.
#include "test/io/support.h"

namespace engine::test {
namespace {

using namespace std::string_literals;

std::string npy_file(const std::string& fields, const std::string& data) {
  const std::string header = "{" + fields + "}\n";
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

TEST_CASE("Tensors of each kind come back from a .npy file") {
  const ScratchFolder folder;
  for (const TensorText tensor :
       {"[[1 2] [3 4]]", "float16 [0.5]", "int64 7", "bool [1 0]", "uint8 (2,0) []", "string [a bcd]"}) {
    write_npy(tensor, folder.path("a.npy"));
    CHECK(difference(read_npy(folder.path("a.npy")), tensor) == "");
  }
  write_npy(parse_tensor("bfloat16 [1.5]"), folder.path("a.npy"));
  CHECK(difference(read_npy(folder.path("a.npy")), "[1.5]") == "");
}

TEST_CASE("The header may be spelled as other writers and Python 2 do") {
  const std::string file = npy_file(R"("shape":(2L,2L),"fortran_order":True,"descr":">i2")", "\0\1\0\3\0\2\1\0"s);
  CHECK(difference(read_npy(ScratchFolder().write("a.npy", file)), "int16 [[1 2] [3 256]]") == "");
}

TEST_CASE("A .npy file that cannot be read says why") {
  const auto read = [](const std::string& bytes) { read_npy(ScratchFolder().write("a.npy", bytes)); };
  const auto array = [](const std::string& type, const std::string& shape) {
    return npy_file("'descr': " + type + ", 'fortran_order': False, 'shape': " + shape, "12345678");
  };
  CHECK_FAILS(read(array("'<f4'", "(3,)")), "a.npy: the file is cut short: it has 2 of the 3 elements");
  CHECK_FAILS(read(array("'<f4'", "(1000000, 1000000)")), "cut short");
  CHECK_FAILS(read(array("'<f4'", "(-1,)")), "not a list of sizes");
  CHECK_FAILS(read(array("'<M8[s]'", "(1,)")), "NumPy's type 'M8[s]'");
  CHECK_FAILS(read(array("'|O'", "(1,)")), "Python objects");
  CHECK_FAILS(read(array("[('a', '<f4')]", "(1,)")), "named fields");
  CHECK_FAILS(read("PK\3\4 x.npy"), ".npz archive");
  CHECK_FAILS(read("1,2,3\n"), "numpy.save");
  const std::string whole = array("'<f4'", "(2,)");
  for (size_t size = 0; size < whole.size(); ++size) CHECK_FAILS(read(whole.substr(0, size)), "a.npy: ");
}

}  // namespace
}  // namespace engine::test
