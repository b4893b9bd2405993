// Applying a C++ function to each element.
#include "engine/data/stage.h"

namespace engine {
namespace internal::pipeline {
namespace {

using Function = std::function<Tensors(const Tensors&, uint64_t seed)>;

class MapCursor final : public Cursor {
 public:
  MapCursor(const Stage& input, const Function& function, uint64_t key, uint64_t epoch, Start& start)
      : function_(function), key_(key), index_(start.take()), input_(input.open(epoch, start)) {}

  void save(Position& position) const override {
    position.push_back(index_);
    input_->save(position);
  }

 private:
  bool read(Item& item) override {
    if (!input_->next(item)) return false;
    try {
      item.unshare();
      Tensors results = function_(item.tensors, random_number(key_, index_++));
      for (Tensor& result : results) {
        require(result.has_value(), "the function of a map gave an unset Tensor");
        // A view without an owner may point into the argument, which is about to go.
        result = result.owned();
      }
      item.tensors = std::move(results);
    } catch (const Error&) {
      rethrow_from(item.origins);
    }
    return true;
  }

  bool pass() override { return input_->discard() && ++index_ > 0; }

  const Function& function_;
  const uint64_t key_;
  int64_t index_;
  const CursorPointer input_;
};

struct Map final : Stage {
  // A function that draws no random numbers has no options.
  Map(const StagePointer& from, Function work, const std::optional<data::MapOptions>& chosen)
      : Stage(hash_of("map", {from->fingerprint, uint64_t(chosen ? chosen->seed.value_or(0) : 0)}), from->length,
              chosen ? from->lineage.with_chance(Lineage::Chance::values, chosen->seed.has_value()) : from->lineage),
        input(from),
        function(std::move(work)),
        options(chosen) {}

  CursorPointer open(uint64_t epoch, Start& start) const override {
    const uint64_t shared_seed = options && options->seed ? 0 : start.context.seed;
    // Through the fingerprint, two maps in a row draw different numbers even if they have one seed.
    const uint64_t key = random_number(fingerprint + scramble(shared_seed), epoch);
    return std::make_unique<MapCursor>(*input, function, key, epoch, start);
  }
  StagePointer with_inputs(const Rewrite& rewrite) const override {
    return std::make_shared<Map>(rewrite(input), function, options);
  }

  const StagePointer input;
  const Function function;
  const std::optional<data::MapOptions> options;
};

}  // namespace
}  // namespace internal::pipeline

namespace data {

using namespace internal;

Dataset Dataset::map(std::function<Tensors(const Tensors&, uint64_t seed)> function, const MapOptions& options) const {
  require(function != nullptr, "map needs a function");
  return pipeline::Stage::make<pipeline::Map>(stage_, std::move(function), options);
}

Dataset Dataset::map(std::function<Tensors(const Tensors&)> function) const {
  require(function != nullptr, "map needs a function");
  auto unseeded = [function = std::move(function)](const Tensors& element, uint64_t) { return function(element); };
  return pipeline::Stage::make<pipeline::Map>(stage_, std::move(unseeded), std::nullopt);
}

}  // namespace data
}  // namespace engine
