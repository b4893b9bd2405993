// A window that slides over a text file or a pipe.
#include "engine/csv/text_file.h"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "engine/core/fail.h"
#include "engine/core/names.h"

namespace engine::internal::csv {

TextFile::TextFile(const std::string& path) : path_(printable(path)), file_(std::fopen(path.c_str(), "rbe")) {
  if (!file_) fail_with_errno();
  advance(0);
  if (window_.starts_with("\xff\xfe") || window_.starts_with("\xfe\xff")) {
    fail("{}: the file is in UTF-16; save it as CSV in UTF-8", path_);
  }
  if (window_.find('\0') != window_.npos) {
    fail("{}: the file is not text, but perhaps a workbook or an archive; save it as CSV in UTF-8", path_);
  }
  if (window_.starts_with("\xef\xbb\xbf")) window_.erase(0, 3);
}

void TextFile::advance(size_t consumed) {
  constexpr size_t kLeastRead = 256 << 10;
  window_.erase(0, consumed);
  const size_t kept = window_.size(), wanted = std::max(kept, kLeastRead);
  window_.resize(kept + wanted);
  const size_t count = std::fread(window_.data() + kept, 1, wanted, file_.get());
  if (std::ferror(file_.get())) fail_with_errno();
  window_.resize(kept + count);
  is_complete_ = count < wanted;
}

void TextFile::fail_with_errno() const {
  const int error = errno;
  fail(error == ENOENT ? ErrorCode::not_found : ErrorCode::unavailable, "{}: cannot read the file: {}", path_,
       std::generic_category().message(error));
}

}  // namespace engine::internal::csv
