// The plain calls of summary::Writer.
#include <sys/stat.h>

#include <cerrno>
#include <charconv>
#include <cmath>
#include <ctime>
#include <set>

#include "engine/core/role.h"
#include "engine/core/shape_math.h"
#include "engine/core/types.h"
#include "engine/debug.h"
#include "engine/io/tensorflow/display.h"
#include "engine/summary.h"
#include "proto/summary.pb.h"
#include "summary/encoders.h"
#include "summary/event_writer.h"
#include "summary/projector.h"
#include "summary/values.h"

namespace engine::summary {

using internal::require;

namespace {

// Adds the batch axis if the tensor has one axis too few.
Tensor batched(const Tensor& tensor, int rank) {
  return tensor.rank() == rank - 1 ? tensor.reshaped(internal::concat_shapes({1}, tensor.shape())) : tensor;
}

void set_hparam(const std::string& name, const Tensor& value, proto::HParamsPluginData::Value& message) {
  require(value.size() == 1 && (value.dtype() == DType::string || internal::kPlain.contains(value.dtype())),
          "the hyperparameter '{}' must be one number, boolean or string", name);
  if (value.dtype() == DType::string) return message.set_string_value(internal::valid_utf8(value.item<std::string>()));
  if (value.dtype() == boolean) return message.set_bool_value(value.item<bool>());
  // Through its digits, so that 0.1f shows as 0.1.
  const std::string digits = to_string(value.reshaped({}));
  double number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  // The dashboard sends numbers as JSON, which has no NaN or infinity.
  std::isfinite(number) ? message.set_number_value(number) : message.set_string_value(digits);
}

}  // namespace

Writer::Writer(const std::string& folder, const WriterOptions& options)
    : writer_(std::make_shared<internal::EventWriter>(folder, options)) {}

const std::string& Writer::folder() const { return writer_->folder(); }

void Writer::write(const Tensor& summary, int64_t step) const {
  require(summary.dtype() == DType::string, "a summary is a string tensor, and this one holds {}", summary.dtype());
  for (const std::string& bytes : summary.values<std::string>()) writer_->write_summary(bytes, step);
}

void Writer::scalar(std::string_view tag, double value, int64_t step, const ScalarOptions& options) const {
  writer_->write_scalar(tag, static_cast<float>(value), step, options.collections);
}

void Writer::scalar(std::string_view tag, const Tensor& value, int64_t step, const ScalarOptions& options) const {
  require(value.size() == 1 && internal::kPlain.contains(value.dtype()),
          "the scalar '{}' must be one number, not a {} tensor of shape {}", tag, value.dtype(), value.shape());
  scalar(tag, value.dtype() == float32 ? value.item<float>() : value.item<double>(), step, options);
}

void Writer::histogram(std::string_view tag, const Tensor& values, int64_t step,
                       const HistogramOptions& options) const {
  writer_->write_item(internal::histogram_item(tag, values, options.buckets), step, options.collections);
}

void Writer::image(std::string_view tag, const Tensor& images, int64_t step, const ImageOptions& options) const {
  const Tensor batch =
      batched(images.rank() == 2 ? images.reshaped({images.shape()[0], images.shape()[1], 1}) : images, 4);
  writer_->write_item(internal::image_item(tag, batch, options.max_outputs), step, options.collections);
}

void Writer::audio(std::string_view tag, const Tensor& samples, float sample_rate, int64_t step,
                   const AudioOptions& options) const {
  writer_->write_item(internal::audio_item(tag, batched(samples, 2), sample_rate, options.max_outputs), step,
                      options.collections);
}

void Writer::video(std::string_view tag, const Tensor& frames, int64_t step, const VideoOptions& options) const {
  writer_->write_item(internal::video_item(tag, batched(frames, 5), options.frames_per_second, options.max_outputs),
                      step, options.collections);
}

void Writer::text(std::string_view tag, const Tensor& strings, int64_t step, const TextOptions& options) const {
  writer_->write_item(internal::text_item(tag, strings, options.markdown), step, options.collections);
}

void Writer::pr_curve(std::string_view tag, const Tensor& labels, const Tensor& predictions, int64_t step,
                      const PrCurveOptions& options) const {
  writer_->write_item(internal::pr_curve_item(tag, labels, predictions, options.num_thresholds), step,
                      options.collections);
}

void Writer::graph(const Graph& graph) const {
  require(!graph.operations().empty(), "the graph has no operations, and TensorBoard cannot draw that");
  writer_->watch(graph);
  writer_->write_graph(internal::graph_def_for_display(graph));
}

void Writer::profile(const Profile& profile, int64_t step) const {
  proto::RunMetadata metadata;
  auto& device = *metadata.mutable_step_stats()->add_dev_stats();
  device.set_device(internal::valid_utf8(profile.device));
  auto start = static_cast<int64_t>(internal::wall_time() * 1e6);
  for (const Profile::Node& node : profile.nodes) {
    // TensorBoard ignores a node that took no whole microsecond.
    const int64_t microseconds = std::max<int64_t>(std::llround(node.seconds * 1e6), 1);
    auto& stats = *device.add_node_stats();
    stats.set_node_name(internal::valid_utf8(node.name));
    stats.set_all_start_micros(std::exchange(start, start + microseconds));
    stats.set_all_end_rel_micros(microseconds);
    stats.add_memory()->set_total_bytes(node.output_bytes);
  }
  writer_->write_run_metadata(metadata.SerializeAsString(), step);
}

void Writer::hparams(const std::vector<std::pair<std::string, Tensor>>& values) const {
  constexpr std::string_view kTag = "_hparams_/session_start_info";
  if (writer_->has_written(kTag)) {
    internal::fail(ErrorCode::already_exists,
                   "{} has its hyperparameters, and TensorBoard shows one set a run; give each trial a folder",
                   folder());
  }
  proto::HParamsPluginData data;
  auto& start = *data.mutable_session_start_info();
  start.set_start_time_secs(internal::wall_time());
  std::set<std::string_view> names;
  for (const auto& [name, value] : values) {
    require(names.insert(name).second, "the hyperparameter '{}' is given twice", name);
    auto& entry = *start.add_hparams();
    entry.set_name(internal::valid_utf8(name));
    set_hparam(name, value, *entry.mutable_value());
  }
  std::string summary;
  internal::append_tensor(summary, kTag, 0.0f, internal::metadata_of(internal::kHparams, data.SerializeAsString()));
  const Collections unprinted = {""};
  writer_->write_summary(summary, 0, &unprinted);
}

void Writer::embedding(std::string_view name, const Tensor& vectors, const EmbeddingOptions& options) const {
  const internal::Embedding embedding = internal::make_embedding(name, vectors, options);
  writer_->with_folder([&](const std::string& path) { internal::save_embedding(embedding, path); });
}

void Writer::flush() const { writer_->flush(); }

void Writer::close() const { writer_->close(); }

std::string new_run_folder(const std::string& parent) {
  const time_t now = time(nullptr);
  tm local = {};
  char stamp[32];
  strftime(stamp, sizeof stamp, "%Y-%m-%d_%H-%M-%S", localtime_r(&now, &local));
  std::string first = parent + (parent.ends_with('/') ? "" : "/") + stamp;
  if (internal::is_follower()) return first;
  internal::make_log_folder(parent);
  for (int attempt = 1;; ++attempt) {
    std::string path = attempt == 1 ? first : internal::text("{}_{}", first, attempt);
    if (mkdir(path.c_str(), 0777) == 0) return path;
    if (errno != EEXIST) internal::fail_to_write(path);
  }
}

}  // namespace engine::summary
