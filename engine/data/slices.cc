// The dataset of the slices of tensors in memory.
#include "engine/data/slices.h"

#include <algorithm>

#include "engine/data/stage.h"

namespace engine {
namespace internal::pipeline {
namespace {

struct SlicesCursor final : Cursor {
  SlicesCursor(std::shared_ptr<const Tensors> all, int64_t count, Start& start)
      : tensors(std::move(all)), length(count), index(start.take(count)) {}

  bool read(Item& item) override {
    if (index == length) return false;
    item.tensors.clear();
    item.tensors.reserve(tensors->size());
    for (const Tensor& tensor : *tensors) item.tensors.push_back(slice_of(tensor, index, tensors));
    item.origins.clear();
    return pass();
  }
  bool pass() override { return index < length && ++index > 0; }
  void save(Position& position) const override { position.push_back(index); }

  const std::shared_ptr<const Tensors> tensors;
  const int64_t length;
  int64_t index;
};

// From 64 places in each tensor, so that the cost does not grow with the data.
uint64_t hash_of_sample(const Tensors& tensors) {
  uint64_t hash = 0;
  for (const Tensor& tensor : tensors) {
    hash = hash_of("tensor", {hash, uint64_t(tensor.dtype()), uint64_t(tensor.size())});
    for (int64_t i = 0; i < tensor.size(); i += tensor.size() / 64 + 1) {
      const std::string_view bytes(static_cast<const char*>(tensor.data()), tensor.byte_size());
      const std::string_view from = tensor.dtype() == DType::string ? std::string_view(tensor.values<std::string>()[i])
                                                                    : bytes.substr(bytes.size() / tensor.size() * i);
      hash = hash_of(from.substr(0, 256), {hash});
    }
  }
  return hash;
}

struct Slices final : Stage {
  Slices(Tensors all, int64_t count)
      : Stage(hash_of("slices", {uint64_t(count)}), count, Lineage::of_source(hash_of_sample(all))),
        tensors(std::make_shared<Tensors>(std::move(all))) {}

  CursorPointer open(uint64_t, Start& start) const override {
    return std::make_unique<SlicesCursor>(tensors, length, start);
  }

  const std::shared_ptr<const Tensors> tensors;
};

}  // namespace
}  // namespace internal::pipeline

data::Dataset data::from_tensor_slices(const Tensors& tensors) {
  using namespace internal;
  require(!tensors.empty(), "from_tensor_slices needs at least one tensor");
  Tensors kept;
  for (const Tensor& tensor : tensors) {
    require(tensor.rank() > 0, "from_tensor_slices cannot slice tensor {}, which is {}", kept.size(),
            tensor.has_value() ? "a scalar" : "unset");
    require(tensor.shape()[0] == tensors[0].shape()[0],
            "from_tensor_slices needs tensors of one length, not the shapes {} and {}", tensors[0].shape(),
            tensor.shape());
    kept.push_back(tensor.owned());
  }
  return pipeline::Stage::make<pipeline::Slices>(std::move(kept), tensors[0].shape()[0]);
}

}  // namespace engine
