// Whole files, with errors that name the path.
#include "engine/core/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>

#include "engine/core/fail.h"
#include "engine/core/file_sets.h"
#include "engine/core/limits.h"

namespace engine::internal {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to(std::string_view action, const std::string& path, int number) {
  const ErrorCode code = number == ENOENT   ? ErrorCode::not_found
                         : number == ENOSPC ? ErrorCode::resource_exhausted
                                            : ErrorCode::unavailable;
  fail(code, "cannot {} {}: {}", action, path, std::generic_category().message(number));
}

// Closes the file, and gives 0 or the number of the error.
int write_and_close(int file, std::span<const std::string_view> pieces) {
  if (file < 0) return errno;
  int error = 0;
  for (std::string_view piece : pieces) {
    while (!piece.empty() && error == 0) {
      const ssize_t count = write(file, piece.data(), piece.size());
      if (count >= 0) piece.remove_prefix(count);
      if (count < 0 && errno != EINTR) error = errno;
    }
  }
  return close(file) != 0 && error == 0 ? errno : error;
}

// The regular file, present or not, that `path` leads to. None for a pipe, a device, or an open file like /dev/stdout.
std::optional<fs::path> replaceable_file(fs::path path) {
  constexpr int kMostLinks = 40;  // As in Linux.
  std::error_code error;
  for (int links = 0; fs::is_symlink(path, error); ++links) {
    const fs::path folder = fs::canonical(fs::absolute(path, error).parent_path(), error);
    if (links == kMostLinks || folder.string().starts_with("/proc/")) return std::nullopt;
    path = folder / fs::read_symlink(path, error);
  }
  return !fs::exists(path, error) || fs::is_regular_file(path, error) ? std::optional(path) : std::nullopt;
}

// Opens a new file that nobody may use who may not use `original`, if there is one.
int create_like(const fs::path& original, const std::string& path) {
  struct stat old = {};
  const bool exists = stat(original.c_str(), &old) == 0;
  unlink(path.c_str());  // A process with the same id may have died while writing.
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? 0600 : 0666);
  if (file < 0 || !exists) return file;
  // Only root can keep another user's ownership. What the old group might do must not pass to a different one.
  const bool same_group = fchown(file, old.st_uid, old.st_gid) == 0 || fchown(file, -1, old.st_gid) == 0;
  constexpr const char* kAccessList = "system.posix_acl_access";
  std::string list(1 << 16, '\0');
  const ssize_t size = getxattr(original.c_str(), kAccessList, list.data(), list.size());
  size > 0 ? fsetxattr(file, kAccessList, list.data(), size, 0) : fremovexattr(file, kAccessList);
  fchmod(file, old.st_mode & (same_group ? 0777 : 0707));  // Some file systems have no modes.
  return file;
}

}  // namespace

void check_file_size(uint64_t bytes, FileKind kind) {
  if (kind == FileKind::graph && bytes > INT32_MAX) {
    fail(ErrorCode::resource_exhausted, "a graph file holds less than 2 GiB; keep the weights in a checkpoint instead");
  }
  if (bytes > limit_of(Limit::tensor_bytes)) fail_past(Limit::tensor_bytes, text("the file has {} bytes", bytes));
}

std::string read_bytes(const std::string& path, FileKind kind) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (!file) fail_to("read", path, errno);
  std::string bytes;
  about(path, [&] {
    std::error_code not_regular;
    if (const auto size = fs::file_size(path, not_regular); !not_regular) {
      check_file_size(size, kind);
      bytes.reserve(size);
    }
    char block[1 << 16];
    while (const size_t count = std::fread(block, 1, sizeof block, file.get())) {
      check_file_size(bytes.size() + count, kind);  // A pipe has no size.
      bytes.append(block, count);
    }
  });
  if (std::ferror(file.get()) != 0) fail_to("read", path, errno);
  return bytes;
}

MappedFile map_file(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);  // Opening a pipe would wait for its writer.
  if (file < 0) fail_to("read", path, errno);
  struct stat status = {};
  const bool is_regular = fstat(file, &status) == 0 && S_ISREG(status.st_mode);
  const size_t size = is_regular ? status.st_size : 0;
  void* const data =
      size > 0 ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file, 0) : nullptr;
  const int number = errno;
  close(file);
  require(is_regular, "cannot read {}: it is not a regular file", path);
  if (data == MAP_FAILED) fail_to("read", path, number);
  if (data == nullptr) return {};
  return {{static_cast<const char*>(data), size}, {data, [size](void* start) { munmap(start, size); }}};
}

// libstdc++'s create_directories can crash when it loses that race.
int make_folders(const std::string& path) {
  fs::path made;
  int number = 0;
  for (const fs::path& part : fs::path(path)) {
    made /= part;
    number = mkdir(made.c_str(), 0777) == 0 ? 0 : errno;
  }
  std::error_code ignored;
  return fs::is_directory(made, ignored) ? 0 : number;
}

void write_files(std::span<const FileContents> files) {
  struct Draft {
    ~Draft() {
      if (!path.empty()) unlink(path.c_str());
    }
    std::string path, target;
  };
  std::vector<Draft> drafts(files.size());
  for (size_t i = 0; i < files.size(); ++i) {
    const auto& [path, pieces] = files[i];
    if (const std::optional<fs::path> target = replaceable_file(path)) {
      make_folders(target->parent_path());  // If it fails, so does the write.
      static std::atomic<int> count = 0;
      drafts[i].target = *target;
      drafts[i].path = text("{}.{}-{}.part", target->string(), getpid(), count++);
    }
    const int file = drafts[i].path.empty() ? open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC)
                                            : create_like(drafts[i].target, drafts[i].path);
    if (const int number = write_and_close(file, pieces)) fail_to("write", path, number);
  }
  for (size_t i = 0; i < files.size(); ++i) {
    if (drafts[i].path.empty()) continue;
    if (std::rename(drafts[i].path.c_str(), drafts[i].target.c_str()) != 0) fail_to("write", files[i].path, errno);
    drafts[i].path.clear();
  }
}

void write_bytes(const std::string& path, std::span<const std::string_view> pieces) {
  const FileContents file = {path, {pieces.begin(), pieces.end()}};
  write_files({&file, 1});
}

std::string companion_file(const std::string& owner, const std::string& name) {
  const fs::path relative = fs::path(name).lexically_normal(), file = fs::path(owner).parent_path() / relative;
  const bool stays =
      !name.empty() && name.find('\0') == std::string::npos && relative.is_relative() && *relative.begin() != "..";
  require(stays, "it names the file '{}', which is outside its folder", name);
  std::error_code error;
  const fs::path target = fs::canonical(file, error);
  if (error) fail_to("read", file, error.value());
  const auto lies_in = [&](const fs::path& folder) {
    return !folder.empty() && std::ranges::mismatch(folder, target).in1 == folder.end();
  };
  require(lies_in(fs::canonical(fs::absolute(owner, error).parent_path(), error)) ||
              target.parent_path() == fs::canonical(owner, error).parent_path(),
          "it names the file '{}', which is a link that leads outside its folder", name);
  return file;
}

void about(std::string_view subject, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    throw Error(error.code(), text("{}: {}", subject, error.cause()), error.site());
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::resource_exhausted, "{}: not enough memory", subject);
  }
}

}  // namespace engine::internal
