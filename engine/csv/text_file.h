// A window that slides over a text file or a pipe.
#pragma once

#include <cstddef>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

namespace engine::internal::csv {

class TextFile {
 public:
  // Reads the start of the file, less a byte-order mark. Fails for a file that is not UTF-8 or another 8-bit text.
  explicit TextFile(const std::string& path);

  std::string_view window() const { return window_; }
  // Whether the window reaches the end of the file.
  bool is_complete() const { return is_complete_; }
  // Drops the window's first bytes and reads at least as many as remain, so that a long row is not scanned too often.
  void advance(size_t consumed);

 private:
  struct Closer {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  [[noreturn]] void fail_with_errno() const;

  std::string path_;  // Printable.
  std::unique_ptr<std::FILE, Closer> file_;
  std::string window_;
  bool is_complete_ = false;
};

}  // namespace engine::internal::csv
