// The parts of an input pipeline: a Stage describes one step, and a Cursor is one pass over it.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/core/fail.h"
#include "engine/data/lineage.h"
#include "engine/dataset.h"

namespace engine::internal::pipeline {

using data::Tensors;

// Where in a file an element came from, such as record 12 of train.tfrecord. The source's Stage owns the text.
struct Origin {
  std::string_view file;
  std::string_view unit;
  int64_t number = 0;
  bool begins_batch = false;
};

struct Item {
  // For before the application gets the tensors. It may write to them, and a slice would pass that on to every epoch.
  void unshare() {
    for (Tensor& tensor : tensors) {
      if (!tensor.is_unique()) tensor = tensor.clone();
    }
  }

  Tensors tensors;
  std::vector<Origin> origins;
};

// Such as "train.tfrecord, record 12: ", to begin a message. Empty for an element that came from no file.
std::string prefix_for(std::span<const Origin> origins);
// In a catch block: rethrows an Error with that prefix. Exceptions of the user's own types pass unchanged.
[[noreturn]] void rethrow_from(std::span<const Origin> origins);

// Each cursor's numbers, followed by those of its inputs. Checkpoints hold them, so their meaning must not change.
using Position = std::vector<int64_t>;

// What holds for all the cursors of an iterator, and is saved with their position.
struct Context {
  // Version 1 has no seed, counts the parts of each `concatenate` apart, and takes a shard after its shuffle.
  static constexpr int64_t kVersion = 2;

  int64_t version = kVersion;
  int64_t seed = 0;  // For the steps that have none of their own.
};

// Where cursors start: it hands out the numbers of a Position in turn, or zeros for the beginning.
class Start {
 public:
  explicit Start(const Context& shared) : context(shared) {}
  Start(const Context& shared, std::span<const int64_t> position) : context(shared), rest_(position) {}

  // Fails unless the number is from 0 to `most`.
  int64_t take(int64_t most = INT64_MAX);
  bool resumes() const { return rest_.has_value(); }

  Context context;

 private:
  std::optional<std::span<const int64_t>> rest_;
};

// Fails unless a position turned out to fit the data.
void require_fit(bool fits);

class Cursor {
 public:
  virtual ~Cursor() = default;

  // False at the end, and from then on. A cursor that has thrown is not used again.
  bool next(Item& item);
  // The same for an element that nobody needs, so that work on it can be saved.
  bool discard();
  // Appends the numbers from which Stage::open carries on after the last element.
  virtual void save(Position& position) const = 0;

 private:
  virtual bool read(Item& item) = 0;
  virtual bool pass();
};

using CursorPointer = std::unique_ptr<Cursor>;

// Set on a prefetching thread. Once a stop is requested, cursors throw there, which ends even an endless search.
std::stop_token& stop_token_of_thread();

class Stage;
using StagePointer = std::shared_ptr<const Stage>;
using Rewrite = std::function<StagePointer(const StagePointer&)>;

// Immutable, shared between threads, and alive for as long as its cursors.
class Stage {
 public:
  static constexpr int64_t kUnknown = -1, kEndless = INT64_MAX;

  Stage(uint64_t stage_fingerprint, int64_t stage_length, Lineage stage_lineage)
      : fingerprint(stage_fingerprint), length(stage_length), lineage(std::move(stage_lineage)) {}
  virtual ~Stage() = default;

  // What the cursor gives depends only on the context and on `epoch`, which tells the passes over this stage apart.
  virtual CursorPointer open(uint64_t epoch, Start& start) const = 0;
  // The same step on rewritten inputs, each of which keeps a part of its elements. Null if the step would then not
  // give a part of its own.
  virtual StagePointer with_inputs(const Rewrite& /*rewrite*/) const { return nullptr; }

  static const StagePointer& of(const data::Dataset& dataset) { return dataset.stage_; }
  static data::Dataset dataset_of(StagePointer stage) {
    data::Dataset dataset;
    dataset.stage_ = std::move(stage);
    return dataset;
  }
  template <class Kind, class... Args>
  static data::Dataset make(Args&&... args) {
    return dataset_of(std::make_shared<Kind>(std::forward<Args>(args)...));
  }

  // A hash of all that gives a position its meaning.
  const uint64_t fingerprint;
  // The number of elements, or one of the constants above.
  const int64_t length;
  const Lineage lineage;
};

// Applies `select` where the order is still the same in each epoch, and then the steps from there to `stage`. So it
// keeps the same elements for good. `step` names the caller in an error.
StagePointer select_before_shuffling(const StagePointer& stage, std::string_view step, const Rewrite& select);

// Scrambles the bits, one to one, and keeps 0. Saved positions and seeded orders depend on these three never changing.
uint64_t scramble(uint64_t number);
uint64_t hash_of(std::string_view label, std::initializer_list<uint64_t> numbers = {});
// Number `index` of the random stream `key`.
uint64_t random_number(uint64_t key, uint64_t index);

}  // namespace engine::internal::pipeline
