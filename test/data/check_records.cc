// Usage: check_records FILE RECORD... Checks that a TFRecord file holds those records, and counts as .ci/run expects.
#include <engine/dataset.h>

#include <iostream>
#include <string>
#include <vector>

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  std::vector<std::string> records;
  for (const auto& element : engine::data::from_tfrecord({argv[1]})) records.push_back(element[0].item<std::string>());
  const bool holds = records == std::vector<std::string>(argv + 2, argv + argc);
  std::cout << "records: " << (holds ? "1 passed, 0 failed" : "0 passed, 1 failed") << '\n';
  return holds ? 0 : 1;
}
