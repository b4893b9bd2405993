// Logging for TensorBoard and the console. docs/observing.md has a tour.
#pragma once

#include <chrono>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "engine/operand.h"

namespace engine {

class Session;
struct Profile;

namespace internal {
class EventWriter;
}  // namespace internal

namespace summary {

/// The collections that a summary joins; none means "summaries". They select what is merged and what is printed.
using Collections = std::vector<std::string>;

/// The options of `scalar`.
struct ScalarOptions {
  Collections collections = {};
};

/// The options of `histogram`.
struct HistogramOptions {
  int buckets = 30;
  Collections collections = {};
};

/// The options of `image`.
struct ImageOptions {
  /// How many images of a batch are logged.
  int max_outputs = 3;
  Collections collections = {};
};

/// The options of `audio`.
struct AudioOptions {
  /// How many clips of a batch are logged.
  int max_outputs = 3;
  Collections collections = {};
};

/// The options of `video`.
struct VideoOptions {
  float frames_per_second = 10;
  /// How many videos of a batch are logged.
  int max_outputs = 3;
  Collections collections = {};
};

/// The options of `text`.
struct TextOptions {
  /// Whether TensorBoard renders the text as Markdown. Otherwise it shows exactly what was logged.
  bool markdown = false;
  Collections collections = {};
};

/// The options of `pr_curve`.
struct PrCurveOptions {
  /// How many thresholds evenly span 0 to 1.
  int num_thresholds = 201;
  Collections collections = {};
};

// Summaries in a graph. Each builder gives a string scalar for Writer::write, and adds it to its collections. The tag
// is prefixed with the name scope, and a clash adds "_1".

/// One number.
Value scalar(std::string_view tag, const Operand& value, const ScalarOptions& options = {});
/// The distribution of numbers of any shape. NaN and infinities are left out.
Value histogram(std::string_view tag, const Operand& values, const HistogramOptions& options = {});
/// Images of shape [batch, height, width, channels], with 1, 3 or 4 channels. uint8 spans 0 to 255. Floats span 0 to 1,
/// or the image's own range where that is wider; NaN and infinities show red.
Value image(std::string_view tag, const Operand& images, const ImageOptions& options = {});
/// Sound of shape [batch, frames] or [batch, frames, channels], from -1 to 1.
Value audio(std::string_view tag, const Operand& samples, float sample_rate, const AudioOptions& options = {});
/// Videos of shape [batch, frames, height, width, channels], as animated GIFs. Pixels are as for `image`.
Value video(std::string_view tag, const Operand& frames, const VideoOptions& options = {});
/// A string, or a vector or matrix of them as a table.
Value text(std::string_view tag, const Operand& strings, const TextOptions& options = {});
/// Precision against recall, from true or nonzero `labels` and from `predictions` between 0 and 1 of the same shape.
Value pr_curve(std::string_view tag, const Operand& labels, const Operand& predictions,
               const PrCurveOptions& options = {});

/// One summary that holds all of `summaries`. With none, it is a valid empty one.
Value merge(const std::vector<Value>& summaries, std::string_view name = {},
            std::source_location where = ENGINE_CALLER);
/// Merges the summaries of the default graph that are in any of `collections`.
Value merge_all(const Collections& collections = {}, std::source_location where = ENGINE_CALLER);

// What a fetched summary holds.

/// How many numbers fell between each pair of edges.
struct Histogram {
  struct Bucket {
    double left, right, count;
  };
  std::vector<Bucket> buckets;
};

/// Images, or videos.
struct Images {
  int64_t width = 0, height = 0;
  /// The contents of PNG, JPEG or GIF files.
  std::vector<std::string> files;
};

/// Sound clips.
struct Audio {
  /// The contents of WAV files.
  std::vector<std::string> files;
};

/// One tagged value of a summary.
struct Item {
  std::string tag;
  /// The dashboard that shows it: "scalars", "histograms", "images", "audio", "text", "pr_curves" and so on.
  std::string kind;
  /// Text is a Tensor of strings. A PR curve is a Tensor whose rows are the true and false positives, the true and
  /// false negatives, the precision and the recall.
  std::variant<double, Histogram, Images, Audio, Tensor> data;
};

/// The items of a fetched summary, in order.
std::vector<Item> read(const Tensor& summary);

/// The options of `Writer`.
struct WriterOptions {
  /// The collections whose summaries are also printed.
  Collections console = {};
  /// The least time between two rows for one tag. The last values are printed on closing.
  std::chrono::milliseconds console_interval{500};
  /// Where the rows go, if not to standard error. It must outlive the writer.
  std::ostream* console_stream = nullptr;
  /// The longest that an event waits before it reaches the file, even if nothing more is logged.
  std::chrono::milliseconds flush_interval{2000};
  /// The most events that wait; 0 writes each one before the call returns. A few megabytes is the limit in any case.
  std::optional<int64_t> max_queue = {};
  /// The end of the event file's name.
  std::string filename_suffix = {};
  /// For a run that restarts from a checkpoint: what the folder holds for this step and later ones is withdrawn.
  std::optional<int64_t> resume_from = {};
};

/// The options of `embedding`.
struct EmbeddingOptions {
  /// What the projector shows for each vector: shape [count], or [count, columns]. Of any type.
  Tensor labels = {};
  /// A name for each column, if there are several.
  std::vector<std::string> columns = {};
};

/// Logs to one folder, which TensorBoard shows as one run. Copies share the file, the last one closes it, and all
/// methods are thread-safe. If the file cannot be written, the next call throws, and what is waiting is kept for a
/// later one. A tag is for one kind of data: using it for another fails.
class Writer {
 public:
  /// Makes the folder if need be, and starts a new event file in it.
  explicit Writer(const std::string& folder, const WriterOptions& options = {});

