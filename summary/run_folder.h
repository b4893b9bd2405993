// Appending to the event files of one run, in turn with other writers.
//
// TensorBoard's Python loader follows only the last file of a folder, so every writer appends to that one, under a lock
// on the folder. A file is left for a new one if it ends in a broken record, or belongs to another library or host.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "summary/events.h"

namespace engine::internal {

// Throws for the current errno; a full disk is resource_exhausted.
[[noreturn]] void fail_to_write(const std::string& path);
// Makes a folder and its parents.
void make_log_folder(const std::string& path);

// The kind of a profile's tag, which shares one table with those of summaries.
inline constexpr std::string_view kProfiles = "profiles";

// Not thread-safe.
class RunFolder {
 public:
  // Starts a new file.
  RunFolder(std::string path, std::string filename_suffix);

  const std::string& path() const { return path_; }

  // Holds off other writers, having read what they wrote. The other methods need one.
  class Turn {
   public:
    explicit Turn(RunFolder& folder);
    Turn(const Turn&) = delete;
    ~Turn();

   private:
    RunFolder& folder_;
  };

  // Writes sealed records. After a failure, pass the same ones again: it goes on from where it stopped.
  void append(std::string_view records);

  // The kind of data under each tag of the run.
  ByTag<std::string>& kinds() { return kinds_; }
  // Of several graphs, TensorBoard's two loaders agree only on one with a higher step than the rest.
  int64_t next_graph_step() { return next_graph_step_++; }

  // For a forked child, which becomes a writer like any other: it shares no lock or unfinished write with its parent.
  void part_from_parent();

  // Needs no Turn. Network file systems may report a failed write only now.
  void close();

 private:
  class Descriptor {
   public:
    Descriptor() = default;
    Descriptor(const Descriptor&) = delete;
    ~Descriptor() { reset(-1); }
    // False if closing the old one failed.
    bool reset(int number);
    int get() const { return number_; }

   private:
    int number_ = -1;
  };

  void catch_up();
  // Reads a file from `offset`, and says whether it ends in a whole record.
  bool learn(const std::string& name, uint64_t& offset);
  void start_file();
  void write_all(std::string_view bytes, size_t& written);

  std::string path_, suffix_, host_;
  Descriptor folder_, file_;
  bool locked_ = false;
  std::string name_;    // The last file, as far as we know.
  uint64_t size_ = 0;   // How much of it we have read or written.
  size_t written_ = 0;  // How much of the records that append() last failed on is in the file.
  bool moved_ = false;  // Whether the file has changed or grown since then.
  ByTag<std::string> kinds_;
  int64_t next_graph_step_ = 0;
};

}  // namespace engine::internal
