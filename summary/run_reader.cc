// Two passes over new records: the first checks them and finds the restarts, and the second visits what survives.
#include "summary/run_reader.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <utility>

#include "engine/codecs/records.h"
#include "engine/core/fail.h"

namespace engine::internal {
namespace {

namespace fs = std::filesystem;

// `above` holds the real paths of the enclosing folders, since a link may lead back to one.
void walk(const fs::path& folder, const std::string& name, std::vector<fs::path> above, const Warn& warn,
          std::vector<RunLocation>& runs) {
  try {
    const fs::path real = fs::canonical(folder);
    if (std::ranges::count(above, real) > 0) return;
    above.push_back(real);
    if (!event_files(folder).empty()) runs.push_back({name, folder});
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      std::error_code broken_link;
      if (!entry.is_directory(broken_link)) continue;
      walk(entry.path(), (name == "." ? "" : name + "/") + entry.path().filename().string(), above, warn, runs);
    }
  } catch (const std::runtime_error& error) {
    warn(error.what());
  }
}

bool is_start(std::string_view session_log) {
  for (wire::Reader reader(session_log); reader.next();) {
    if (reader.field() == wire::key(1, wire::kVarint)) return reader.varint() == 1;
  }
  return false;
}

}  // namespace

std::vector<RunLocation> find_runs(const std::string& root, const Warn& warn) {
  std::error_code error;
  const fs::file_status status = fs::status(root, error);
  if (error) fail(ErrorCode::not_found, "cannot read the logs in {}: {}", root, error.message());
  if (fs::is_regular_file(status)) {
    const fs::path file = root;
    return {{".", file.has_parent_path() ? file.parent_path() : ".", file.filename()}};
  }
  event_files(root);  // Unlike the folders below it, the root must be readable.
  std::vector<RunLocation> runs;
  walk(root, ".", {}, warn, runs);
  std::ranges::sort(runs, {}, &RunLocation::name);
  return runs;
}

void RunReader::Restarts::add(int64_t event, int64_t step) {
  while (!empty() && back().step >= step) pop_back();
  push_back({event, step});
}

bool RunReader::Restarts::withdraws(int64_t event, int64_t step) const {
  const auto next = std::ranges::upper_bound(*this, event, {}, &Restart::event);
  return next != end() && step >= next->step;
}

RunReader::RunReader(RunLocation location, Warn warn, bool live)
    : location_(std::move(location)), warn_(std::move(warn)), live_(live) {}

RunReader::Tag& RunReader::tag(std::string_view name) {
  if (last_tag_ != nullptr && last_tag_->tag == name) return *last_tag_;
  auto found = tags_.find(name);
  if (found == tags_.end()) found = tags_.emplace(name, Tag{{std::string(name), "", tags_.size()}}).first;
  return *(last_tag_ = &found->second);
}

void RunReader::note_restart(const EventView& event) {
  switch (event.type) {
    case EventType::file_version: {
      const std::string_view digits = event.content.substr(event.content.rfind(':') + 1);
      double version = 0;
      std::from_chars(digits.data(), digits.data() + digits.size(), version);
      marks_restarts_ = version >= 2;
      break;
    }
    case EventType::session_log:
      // The first start of a run is not a restart.
      if (marks_restarts_ && is_start(event.content) && std::exchange(started_, true)) {
        restarts_.add(scanned_events_, event.step);
        restarted_ = true;
      }
      break;
    case EventType::summary:
      // In files from before version 2, a falling step restarts the tags that come with it.
      if (!marks_restarts_ && event.step < latest_step_) {
        for_each_value(event.content, [&](auto& value) { tag(value.tag).restarts.add(scanned_events_, event.step); });
        restarted_ = true;
      }
      [[fallthrough]];
    case EventType::graph:
    case EventType::run_metadata: latest_step_ = event.step; break;
    case EventType::other: break;
  }
}

void RunReader::scan(const std::string& name, File& file, bool is_last) {
  const std::string path = (fs::path(location_.folder) / name).string();
  RecordReader reader(path, file.scanned);
  while (const auto record = reader.next()) {
    EventView event;
    if (!parse_event(*record, event)) {
      file.damaged = true;
      break;
    }
    note_restart(event);
    ++scanned_events_;
    file.scanned = reader.offset();
  }
  if (reader.end() == RecordReader::End::corrupt) file.damaged = true;
  if (file.damaged) {
    warn_(text("{}: the record at byte {} is corrupt, so the rest of the file is skipped", path, file.scanned));
  } else if (reader.end() == RecordReader::End::cut && !(live_ && is_last)) {
    warn_(text("{}: the last record, at byte {}, is cut short", path, file.scanned));
  }
}

void RunReader::replay(const std::string& name, File& file, const Visit& visit) {
  const std::string path = (fs::path(location_.folder) / name).string();
  RecordReader reader(path, file.visited, /*check_payloads=*/false);
  for (bool warned = false; reader.offset() < file.scanned; ++visited_events_) {
    const auto record = reader.next();
    EventView event;
    if (!record || !parse_event(*record, event)) fail(ErrorCode::data_loss, "{} changed while it was read", path);
    if (event.type != EventType::summary) continue;
    const bool withdrawn = restarts_.withdraws(visited_events_, event.step);
    const bool parsed = for_each_value(event.content, [&](const ValueView& value) {
      Tag& series = tag(value.tag);
      if (series.kind.empty()) series.kind = value.kind;
      if (!withdrawn && !series.restarts.withdraws(visited_events_, event.step)) visit(series, event, value);
    });
    if (!parsed && !std::exchange(warned, true)) warn_(text("{}: a summary of step {} is corrupt", path, event.step));
  }
}

bool RunReader::read(const Visit& visit) {
  const auto warn_on_error = [&](const auto& work) {
    try {
      work();
    } catch (const Error& error) {
      warn_(error.cause());
    }
  };
  std::vector<std::string> names = {location_.only_file};
  if (location_.only_file.empty()) {
    names.clear();
    warn_on_error([&] { names = event_files(location_.folder); });
  }
  const bool is_first = scanned_events_ == 0;
  restarted_ = false;
  std::vector<int64_t> first_events;
  for (const std::string& name : names) {
    first_events.push_back(scanned_events_);
    if (File& file = files_[name]; !file.damaged) warn_on_error([&] { scan(name, file, name == names.back()); });
  }
  for (size_t i = 0; i < names.size(); ++i) {
    File& file = files_[names[i]];
    visited_events_ = first_events[i];
    if (file.visited < file.scanned) warn_on_error([&] { replay(names[i], file, visit); });
    file.visited = file.scanned;
  }
  return is_first || !restarted_;
}

}  // namespace engine::internal
