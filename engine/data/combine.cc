// Passes one after another (repeat, concatenate) and side by side (zip).
#include "engine/data/combine.h"

#include <algorithm>

#include "engine/data/stage.h"

namespace engine {
namespace internal::pipeline {
namespace {

using Stages = std::vector<StagePointer>;

Stages stages_of(const std::vector<data::Dataset>& datasets) {
  Stages stages;
  for (const data::Dataset& dataset : datasets) stages.push_back(Stage::of(dataset));
  return stages;
}

uint64_t fingerprint_of(std::string_view kind, const Stages& stages) {
  uint64_t hash = hash_of(kind);
  for (const StagePointer& stage : stages) hash = random_number(hash, stage->fingerprint);
  return hash;
}

Lineage lineage_of(const Stages& stages) {
  Lineage lineage = stages[0]->lineage;
  for (const StagePointer& stage : stages) lineage = lineage.joined(stage->lineage);
  return lineage;
}

Stages rewritten(Stages stages, const Rewrite& rewrite) {
  for (StagePointer& stage : stages) stage = rewrite(stage);
  return stages;
}

bool has_unknown_length(const StagePointer& stage) { return stage->length == Stage::kUnknown; }

// Goes through `count` passes, each made by `open_part`.
class ChainCursor final : public Cursor {
 public:
  using Opener = std::function<CursorPointer(int64_t part, Start&)>;

  ChainCursor(int64_t count, int64_t part, Opener open_part, Start& start)
      : context_(start.context),
        count_(count),
        open_part_(std::move(open_part)),
        part_(part),
        input_(open_part_(part_, start)) {}

  void save(Position& position) const override {
    position.push_back(part_);
    input_->save(position);
  }

 private:
  bool read(Item& item) override { return advance(&item); }
  bool pass() override { return advance(nullptr); }

  bool advance(Item* item) {
    for (bool is_fresh = false; part_ < count_; is_fresh = true) {
      if (item != nullptr ? input_->next(*item) : input_->discard()) return true;
      // Repeating nothing without end would hang.
      if (is_fresh && count_ == Stage::kEndless) count_ = 0;
      if (part_ + 1 >= count_) break;
      input_.reset();
      Start beginning(context_);
      input_ = open_part_(++part_, beginning);
    }
    return false;
  }

  const Context context_;
  int64_t count_;
  const Opener open_part_;
  int64_t part_;
  CursorPointer input_;
};

int64_t repeated_length(int64_t length, int64_t count) {
  if (count == 0 || length == 0) return 0;
  if (length == Stage::kUnknown) return length;
  return length > Stage::kEndless / count ? Stage::kEndless : length * count;
}

Lineage repeated(Lineage lineage, int64_t count) {
  if (count > 1 || lineage.reshuffles) lineage.cuts = std::make_shared<Cuts>();
  lineage.repeats = true;
  lineage.reshuffles = false;
  return lineage;
}

// The count is no part of the fingerprint, so that a finished run can be resumed for more epochs.
struct Repeat final : Stage {
  Repeat(const StagePointer& from, int64_t times)
      : Stage(hash_of("repeat", {from->fingerprint}), repeated_length(from->length, times),
              repeated(from->lineage, times)),
        input(from),
        count(times) {}

  CursorPointer open(uint64_t epoch, Start& start) const override {
    const auto open_part = [this, epoch](int64_t part, Start& from) {
      return input->open(scramble(epoch) + part, from);
    };
    return std::make_unique<ChainCursor>(length == 0 ? 0 : count, start.take(), open_part, start);
  }

  const StagePointer input;
  const int64_t count;
};

int64_t total_length(const Stages& stages) {
  if (std::ranges::any_of(stages, has_unknown_length)) return Stage::kUnknown;
  int64_t total = 0;
  for (const StagePointer& stage : stages) total += std::min(stage->length, Stage::kEndless - total);
  return total;
}

// A loop that concatenates nests these as deep as it is long, so nothing here may recurse into them.
struct Concatenate final : Stage {
  explicit Concatenate(const Stages& stages)
      : Stage(fingerprint_of("concatenate", stages), total_length(stages), lineage_of(stages)), parts(stages) {}

