// Splitting at random into two parts of exact sizes, by selection sampling, which needs no buffer.
#include <cmath>
#include <map>

#include "engine/data/stage.h"

namespace engine {
namespace internal::pipeline {
namespace {

// `count` of `total` elements are drawn. A part is either those or the others.
struct Draw {
  int64_t total, count;
  uint64_t key;
  bool keeps_drawn;
};

class PartCursor final : public Cursor {
 public:
  PartCursor(const Stage& input, const Draw& draw, uint64_t epoch, Start& start)
      : draw_(draw), index_(start.take(draw.total)), drawn_(start.take(draw.count)), input_(input.open(epoch, start)) {}

  void save(Position& position) const override {
    position.insert(position.end(), {index_, drawn_});
    input_->save(position);
  }

 private:
  bool read(Item& item) override { return advance(&item); }
  bool pass() override { return advance(nullptr); }

  bool advance(Item* item) {
    while (index_ < draw_.total) {
      const bool is_drawn = random_number(draw_.key, index_) % (draw_.total - index_) < uint64_t(draw_.count - drawn_);
      const bool is_kept = is_drawn == draw_.keeps_drawn;
      require_unchanged(is_kept && item != nullptr ? input_->next(*item) : input_->discard());
      ++index_;
      drawn_ += is_drawn ? 1 : 0;
      if (is_kept) return true;
    }
    require_unchanged(!input_->discard());
    return false;
  }

  void require_unchanged(bool holds) const {
    if (holds) return;
    fail(ErrorCode::failed_precondition,
         "the data no longer has the {} elements that were split, so the parts would mix; a file has changed, or a "
         "filter that is random must come after the split",
         draw_.total);
  }

  const Draw draw_;
  int64_t index_, drawn_;
  const CursorPointer input_;
};

struct Part final : Stage {
  Part(const StagePointer& from, const Draw& chosen)
      : Stage(hash_of("split", {from->fingerprint, uint64_t(chosen.count), chosen.key, chosen.keeps_drawn}),
              chosen.keeps_drawn ? chosen.count : chosen.total - chosen.count, from->lineage),
        input(from),
        draw(chosen) {}

  CursorPointer open(uint64_t epoch, Start& start) const override {
    return std::make_unique<PartCursor>(*input, draw, epoch, start);
  }

  const StagePointer input;
  const Draw draw;
};

int64_t count_elements(const Stage& stage) {
  require(!stage.lineage.repeats && stage.lineage.chance != Lineage::Chance::order && stage.length != Stage::kEndless,
          "split after repeat would put copies of an element in both parts; split first, and repeat each part");
  if (stage.length != Stage::kUnknown) return stage.length;
  Start start(Context{});
  int64_t count = 0;
  for (const CursorPointer cursor = stage.open(0, start); cursor->discard();) ++count;
  return count;
}

}  // namespace
}  // namespace internal::pipeline

std::pair<data::Dataset, data::Dataset> data::Dataset::split(double fraction, const SplitOptions& options) const {
  using namespace internal::pipeline;
  internal::require(fraction >= 0 && fraction <= 1, "split needs a fraction from 0 to 1, not {}", fraction);
  const uint64_t key = hash_of("split", {uint64_t(options.seed), uint64_t(stage_->lineage.shuffle_seed)});
  std::map<StagePointer, int64_t> totals;  // So that a file is counted once for both parts.
  const auto part = [&](bool keeps_drawn) {
    return Stage::dataset_of(select_before_shuffling(stage_, "split", [&](const StagePointer& input) {
      if (!totals.contains(input)) totals[input] = count_elements(*input);
      const int64_t total = totals[input], count = std::llround(fraction * static_cast<double>(total));
      return std::make_shared<Part>(input, Draw{total, count, key, keeps_drawn});
    }));
  };
  return {part(true), part(false)};
}

}  // namespace engine
