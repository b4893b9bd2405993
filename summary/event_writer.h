// What copies of a summary::Writer share: the queue of events, and the thread that writes it.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "engine/summary.h"
#include "summary/console.h"
#include "summary/process_end.h"
#include "summary/run_folder.h"

namespace engine::internal {

inline constexpr std::string_view kDefaultCollection = "summaries";

// Thread-safe.
class EventWriter {
 public:
  EventWriter(const std::string& folder, const summary::WriterOptions& options);
  ~EventWriter();

  const std::string& folder() const { return path_; }
  const summary::WriterOptions& options() const { return options_; }

  void write_scalar(std::string_view tag, float number, int64_t step, const summary::Collections& collections);
  void write_item(const summary::Item& item, int64_t step, const summary::Collections& collections);
  // A serialized Summary from anywhere. Without `collections`, each value's are looked up in the graphs.
  void write_summary(std::string_view summary, int64_t step, const summary::Collections* collections = nullptr);
  void write_graph(std::string_view graph_def);
  void write_run_metadata(std::string_view run_metadata, int64_t step);
  void write_restart(int64_t step);

  // Lets the console find the collections of this graph's summaries.
  void watch(const Graph& graph);
  // A writer for a folder inside this one's, which is flushed and closed with it.
  std::shared_ptr<EventWriter> add_child(const std::string& name);
  bool has_written(std::string_view tag);
  // Runs `work` while no other writer uses the folder.
  void with_folder(const std::function<void(const std::string& path)>& work);

  void flush();
  void close();

 private:
  using Lock = std::unique_lock<AwaitedMutex>;
  struct Tag {
    std::string kind;
    std::optional<bool> printed;  // Whether a graph puts it in one of the console's collections.
  };

  // Locks the queue once it has room.
  Lock lock_queue();
  // Adds an event, and may unlock.
  void enqueue(Lock& lock, int64_t step, EventType type, std::string_view content);
  bool try_write_scalars(std::string_view summary, int64_t step, const summary::Collections* collections);
  void write_checked(std::string_view summary, std::vector<summary::Item> items, int64_t step,
                     const summary::Collections* collections);
  Tag* find_tag(std::string_view tag);
  bool prints(std::string_view name, Tag& tag, const summary::Collections* collections);
  // Calls `work` in this writer's turn at the folder, and then writes the queue.
  void write_through(const std::function<void()>& work);
  void write_in_background();
  void write_last_events();
  void start_console();

  // The handlers of fork(), for all writers.
  static void before_fork();
  static void after_fork_in_parent();
  static void after_fork_in_child();

  const std::string path_;
  const summary::WriterOptions options_;

  AwaitedMutex file_mutex_;  // Taken before queue_mutex_.
  RunFolder folder_;
  std::string outgoing_;  // Sealed records that are being written, or that could not be.
  bool file_closed_ = false;

  AwaitedMutex queue_mutex_;
  std::condition_variable_any wake_;
  std::string queue_, scratch_;
  int64_t queued_events_ = 0;
  bool failed_ = false, closed_ = false;
  // Not in a forked child, or once the process is ending. No event waits then.
  bool has_thread_ = !process_is_ending();
  ByTag<Tag> tags_;
  ByTag<Tag>::value_type* last_tag_ = nullptr;
  std::optional<Console> console_;
  std::vector<Graph> graphs_;
  std::vector<std::shared_ptr<EventWriter>> children_;

  std::thread thread_;
};

// The collections in which `graph` has a summary that makes `tag`.
summary::Collections collections_of(const Graph& graph, std::string_view tag);

}  // namespace engine::internal
