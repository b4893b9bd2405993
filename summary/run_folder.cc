// Choosing, sharing and writing a run's event file.
#include "summary/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <filesystem>
#include <utility>

#include "engine/codecs/records.h"
#include "engine/core/fail.h"
#include "engine/core/files.h"
#include "engine/core/role.h"

namespace engine::internal {
namespace {

constexpr std::string_view kPrefix = "events.out.tfevents.";

// The time in a conventional file name, or -1.
int64_t seconds_in(std::string_view name) {
  constexpr size_t kDigits = 10;
  if (!name.starts_with(kPrefix)) return -1;
  const std::string_view digits = name.substr(kPrefix.size(), kDigits);
  int64_t seconds = -1;
  return std::from_chars(digits.begin(), digits.end(), seconds).ptr == digits.begin() + kDigits ? seconds : -1;
}

std::string host_name() {
  char name[65] = {};
  gethostname(name, sizeof name - 1);
  std::ranges::replace(name, '/', '_');
  return name;
}

// The start of the record that holds the byte at `position`.
size_t record_start(std::string_view records, size_t position) {
  for (size_t start = 0;;) {
    const size_t end = start + kRecordHeader + wire::load<uint64_t>(&records[start]) + kRecordFooter;
    if (end > position) return start;
    start = end;
  }
}

}  // namespace

void fail_to_write(const std::string& path) {
  const bool full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
  fail(full ? ErrorCode::resource_exhausted : ErrorCode::unavailable, "cannot write the log {}: {}", path,
       std::strerror(errno));
}

void make_log_folder(const std::string& path) {
  require(!path.empty() && path.find('\0') == path.npos, "a log needs the path of a folder");
  errno = make_folders(path);
  if (errno != 0) fail_to_write(path);
}

bool RunFolder::Descriptor::reset(int number) {
  const int old = std::exchange(number_, number);
  return old < 0 || ::close(old) == 0;
}

RunFolder::RunFolder(std::string path, std::string filename_suffix)
    : suffix_(std::move(filename_suffix)), host_(host_name()) {
  require(suffix_.find_first_of(std::string_view("/\0", 2)) == suffix_.npos && !suffix_.ends_with(".profile-empty"),
          "'{}' cannot end the name of an event file", suffix_);
  if (is_follower()) return;
  make_log_folder(path);
  path_ = std::filesystem::absolute(path);  // The program may change its working folder.
  folder_.reset(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder_.get() < 0) fail_to_write(path_);
  kinds_["__run_graph__"] = "graphs";  // TensorBoard's own tag for the graph.
  const Turn turn(*this);
  start_file();
  append({});
}

RunFolder::Turn::Turn(RunFolder& folder) : folder_(folder) {
  if (is_follower()) return;
  // Some cluster file systems have no locks. Writers there keep to their own files.
  do {
    folder.locked_ = flock(folder.folder_.get(), LOCK_EX) == 0;
  } while (!folder.locked_ && errno == EINTR);
  try {
    folder.catch_up();
  } catch (...) {
    flock(folder.folder_.get(), LOCK_UN);
    throw;
  }
}

RunFolder::Turn::~Turn() { flock(folder_.folder_.get(), LOCK_UN); }

bool RunFolder::learn(const std::string& name, uint64_t& offset) {
  RecordReader reader(path_ + "/" + name, offset);
  while (const auto record = reader.next()) {
    EventView event;
    if (!parse_event(*record, event)) return false;
    if (event.type == EventType::graph && event.step < INT32_MAX) {
      next_graph_step_ = std::max(next_graph_step_, event.step + 1);
    }
    if (event.type == EventType::run_metadata) kinds_.emplace(wire::first_field(event.content), kProfiles);
    if (event.type != EventType::summary) continue;
    for_each_value(event.content, [&](const ValueView& value) {
      if (!kinds_.contains(value.tag)) kinds_.emplace(value.tag, value.kind);
    });
  }
  offset = reader.offset();
  return reader.end() == RecordReader::End::clean;
}

void RunFolder::catch_up() {
  std::vector<std::string> names = event_files(path_);
  std::erase_if(names, [&](const std::string& name) { return name < name_ || seconds_in(name) < 0; });
  const bool unchanged =
      names.size() == 1 && names[0] == name_ && lseek(file_.get(), 0, SEEK_END) == static_cast<off_t>(size_);
  if (unchanged) return;

  moved_ = true;
  file_.reset(-1);
  bool whole = false;
  for (const std::string& name : names) {
    // After a write of ours that failed, the file may end inside a record.
    if (name != name_ || written_ > 0) size_ = 0;
    name_ = name;
    whole = access((path_ + "/" + name).c_str(), R_OK) == 0 && learn(name, size_);
  }
  if (whole && locked_ && name_.find("." + host_ + ".engine.") != name_.npos) {
    file_.reset(open((path_ + "/" + name_).c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (lseek(file_.get(), 0, SEEK_END) != static_cast<off_t>(size_)) file_.reset(-1);  // It was truncated.
  }
}

void RunFolder::start_file() {
  static std::atomic<int> files_started;
  const std::string rest = text(".{}.engine.{}.{:06}{}", host_, getpid(), files_started++, suffix_);
  std::string name = text("{}{:010}{}", kPrefix, static_cast<int64_t>(wall_time()), rest);
  // It must load last, whatever the clocks and process ids of earlier writers were.
  if (name <= name_) name = text("{}{:010}{}", kPrefix, seconds_in(name_) + 1, rest);
  const int file = open((path_ + "/" + name).c_str(), O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0) fail_to_write(path_);
  file_.reset(file);
  name_ = name;
  size_ = 0;
}

void RunFolder::write_all(std::string_view bytes, size_t& written) {
  while (written < bytes.size()) {
    const ssize_t count = write(file_.get(), &bytes[written], bytes.size() - written);
    if (count >= 0) {
      written += count;
      size_ += count;
    } else if (errno != EINTR) {
      fail_to_write(path_ + "/" + name_);
    }
  }
}

void RunFolder::append(std::string_view records) {
  if (is_follower()) return;
  if (std::exchange(moved_, false) && written_ > 0) written_ = record_start(records, written_);
  if (file_.get() < 0) start_file();
  if (size_ == 0) {
    std::string header;
    append_event(header, 0, EventType::file_version, "brain.Event:2");
    seal_records(header);
    size_t written = 0;
    try {
      write_all(header, written);
    } catch (const Error&) {
      size_ = 0;  // If any of it was written, the next turn finds a broken record.
      throw;
    }
  }
  write_all(records, written_);
  written_ = 0;
}

void RunFolder::part_from_parent() {
  folder_.reset(openat(folder_.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  file_.reset(-1);
  if (std::exchange(written_, 0) > 0) size_ = 0;
}

void RunFolder::close() {
  folder_.reset(-1);
  if (!file_.reset(-1)) fail_to_write(path_ + "/" + name_);
}

}  // namespace engine::internal
