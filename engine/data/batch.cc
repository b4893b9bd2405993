// Stacking elements into batches.
#include "engine/data/stage.h"

namespace engine {
namespace internal::pipeline {
namespace {

std::string describe(const Tensors& tensors) {
  std::string list;
  for (const Tensor& tensor : tensors)
    list += text("{}{} {}", list.empty() ? "" : ", ", tensor.dtype(), tensor.shape());
  return list;
}

class BatchCursor final : public Cursor {
 public:
  BatchCursor(CursorPointer input, int64_t size, bool drop_remainder)
      : input_(std::move(input)), size_(size), least_(drop_remainder ? size : 1) {}

  void save(Position& position) const override { input_->save(position); }

 private:
  bool read(Item& batch) override {
    if (!input_->next(first_)) return false;
    columns_.resize(first_.tensors.size());
    for (size_t i = 0; i < columns_.size(); ++i) columns_[i].assign(1, first_.tensors[i]);
    int64_t count = 1;
    for (; count < size_ && input_->next(other_); ++count) {
      check_like_first(other_);
      for (size_t i = 0; i < columns_.size(); ++i) columns_[i].push_back(std::move(other_.tensors[i]));
    }
    if (count < least_) return false;

    batch.tensors.clear();
    for (Tensors& column : columns_) {
      batch.tensors.push_back(Tensor::stack(column));
      column.clear();
    }
    batch.origins = first_.origins;
    for (Origin& origin : batch.origins) origin.begins_batch = true;
    return true;
  }

  bool pass() override {
    int64_t count = 0;
    while (count < size_ && input_->discard()) ++count;
    return count >= least_;
  }

  void check_like_first(const Item& item) const {
    bool alike = item.tensors.size() == first_.tensors.size();
    for (size_t i = 0; alike && i < item.tensors.size(); ++i) {
      const Tensor &tensor = item.tensors[i], &model = first_.tensors[i];
      alike = tensor.dtype() == model.dtype() && tensor.shape() == model.shape();
    }
    if (alike) return;
    fail("{}cannot batch this element ({}) with the batch's first ({}{}); give them one shape in a map",
         prefix_for(item.origins), describe(item.tensors), prefix_for(first_.origins), describe(first_.tensors));
  }

  const CursorPointer input_;
  const int64_t size_, least_;
  // Members only so that their memory is reused.
  Item first_, other_;
  std::vector<Tensors> columns_;
};

int64_t batch_count(int64_t length, int64_t size, bool drop_remainder) {
  if (length == Stage::kUnknown || length == Stage::kEndless) return length;
  return length / size + (!drop_remainder && length % size != 0 ? 1 : 0);
}

struct Batch final : Stage {
  Batch(const StagePointer& from, int64_t size, bool drop)
      : Stage(hash_of("batch", {from->fingerprint, uint64_t(size), drop}), batch_count(from->length, size, drop),
              from->lineage),
        input(from),
        batch_size(size),
        drop_remainder(drop) {}

  CursorPointer open(uint64_t epoch, Start& start) const override {
    return std::make_unique<BatchCursor>(input->open(epoch, start), batch_size, drop_remainder);
  }
  StagePointer with_inputs(const Rewrite& rewrite) const override {
    return std::make_shared<Batch>(rewrite(input), batch_size, drop_remainder);
  }

  const StagePointer input;
  const int64_t batch_size;
  const bool drop_remainder;
};

}  // namespace
}  // namespace internal::pipeline

data::Dataset data::Dataset::batch(int64_t batch_size, const BatchOptions& options) const {
  using namespace internal;
  require(batch_size > 0, "batch needs a batch_size of at least 1, not {}", batch_size);
  return pipeline::Stage::make<pipeline::Batch>(stage_, batch_size, options.drop_remainder);
}

}  // namespace engine
