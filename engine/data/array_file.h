// An array that lies in a file after a header, as in .npy and IDX files.
#pragma once

#include <cstdint>
#include <string>

#include "engine/dataset.h"
#include "engine/io/input_file.h"
#include "engine/io/npy_bytes.h"

namespace engine::internal::pipeline {

struct ArrayFile {
  std::string name;  // For messages.
  FilePart part;
  NpyHeader layout;
  uint64_t items_offset = 0;
  // Whether bytes after the items show that the header is wrong.
  bool ends_with_items = false;
};

// Both first check that the file has room for the items.
Tensor read_array(const ArrayFile& file);
data::Dataset array_slices(const ArrayFile& file);

}  // namespace engine::internal::pipeline
