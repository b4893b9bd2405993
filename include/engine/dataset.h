// Input pipelines: sequences of tensors that are read, transformed and batched on the host, for a Callable's feeds.
#pragma once

#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/checkpointable.h"
#include "engine/csv.h"
#include "engine/session.h"

namespace engine::internal::pipeline {
class Stage;
struct IteratorState;

// The element of a temporary. A loop over it is safe, but draws a warning, since with any other optional it dangles.
// The loop sees a const Taken, while `auto element = *iterator.next()` drops the const and with it the warning.
struct Taken : std::vector<Tensor> {
  Taken(std::vector<Tensor> tensors) : vector(std::move(tensors)) {}
  using vector::at, vector::begin, vector::operator[];
#if __clang_major__ > 16  // It would warn of the deprecation when std::span merely asks whether this is a range.
  [[gnu::noinline, gnu::warning("this loops over a temporary: name it first, as in `auto element = *iterator.next()`")]]
#else
  [[deprecated("this loops over a temporary: name it first, as in `auto element = *iterator.next()`")]]
#endif
  const_iterator begin() const {
    return cbegin();
  }
  // By value, so that a loop over the `values()` of one keeps it alive.
  Tensor at(size_t index) const { return vector::at(index); }
  Tensor operator[](size_t index) const { return vector::at(index); }
  const Taken* operator->() const { return this; }
};
}  // namespace engine::internal::pipeline

template <>
inline engine::Results engine::Callable::operator()(const internal::pipeline::Taken& feeds) const {
  return run(feeds);
}

namespace engine::data {

/// One element of a dataset, such as an image and its label; `Callable::run` takes it as it is. Writing to the
/// tensors leaves the dataset as it was.
using Tensors = std::vector<Tensor>;

/// An element, or nothing at the end. Reading `*iterator.next()` past the end is an Error.
struct OptionalTensors : std::optional<Tensors> {
  using optional::optional, optional::operator=, optional::operator*, optional::value;
  Tensors* operator->() & { return &value(); }
  const Tensors* operator->() const& { return &value(); }
  const internal::pipeline::Taken value() &&;
  const internal::pipeline::Taken operator*() && { return std::move(*this).value(); }
  const internal::pipeline::Taken operator->() && { return std::move(*this).value(); }
};

/// One pass over a dataset. Copies share their position, and several threads may take elements from it.
/// To resume it with a checkpoint, list it in `SaverOptions::objects`.
class Iterator : public Checkpointable {
 public:
  /// The next element, or nothing at the end. After an error, every call throws it again until a restore.
  OptionalTensors next() const;

  /// A few int64 numbers that say how far `next` has come. Elements that are only prefetched do not count.
  Tensor save_state() const override;
  /// Goes to a position of an iterator over the same pipeline; only its `repeat` and `take` counts and its prefetching
  /// may differ. If this fails, the iterator stays where it was.
  void restore_state(const Tensor& position) override;

  /// What a range-based `for` holds.
  class Loop {
   public:
    const Tensors& operator*() const { return *element_; }
    void operator++();
    bool operator==(std::default_sentinel_t) const { return !element_; }

   private:
    friend class Iterator;
    explicit Loop(std::shared_ptr<internal::pipeline::IteratorState> state) : state_(std::move(state)) { ++*this; }
    std::shared_ptr<internal::pipeline::IteratorState> state_;
    std::optional<Tensors> element_;
  };
  /// `for (const Tensors& batch : iterator)` takes the elements that are left.
  Loop begin() const { return Loop(state_); }
  std::default_sentinel_t end() const { return {}; }

 private:
  friend class Dataset;
  Iterator() = default;
  std::shared_ptr<internal::pipeline::IteratorState> state_;
};

/// The options of `shuffle`.
struct ShuffleOptions {
  /// The order depends only on this and on the epoch, on any platform. Left out, it is that of `set_random_seed`.
  std::optional<int64_t> seed = {};
  /// False keeps one order for every epoch and every program, whatever `set_random_seed` says.
  bool reshuffle_each_iteration = true;
};

/// The options of `split`.
struct SplitOptions {
  /// Chooses the parts. `set_random_seed` has no say, so that the programs that train and test agree.
  int64_t seed = 0;
};

/// The options of `batch`.
struct BatchOptions {
  /// Leaves out a last batch that is short.
  bool drop_remainder = false;
};

/// The options of `map` and `map_graph`.
struct MapOptions {
  /// Together with the epoch and the element's place in it, this decides the function's random numbers. Left out,
  /// it follows `set_random_seed`.
  std::optional<int64_t> seed = {};
};

/// A description of a sequence of elements. It never changes and is cheap to copy; each method gives a new one.
/// Functions are called as elements are needed, perhaps on a prefetching thread: what they refer to must last.
class [[nodiscard]] Dataset {
 public:
  /// Starts a pass over the next epoch, with a new order and new random numbers. `set_random_seed` starts again at 0.
  Iterator iterator() const;
  /// Starts a pass over that epoch. With the same seeds, it gives the same elements in the same order.
  Iterator iterator(int64_t epoch) const;
  /// `for (const Tensors& batch : dataset)` goes through the next epoch.
  Iterator::Loop begin() const { return iterator().begin(); }
  std::default_sentinel_t end() const { return {}; }
  /// The number of elements, if it is finite and known without reading them.
  std::optional<int64_t> cardinality() const;