  /// The folder that it logs to.
  const std::string& folder() const;

  /// Logs a summary that a session fetched.
  void write(const Tensor& summary, int64_t step) const;

  /// Plain calls, which need no graph. They take what the builders of the same names do, and may leave out the batch
  /// axis; a single image may also leave out its channels, and a single clip is [frames].
  void scalar(std::string_view tag, double value, int64_t step, const ScalarOptions& options = {}) const;
  void scalar(std::string_view tag, const Tensor& value, int64_t step, const ScalarOptions& options = {}) const;
  void histogram(std::string_view tag, const Tensor& values, int64_t step, const HistogramOptions& options = {}) const;
  void image(std::string_view tag, const Tensor& images, int64_t step, const ImageOptions& options = {}) const;
  void audio(std::string_view tag, const Tensor& samples, float sample_rate, int64_t step,
             const AudioOptions& options = {}) const;
  void video(std::string_view tag, const Tensor& frames, int64_t step, const VideoOptions& options = {}) const;
  void text(std::string_view tag, const Tensor& strings, int64_t step, const TextOptions& options = {}) const;
  void pr_curve(std::string_view tag, const Tensor& labels, const Tensor& predictions, int64_t step,
                const PrCurveOptions& options = {}) const;

  /// Logs the graph with its shapes and devices, in place of any earlier one. Large constants are left out.
  void graph(const Graph& graph) const;
  /// Logs the time and memory of each node, which TensorBoard shows on the graph.
  void profile(const Profile& profile, int64_t step) const;
  /// Logs the settings of this run, once: numbers, booleans and strings. Its scalars become the metrics.
  void hparams(const std::vector<std::pair<std::string, Tensor>>& values) const;
  /// Saves vectors of shape [count, dimensions] for the projector, in place of earlier ones of that name.
  void embedding(std::string_view name, const Tensor& vectors, const EmbeddingOptions& options = {}) const;

  /// An operation that logs `summary` here when it runs. `step` is an integer, such as the global step.
  ENGINE_MUST_RUN Operation write_op(const Operand& summary, const Operand& step, std::string_view name = {}) const;
  /// An operation that calls `flush` when it runs.
  ENGINE_MUST_RUN Operation flush_op(std::string_view name = {}, std::source_location where = ENGINE_CALLER) const;
  /// Makes the writer ops of an imported graph log here when `session` runs them. Without this they log nothing: the
  /// folder that the model names is never used.
  void attach(const Session& session) const;

  /// Returns when all that was logged is in the file, where it survives the end of the process.
  void flush() const;
  /// Flushes, and makes later calls fail. Unlike the destructor, which can only print a warning, it throws on failure.
  void close() const;

 private:
  std::shared_ptr<internal::EventWriter> writer_;
};

/// Makes a new, empty folder in `parent`, named after the date and time, and returns its path. Two calls never get the
/// same one, so runs do not mix.
std::string new_run_folder(const std::string& parent);

}  // namespace summary
}  // namespace engine
