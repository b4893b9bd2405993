// Reading logs as TensorBoard's Python loader shows them, in memory that does not grow with their length.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "summary/events.h"

namespace engine::internal {

struct RunLocation {
  std::string name;  // The folder relative to the root, or "." for the root.
  std::string folder;
  std::string only_file;  // Set if the root is itself an event file.
};

using Warn = std::function<void(const std::string& message)>;

// The folders in and below `root` that hold event files, sorted by name. Fails if there is no `root`.
std::vector<RunLocation> find_runs(const std::string& root, const Warn& warn);

class RunReader {
 public:
  struct Series {
    std::string tag;
    std::string kind;  // Empty until a value says.
    size_t index = 0;  // From 0, in the order of appearance.
  };
  using Visit = std::function<void(const Series&, const EventView&, const ValueView&)>;

  // With `live`, a cut record in the last file is taken to be on its way, and gets no warning.
  RunReader(RunLocation location, Warn warn, bool live = false);

  // Visits the values written since the last call, less those that a restart withdrew. Returns false if a restart may
  // have withdrawn values that an earlier call visited.
  bool read(const Visit& visit);

 private:
  // Withdraws the values at `step` and later from the events before number `event`. Both rise along a list.
  struct Restart {
    int64_t event, step;
  };
  struct Restarts : std::vector<Restart> {
    void add(int64_t event, int64_t step);
    bool withdraws(int64_t event, int64_t step) const;
  };
  struct Tag : Series {
    Restarts restarts;
  };
  struct File {
    uint64_t visited = 0, scanned = 0;  // Offsets.
    bool damaged = false;
  };

  Tag& tag(std::string_view name);
  void scan(const std::string& name, File& file, bool is_last);
  void note_restart(const EventView& event);
  void replay(const std::string& name, File& file, const Visit& visit);

  RunLocation location_;
  Warn warn_;
  bool live_;
  std::map<std::string, File> files_;
  ByTag<Tag> tags_;
  Tag* last_tag_ = nullptr;
  Restarts restarts_;
  int64_t scanned_events_ = 0, visited_events_ = 0, latest_step_ = -1;
  bool marks_restarts_ = false, started_ = false, restarted_ = false;
};

}  // namespace engine::internal
