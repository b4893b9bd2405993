// Small datasets and files for the tests of input pipelines and images.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/dataset.h"
#include "test/support/engine_test.h"

namespace engine::test {

using data::Dataset;
using data::Iterator;
using data::Tensors;
using Numbers = std::vector<int64_t>;

// The numbers from 0 to count - 1, and a dataset of them.
Numbers up_to(int64_t count);
Dataset counting(int64_t count);

// Every number of every tensor of the elements that are left, or of epoch 0.
Numbers numbers_of(const Iterator& iterator);
Numbers numbers_of(const Dataset& dataset);
// The elements that are left, such as "0 [1 2]; 1 [3 4]".
std::string text_of(const Iterator& iterator);
std::string text_of(const Dataset& dataset);

// Checks that after every number of elements, a fresh iterator restored to that position gives exactly the rest.
void check_resumes(const Dataset& dataset);

// The path of a file in test/data/files.
std::string sample(const std::string& name);
// Writes a temporary file, and gives its path.
std::string scratch_file(const std::string& name, const std::string& bytes = {});

std::string gzipped(const std::string& bytes);
std::string big_endian(uint32_t number);

}  // namespace engine::test
