// Whole files, with errors that name the path.
#include "engine/io/files.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>

#include "engine/core/fail.h"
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

// Gives 0, or the number of the error.
int write_in_place(const fs::path& path, std::initializer_list<std::string_view> pieces) {
  std::FILE* file = std::fopen(path.c_str(), "wb");
  if (file == nullptr) return errno;
  int error = 0;
  for (const std::string_view piece : pieces) {
    if (!piece.empty() && std::fwrite(piece.data(), 1, piece.size(), file) != piece.size()) error = errno;
  }
  return std::fclose(file) != 0 ? errno : error;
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

void write_bytes(const std::string& path, std::initializer_list<std::string_view> pieces) {
  std::error_code error;
  const fs::file_status status = fs::symlink_status(path, error);
  // Renaming over a link, a pipe or /dev/stdout would destroy it.
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    if (const int number = write_in_place(path, pieces)) fail_to("write", path, number);
    return;
  }
  fs::create_directories(fs::path(path).parent_path(), error);  // If it fails, so does the write.
  static std::atomic<int> drafts = 0;
  const std::string draft = text("{}.{}-{}.part", path, getpid(), drafts++);
  int number = write_in_place(draft, pieces);
  if (number == 0 && std::rename(draft.c_str(), path.c_str()) != 0) number = errno;
  if (number == 0) return;
  fs::remove(draft, error);
  fail_to("write", path, number);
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
