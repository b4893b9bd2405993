// Small datasets and files for the tests of input pipelines and images.
#include "test/data/support.h"

#include <zlib.h>

#include <cstdlib>
#include <fstream>
#include <numeric>

#include "engine/core/files.h"

namespace engine::test {
namespace {

std::string element_text(const Tensors& element) {
  std::string text;
  for (const Tensor& tensor : element) text += (text.empty() ? "" : " ") + to_string(tensor);
  return text;
}

}  // namespace

Numbers up_to(int64_t count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

Dataset counting(int64_t count) { return data::from_tensor_slices({Tensor(up_to(count))}); }

Numbers numbers_of(const Iterator& iterator) {
  Numbers numbers;
  for (const Tensors& element : iterator) {
    for (const Tensor& tensor : element) {
      for (const int64_t number : tensor.to_vector<int64_t>()) numbers.push_back(number);
    }
  }
  return numbers;
}

Numbers numbers_of(const Dataset& dataset) { return numbers_of(dataset.iterator(0)); }

std::string text_of(const Iterator& iterator) {
  std::string text;
  for (const Tensors& element : iterator) text += (text.empty() ? "" : "; ") + element_text(element);
  return text;
}

std::string text_of(const Dataset& dataset) { return text_of(dataset.iterator(0)); }

void check_resumes(const Dataset& dataset) {
  const Iterator unbroken = dataset.iterator(3);
  std::vector<Tensor> positions = {unbroken.save_state()};
  std::vector<std::string> elements;
  for (const Tensors& element : unbroken) {
    elements.push_back(element_text(element));
    positions.push_back(unbroken.save_state());
  }
  CHECK(dataset.cardinality().value_or(elements.size()) == std::ssize(elements));
  for (size_t taken = 0; taken < positions.size(); ++taken) {
    INFO("resumed after " << taken << " elements");
    Iterator resumed = dataset.iterator();
    resumed.restore_state(positions[taken]);
    size_t next = taken;
    for (const Tensors& element : resumed) {
      REQUIRE(element_text(element) == elements.at(next++));
      // So a run that is resumed many times is right too.
      REQUIRE(resumed.save_state().to_vector<int64_t>() == positions[next].to_vector<int64_t>());
    }
    REQUIRE(next == elements.size());
    REQUIRE(!resumed.next());
  }
}

std::string sample(const std::string& name) { return "test/data/files/" + name; }

std::string scratch_file(const std::string& name, const std::string& bytes) {
  const char* const folder = std::getenv("TEST_TMPDIR");
  std::string path = std::string(folder != nullptr ? folder : "/tmp") + '/' + name;
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

std::string gzipped(const std::string& bytes) {
  const std::string path = scratch_file("packed.gz");
  gzFile file = gzopen(path.c_str(), "wb");
  gzwrite(file, bytes.data(), bytes.size());
  gzclose(file);
  return internal::read_bytes(path);
}

std::string big_endian(uint32_t number) {
  return {char(number >> 24), char(number >> 16), char(number >> 8), char(number)};
}

}  // namespace engine::test