  /// Draws each element at random from a buffer of the next `buffer_size`. With room for all, any order is as likely.
  Dataset shuffle(int64_t buffer_size, const ShuffleOptions& options = {}) const;
  /// Stacks `batch_size` elements along a new first axis. The short last batch is kept.
  Dataset batch(int64_t batch_size, const BatchOptions& options = {}) const;
  /// The epochs one after another: `count` of them, or without end.
  Dataset repeat(std::optional<int64_t> count = {}) const;
  /// Keeps up to `buffer_size` elements ready, on a thread of its own.
  Dataset prefetch(int64_t buffer_size = 2) const;

  /// Replaces each element with what `function` makes of it.
  Dataset map(std::function<Tensors(const Tensors&)> function) const;
  /// The same for a function that needs random numbers: it gets a seed of its own for each element of each epoch.
  Dataset map(std::function<Tensors(const Tensors&, uint64_t seed)> function, const MapOptions& options = {}) const;
  /// Runs graph ops on each element. `build` is called once, in a graph of its own, with placeholders of the first
  /// element's types and ranks.
  Dataset map_graph(std::function<std::vector<Value>(const std::vector<Value>&)> build,
                    const MapOptions& options = {}) const;
  /// Keeps the elements for which `predicate` is true.
  Dataset filter(std::function<bool(const Tensors&)> predicate) const;

  /// Two parts that never share an element: a random `fraction` of them, and the rest. Each keeps its order, or its
  /// shuffling. Data of unknown length is read once here, to count it.
  std::pair<Dataset, Dataset> split(double fraction, const SplitOptions& options = {}) const;
  /// The first `count` elements, or all if there are fewer.
  Dataset take(int64_t count) const;
  /// All but the first `count` elements. It fails if a shuffle makes those others in each epoch: use `split`.
  Dataset skip(int64_t count) const;
  /// Every `num_shards`th element, beginning with number `index`. If a shuffle reorders each epoch and nothing repeats
  /// them, the elements are dealt out at random before it, so that each stays in one shard.
  Dataset shard(int64_t num_shards, int64_t index) const;
  /// These elements, and then those of `other`.
  Dataset concatenate(const Dataset& other) const;

 private:
  friend class internal::pipeline::Stage;
  Dataset() = default;
  std::shared_ptr<const internal::pipeline::Stage> stage_;
};

/// The slices of `tensors` along their first axis, which must be equally long. Nothing is copied.
Dataset from_tensor_slices(const Tensors& tensors);
/// Elements that hold the tensors of one element of each dataset. It ends with the shortest.
Dataset zip(const std::vector<Dataset>& datasets);

// The sources below read as they go, so a file may be larger than memory. One that is cut short is an error.

/// The slices of the array in a NumPy .npy file, along its first axis.
Dataset from_npy(const std::string& path);
/// The slices of some arrays of a NumPy .npz archive, which must be equally long.
Dataset from_npz(const std::string& path, const std::vector<std::string>& names);
/// One array of a .npz archive, whole.
Tensor read_npz(const std::string& path, const std::string& name);

/// The slices of the array in an IDX file, the format of MNIST. The file may be gzipped.
Dataset from_idx(const std::string& path);
/// The same array, whole.
Tensor read_idx(const std::string& path);

/// One tensor to make of each row of a CSV file.
struct CsvField {
  /// One column gives a scalar, and several a vector.
  std::vector<std::string> columns = {};
  /// A cell that the type cannot hold is an error. `DType::string` gives the text.
  DType dtype = float32;
};

/// The rows of a CSV file: `from_csv(path, {{{"rooms", "area"}}, {{"price"}}})`. `options.columns` must be empty.
Dataset from_csv(const std::string& path, const std::vector<CsvField>& fields, const CsvOptions& options = {});

/// The records of TFRecord files, plain or compressed with gzip or zlib, as string scalars.
Dataset from_tfrecord(const std::vector<std::string>& paths);

/// One tensor to take from a tf.Example.
struct Feature {
  std::string name = {};
  /// float32, int64 or `DType::string`.
  DType dtype = float32;
  /// One dimension may be -1, and takes as many values as there are.
  Shape shape = {};
  /// Stands in where an example lacks the feature. Without it, that is an error.
  Tensor default_value = {};
};

/// The features of a serialized tf.Example.
Tensors parse_example(std::string_view serialized, const std::vector<Feature>& features);
/// The features of each tf.Example in TFRecord files.
Dataset from_tfrecord(const std::vector<std::string>& paths, const std::vector<Feature>& features);

}  // namespace engine::data
