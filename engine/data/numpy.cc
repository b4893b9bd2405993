// NumPy's files as datasets. A .npz file is a zip archive of .npy files.
#include "engine/core/fail.h"
#include "engine/core/files.h"
#include "engine/core/names.h"
#include "engine/data/array_file.h"
#include "engine/io/zip_archive.h"

namespace engine::data {
namespace {

using namespace internal;
using namespace internal::pipeline;

ArrayFile open_npy(const std::string& name, const std::function<FilePart()>& find_part) {
  // Only arrays with named fields, which are refused, have longer headers.
  constexpr uint64_t kLongestHeader = 128 << 10;
  ArrayFile file = {.name = name};
  about(name, [&] {
    file.part = find_part();
    const std::string start = InputFile(file.part).read_up_to(kLongestHeader);
    std::string_view rest = start;
    file.layout = take_npy_header(rest);
    file.items_offset = start.size() - rest.size();
  });
  return file;
}

ArrayFile open_npz(const std::string& path, const std::string& name) {
  FilePart archive;
  std::vector<ZipMember> members;
  about(path, [&] { members = list_zip(archive = whole_file(path)); });
  std::vector<std::string_view> names;
  for (const ZipMember& member : members) {
    std::string_view& known = names.emplace_back(member.name);
    if (known.ends_with(".npy")) known.remove_suffix(4);
    if (known == name) return open_npy(text("{}, array '{}'", path, name), [&] { return locate(archive, member); });
  }
  fail(ErrorCode::not_found, "{}: there is no array '{}'{}", path, name, suggest_names(name, names));
}

}  // namespace

Dataset from_npy(const std::string& path) {
  return array_slices(open_npy(path, [&] { return whole_file(path); }));
}

Dataset from_npz(const std::string& path, const std::vector<std::string>& names) {
  require(!names.empty(), "{}: from_npz needs the name of at least one array", path);
  std::vector<Dataset> arrays;
  for (const std::string& name : names) {
    arrays.push_back(array_slices(open_npz(path, name)));
    require(arrays.back().cardinality() == arrays[0].cardinality(), "{}: the array '{}' has {} slices, but '{}' has {}",
            path, name, arrays.back().cardinality().value_or(-1), names[0], arrays[0].cardinality().value_or(-1));
  }
  return zip(arrays);
}

Tensor read_npz(const std::string& path, const std::string& name) { return read_array(open_npz(path, name)); }

}  // namespace engine::data
