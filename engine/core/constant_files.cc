// The list of the constant files that are mapped.
#include "engine/core/constant_files.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

namespace engine::internal {
namespace {

struct Mappings {
  struct Entry {
    uintptr_t begin, end;
    std::weak_ptr<const void> owner;
  };

  std::mutex mutex;
  std::vector<Entry> entries;
};

// Never destroyed, since sessions in static objects may outlive it.
Mappings& mappings() {
  static auto* const kMappings = new Mappings;
  return *kMappings;
}

}  // namespace

MappedFile map_constant_file(const std::string& path) {
  MappedFile file = map_file(path);
  const auto begin = reinterpret_cast<uintptr_t>(file.bytes.data());
  const std::lock_guard guard(mappings().mutex);
  std::erase_if(mappings().entries, [](const Mappings::Entry& entry) { return entry.owner.expired(); });
  mappings().entries.push_back({begin, begin + file.bytes.size(), file.owner});
  return file;
}

void release_constant_pages(const void* start, size_t size) {
  const auto begin = reinterpret_cast<uintptr_t>(start);
  const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  // Only whole pages, since the others hold the neighbours' bytes too.
  const size_t lead = -begin % page;
  if (size < lead + page) return;
  const std::lock_guard guard(mappings().mutex);
  for (const Mappings::Entry& entry : mappings().entries) {
    // The addresses of a file that is gone may be the heap's by now.
    if (begin >= entry.begin && begin + size <= entry.end && !entry.owner.expired())
      madvise(const_cast<char*>(static_cast<const char*>(start)) + lead, (size - lead) / page * page, MADV_DONTNEED);
  }
}

}  // namespace engine::internal
