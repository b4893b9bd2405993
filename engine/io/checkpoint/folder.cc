// Finding, reading, adding and deleting the checkpoints of a folder.
#include "engine/io/checkpoint/folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <charconv>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "engine/core/fail.h"
#include "engine/core/role.h"
#include "engine/saver.h"

namespace engine {
namespace internal {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "checkpoint-";

std::string file_name(int64_t number) { return text("{}{:06}.ckpt", kPrefix, number); }

// By number. Only names that file_name() gives count.
std::map<int64_t, fs::path> checkpoints_in(const fs::path& folder) {
  std::map<int64_t, fs::path> found;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(kPrefix)) continue;
    int64_t number = 0;
    std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), number);
    if (number > 0 && number < INT64_MAX && name == file_name(number)) found.emplace(number, entry.path());
  }
  return found;
}

// Repeats a system call that a signal interrupts, as Ctrl-C does to a program that saves on it.
template <class Call>
auto checked(const Call& call) {
  while (true) {
    const auto result = call();
    if (result >= 0) return result;
    if (errno != EINTR) throw std::system_error(errno, std::generic_category());
  }
}

class Descriptor {
 public:
  Descriptor(const fs::path& path, int flags)
      : number_(checked([&] { return ::open(path.c_str(), flags | O_CLOEXEC, 0666); })) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { ::close(number_); }

  void write(std::string_view bytes) const {
    while (!bytes.empty()) bytes.remove_prefix(checked([&] { return ::write(number_, bytes.data(), bytes.size()); }));
  }
  void sync() const {
    checked([&] { return ::fsync(number_); });
  }
  void lock() const {
    checked([&] { return ::flock(number_, LOCK_EX); });
  }

 private:
  int number_;
};

// A new folder survives a power cut only once its parent has been synced.
void make_folder(const fs::path& folder) {
  if (fs::exists(folder)) return;
  make_folder(folder.parent_path());
  fs::create_directory(folder);
  Descriptor(folder.parent_path(), O_RDONLY | O_DIRECTORY).sync();
}

void write_and_rename(const Checkpoint& checkpoint, const fs::path& path) {
  const fs::path unfinished = path.parent_path() / ".checkpoint.unfinished";
  fs::remove(unfinished);  // A crash may have left one.
  try {
    const Descriptor file(unfinished, O_WRONLY | O_CREAT | O_EXCL);
    encode_checkpoint(checkpoint, [&](std::string_view bytes) { file.write(bytes); });
    file.sync();
    fs::rename(unfinished, path);
  } catch (const std::exception&) {
    ::unlink(unfinished.c_str());
    throw;
  }
}

// Runs `work`, and begins what it throws with `action` and `path`.
template <class Work>
auto at_path(std::string_view action, const std::string& path, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail(error.code(), "cannot {} '{}': {}", action, path, error.cause());
  } catch (const std::system_error& error) {
    const int number = error.code().value();
    const bool is_full = number == ENOSPC || number == EDQUOT || number == EFBIG;
    fail(is_full            ? ErrorCode::resource_exhausted
         : number == ENOENT ? ErrorCode::not_found
                            : ErrorCode::unavailable,
         "cannot {} '{}': {}", action, path, error.code().message());
  }
}

bool is_folder(const std::string& path) {
  std::error_code unreadable;
  return fs::is_directory(path, unreadable);
}

// Padded with zeros if the file is shorter, or cannot be read.
std::string first_bytes(const fs::path& path, size_t count) {
  std::string bytes(count, '\0');
  std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

}  // namespace

SavedFiles::File SavedFiles::File::at(const fs::path& path) {
  std::error_code missing;
  return {path, fs::last_write_time(path, missing), first_bytes(path, kCheckpointHeaderBytes)};
}

void SavedFiles::keep_last(const fs::path& added, int count) {
  const std::lock_guard guard(mutex_);
  std::deque<File>& files = by_folder_[added.parent_path()];
  std::erase_if(files, [&](const File& file) { return file.path == added || file != File::at(file.path); });
  files.push_back(File::at(added));
  // One that cannot be deleted costs only space.
  for (; std::ssize(files) > count; files.pop_front()) ::unlink(files.front().path.c_str());
}

std::string SavedFiles::add(const std::string& folder, const Checkpoint& checkpoint, int max_to_keep) {
  if (is_follower()) return {};
  return at_path("save a checkpoint in", folder, [&] {
    make_folder(fs::absolute(folder));
    const Descriptor directory(folder, O_RDONLY | O_DIRECTORY);
    directory.lock();  // Two savers must not take one number.
    const std::map<int64_t, fs::path> earlier = checkpoints_in(folder);
    const fs::path path = fs::path(folder) / file_name(earlier.empty() ? 1 : earlier.rbegin()->first + 1);
    write_and_rename(checkpoint, path);
    directory.sync();
    if (max_to_keep > 0) keep_last(fs::canonical(path), max_to_keep);
    return path.string();
  });
}

std::string checkpoint_file(const std::string& path) {
  if (!is_folder(path)) return path;
  const std::optional<std::string> latest = train::latest_checkpoint(path);
  if (!latest) fail(ErrorCode::not_found, "the folder '{}' holds no checkpoint that Saver wrote", path);
  return *latest;
}

Checkpoint read_checkpoint_file(const std::string& path) {
  const std::string chosen = checkpoint_file(path);
  return at_path("read the checkpoint", chosen, [&] {
    const uint64_t size = fs::file_size(chosen);
    std::ifstream file(chosen, std::ios::binary);
    if (!file) throw std::system_error(errno, std::generic_category());
    return decode_checkpoint(file, size);
  });
}

bool is_engine_checkpoint(const std::string& path) {
  if (is_folder(path)) return train::latest_checkpoint(path).has_value();
  return first_bytes(path, kCheckpointMagic.size()) == kCheckpointMagic;
}

}  // namespace internal

std::optional<std::string> train::latest_checkpoint(const std::string& folder) {
  return internal::at_path("look for checkpoints in", folder, [&]() -> std::optional<std::string> {
    if (!std::filesystem::exists(folder)) return std::nullopt;
    const auto found = internal::checkpoints_in(folder);
    if (found.empty()) return std::nullopt;
    return found.rbegin()->second.string();
  });
}

}  // namespace engine
