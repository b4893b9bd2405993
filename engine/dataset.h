// Input pipelines: sequences of tensors that are read, transformed and batched on the host, for a Callable's feeds.
#pragma once

#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/checkpointable.h"
#include "engine/csv.h"
#include "engine/graph.h"

namespace engine::internal::pipeline {
class Stage;
struct IteratorState;
}  // namespace engine::internal::pipeline

namespace engine::data {

/// One element of a dataset, such as an image and its label; `Callable::run` takes it as it is. The tensors may share
/// their numbers with the dataset, so `clone` one before writing to it.
using Tensors = std::vector<Tensor>;

/// One pass over a dataset. Copies share their position, and several threads may take elements from it.
/// To resume it with a checkpoint, list it in `SaverOptions::objects`.
class Iterator : public Checkpointable {
 public:
  /// The next element, or nothing at the end. After an error, every call throws it again until a restore.
  std::optional<Tensors> next() const;

  /// A few int64 numbers that say how far `next` has come. Elements that are only prefetched do not count.
  Tensor save_state() const override;
  /// Goes to a position of an iterator over the same pipeline; only its `repeat` and `take` counts and its prefetching
  /// may differ. If this fails, the iterator stays where it was.
  void restore_state(const Tensor& position) override;

  /// What a range-based `for` holds.
  class Loop {
   public:
    const Tensors& operator*() const { return *element_; }
    void operator++() { element_ = iterator_->next(); }
    bool operator==(std::default_sentinel_t) const { return !element_; }

   private:
    friend class Iterator;
    explicit Loop(const Iterator* iterator) : iterator_(iterator), element_(iterator->next()) {}
    const Iterator* iterator_;
    std::optional<Tensors> element_;
  };
  /// `for (const Tensors& batch : iterator)` takes the elements that are left.
  Loop begin() const { return Loop(this); }
  std::default_sentinel_t end() const { return {}; }

 private:
  friend class Dataset;
  Iterator() = default;
  std::shared_ptr<internal::pipeline::IteratorState> state_;
};

/// The options of `shuffle`.
struct ShuffleOptions {
  /// The order depends only on this and on the epoch, on any platform.
  int64_t seed = 0;
  /// False keeps one order for every epoch, as a split with `take` and `skip` needs.
  bool reshuffle_each_iteration = true;
};

/// The options of `batch`.
struct BatchOptions {
  /// Leaves out a last batch that is short.
  bool drop_remainder = false;
};

/// The options of `map` and `map_graph`.
struct MapOptions {
  /// Together with the epoch and the element's place in it, this decides the function's random numbers.
  int64_t seed = 0;
};

/// A description of a sequence of elements. It never changes and is cheap to copy; each method gives a new one.
/// Functions are called as elements are needed, perhaps on a prefetching thread: what they refer to must last.
class [[nodiscard]] Dataset {
 public:
  /// Starts a pass. The same epoch gives the same elements in the same order.
  Iterator iterator(int64_t epoch = 0) const;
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

  /// The first `count` elements, or all if there are fewer.
  Dataset take(int64_t count) const;
  /// All but the first `count` elements.
  Dataset skip(int64_t count) const;
  /// Every `num_shards`th element, beginning with number `index`.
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

/// The records of TFRecord files, plain or gzipped, as string scalars.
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