  ~Concatenate() override {
    while (!parts.empty()) {
      const StagePointer last = std::move(parts.back());
      parts.pop_back();
      // Held here, its parts outlive it.
      if (const Concatenate* nested = last.use_count() == 1 ? from(last) : nullptr) {
        parts.insert(parts.end(), nested->parts.begin(), nested->parts.end());
      }
    }
  }

  static const Concatenate* from(const StagePointer& stage) { return dynamic_cast<const Concatenate*>(stage.get()); }

  // The parts, with each nested concatenation replaced by its own.
  Stages leaves() const {
    Stages found;
    for (Stages pending(parts.rbegin(), parts.rend()); !pending.empty();) {
      StagePointer stage = std::move(pending.back());
      pending.pop_back();
      if (const Concatenate* nested = from(stage)) {
        pending.insert(pending.end(), nested->parts.rbegin(), nested->parts.rend());
      } else {
        found.push_back(std::move(stage));
      }
    }
    return found;
  }

  CursorPointer open(uint64_t epoch, Start& start) const override {
    Stages chain = start.context.version == 1 ? parts : leaves();
    const int64_t count = std::ssize(chain);
    auto open_part = [chain = std::move(chain), epoch](int64_t part, Start& at) {
      return chain[part]->open(epoch, at);
    };
    return std::make_unique<ChainCursor>(count, start.take(count - 1), std::move(open_part), start);
  }
  StagePointer with_inputs(const Rewrite& rewrite) const override {
    return std::make_shared<Concatenate>(rewritten(leaves(), rewrite));
  }

  Stages parts;
};

struct ZipCursor final : Cursor {
  bool read(Item& item) override {
    item.tensors.clear();
    item.origins.clear();
    for (const CursorPointer& input : inputs) {
      if (!input->next(part)) return false;
      for (Tensor& tensor : part.tensors) item.tensors.push_back(std::move(tensor));
      item.origins.insert(item.origins.end(), part.origins.begin(), part.origins.end());
    }
    return true;
  }
  bool pass() override { return std::ranges::all_of(inputs, &Cursor::discard); }
  void save(Position& position) const override {
    for (const CursorPointer& input : inputs) input->save(position);
  }

  std::vector<CursorPointer> inputs;
  Item part;
};

// kUnknown is less than any length.
int64_t shortest_length(const Stages& stages) { return std::ranges::min(stages, {}, &Stage::length)->length; }

struct Zip final : Stage {
  explicit Zip(const Stages& stages)
      : Stage(fingerprint_of("zip", stages), shortest_length(stages), lineage_of(stages)), inputs(stages) {}

  CursorPointer open(uint64_t epoch, Start& start) const override {
    auto cursor = std::make_unique<ZipCursor>();
    for (const StagePointer& input : inputs) cursor->inputs.push_back(input->open(epoch, start));
    return cursor;
  }
  StagePointer with_inputs(const Rewrite& rewrite) const override {
    return std::make_shared<Zip>(rewritten(inputs, rewrite));
  }

  const Stages inputs;
};

}  // namespace

data::Dataset concatenate(const std::vector<data::Dataset>& parts) {
  return Stage::make<Concatenate>(stages_of(parts));
}

}  // namespace internal::pipeline

namespace data {

using namespace internal;
using pipeline::Stage;

Dataset Dataset::repeat(std::optional<int64_t> count) const {
  require(count.value_or(0) >= 0, "repeat cannot take the count {}; leave it out to repeat without end",
          count.value_or(0));
  return Stage::make<pipeline::Repeat>(stage_, count.value_or(Stage::kEndless));
}

Dataset Dataset::concatenate(const Dataset& other) const { return pipeline::concatenate({*this, other}); }

Dataset zip(const std::vector<Dataset>& datasets) {
  require(!datasets.empty(), "zip needs at least one dataset");
  return Stage::make<pipeline::Zip>(pipeline::stages_of(datasets));
}

}  // namespace data
}  // namespace engine
