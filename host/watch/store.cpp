#include "host/watch/store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "host/format/json.h"
#include "host/timeline/time_text.h"

namespace tsync {
namespace {

namespace fs = std::filesystem;

constexpr const char* kWhyFile = "why.json";

Json describe_incident(const Incident& incident) {
  return {{"host", incident.host},
          {"vm", incident.vm},
          {"time", format_wall_clock(incident.wall_ns, 3)},
          {"wall_ns", incident.wall_ns},
          {"cause", incident.cause},
          {"culprit", text_or_null(incident.culprit)},
          {"lost_ns", incident.lost_ns},
          {"trigger", incident.trigger},
          {"text", incident.text}};
}

// As du counts it.
std::uint64_t size_on_disk(const std::string& folder) {
  const auto of = [](const char* path) {
    struct stat status {};
    return lstat(path, &status) == 0 ? std::max<std::uint64_t>(status.st_blocks * 512, status.st_size) : 0;
  };
  std::uint64_t bytes = of(folder.c_str());
  std::error_code error;
  for (fs::recursive_directory_iterator at(folder, error), end; !error && at != end; at.increment(error))
    bytes += of(at->path().c_str());
  return bytes;
}

Incident read_incident(const std::string& folder) {
  constexpr std::size_t kLargest = 16 << 20;
  constexpr int kDeepest = 32;
  const File file = File::open(folder + "/" + kWhyFile, O_RDONLY | O_NONBLOCK);
  if (file.size() > kLargest) fail("its {} is larger than {}", kWhyFile, format_size(kLargest));
  const auto only_ours = [](int depth, Json::parse_event_t event, const Json& value) {
    if (depth > kDeepest) fail("its {} nests deeper than {}", kWhyFile, +kDeepest);
    return depth != 1 || event != Json::parse_event_t::key || value == "incident";
  };
  const Json own = Json::parse(file.read_at(0, file.size()), only_ours).at("incident");
  return {folder,
          own.at("host"),
          own.at("vm"),
          own.at("wall_ns"),
          own.at("cause"),
          own.at("culprit").is_null() ? "" : own["culprit"].get<std::string>(),
          own.at("lost_ns"),
          own.at("trigger"),
          own.at("text"),
          size_on_disk(folder)};
}

// Root writes and removes here by path, which another user could turn elsewhere with a link.
Folder open_private(const std::string& path) {
  std::error_code told_below;
  fs::create_directories(fs::path(path).parent_path(), told_below);
  Folder folder = Folder::create(path, true);
  struct stat status {};
  const char* caller = getenv("SUDO_UID");
  if (fstat(folder.handle().descriptor(), &status) != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0 ||
      (status.st_uid != geteuid() && (caller == nullptr || std::to_string(status.st_uid) != caller)))
    fail(
        "other users can write to {0}; choose a folder of its own with -o, or run: chown root {0}; chmod go-w "
        "{0}",
        path);
  return folder;
}

std::string without_last_slash(std::string path) {
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

}  // namespace

std::string Incident::json_line() const {
  Json line = describe_incident(*this);
  line["folder"] = folder;
  line["bytes"] = bytes;
  return json_text(line);
}

std::vector<Incident> list_incidents(const std::string& folder) {
  std::vector<Incident> all;
  for (const std::string& name : list_folder(folder)) {
    if (!glob_matches("[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]T[0-9][0-9][0-9][0-9][0-9][0-9]Z-*", name))
      continue;
    const std::string path = without_last_slash(folder) + "/" + name;
    try {
      all.push_back(read_incident(path));
    } catch (const std::exception& error) {
      log::warn(fmt::format("{} is passed over: {:.200}", path, error.what()));
    }
  }
  std::stable_sort(all.begin(), all.end(), [](auto& a, auto& b) { return a.wall_ns < b.wall_ns; });
  return all;
}

IncidentStore::IncidentStore(const std::string& path, const StoreLimits& limits)
    : folder_(open_private(without_last_slash(path))),
      limits_(limits),
      scratch_(folder_.path() + "/.unfinished") {
  fs::remove_all(scratch_);
  for (const Incident& incident : list_incidents(folder_.path())) {
    entries_.push_back({incident.folder, incident.vm, incident.wall_ns, incident.bytes});
    bytes_ += incident.bytes;
  }
  while (bytes_ > limits_.bytes && make_way()) {
  }
}

IncidentStore::~IncidentStore() {
  std::error_code ignored;
  fs::remove_all(scratch_, ignored);
}

std::string IncidentStore::scratch_path() {
  mkdir(scratch_.c_str(), 0700);  // whoever uses the path tells of a failure
  return fmt::format("{}/{}", scratch_, ++serial_);
}

// It leaves by a rename too, so that no half of one is ever listed.
void IncidentStore::evict(std::size_t entry) {
  const std::string leaving = scratch_path();
  std::error_code error;
  fs::rename(entries_[entry].folder, leaving, error);
  fs::remove_all(error ? entries_[entry].folder : leaving, error);
  bytes_ -= entries_[entry].bytes;
  ++evicted_;
  entries_.erase(entries_.begin() + static_cast<std::ptrdiff_t>(entry));
}

void IncidentStore::expire(std::int64_t wall_ns) {
  for (std::size_t i = entries_.size(); i-- > 0;) {
    if (access(entries_[i].folder.c_str(), F_OK) != 0 || Wide{wall_ns} - entries_[i].wall_ns > limits_.age_ns)
      evict(i);
  }
}

bool IncidentStore::make_way() {
  std::map<std::string, std::pair<std::uint64_t, std::size_t>> spare;  // all but the latest, and the oldest
  std::set<std::string> seen;
  for (std::size_t i = entries_.size(); i-- > 0;) {
    if (!seen.insert(entries_[i].vm).second)
      spare[entries_[i].vm] = {spare[entries_[i].vm].first + entries_[i].bytes, i};
  }
  if (spare.empty()) return false;
  evict(std::max_element(spare.begin(), spare.end(), [](auto& a, auto& b) {
          return a.second < b.second;
        })->second.second);
  return true;
}

// Each running VM has an equal share, and those that are gone have one between them. A VM pays for a new
// incident with its own oldest. Only when the whole is full does another pay, and only for what it has beyond
// its share.
std::vector<std::size_t> IncidentStore::choose_victims(const Entry& fresh,
                                                       const std::set<std::string>& running) const {
  const auto owner_of = [&](const Entry& entry) { return running.contains(entry.vm) ? entry.vm : ""; };
  const std::uint64_t share = limits_.bytes / (running.size() + 1);
  const std::string payer = owner_of(fresh);
  std::map<std::string, std::uint64_t> used = {{payer, fresh.bytes}};
  for (const Entry& entry : entries_) used[owner_of(entry)] += entry.bytes;

  std::uint64_t total = bytes_ + fresh.bytes;
  std::vector<std::size_t> victims;
  const auto take_if = [&](const auto& must) {
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      const std::string owner = owner_of(entries_[i]);
      if (!must(owner) || contains(victims, i)) continue;
      victims.push_back(i);
      used[owner] -= entries_[i].bytes;
      total -= entries_[i].bytes;
    }
  };
  take_if([&](const std::string& owner) { return owner == fresh.vm && used[owner] > share; });
  take_if([&](const std::string& owner) {
    return total > limits_.bytes && used[owner] > std::max(share, used[payer]);
  });
  take_if([&](const std::string& owner) { return total > limits_.bytes && owner == payer; });
  if (total > limits_.bytes)
    fail("it takes {}, and {}'s share of the disk is {}; raise -m", format_size(fresh.bytes), fresh.vm,
         format_size(share));
  std::sort(victims.rbegin(), victims.rend());
  return victims;
}

Incident IncidentStore::keep(const std::string& draft, Incident incident, const std::string& why_json,
                             const std::set<std::string>& running) {
  Json json = {{"incident", describe_incident(incident)}};
  json.update(Json::parse(why_json));
  const File file = Folder::open(draft).create_file(kWhyFile);
  file.write(json_text(json, 2) + "\n");
  if (fdatasync(file.descriptor()) != 0) fail("cannot write {}: {}", file.name(), errno_text());

  const std::string name =
      fmt::format("{}/{}-{}", folder_.path(), compact_wall_clock(incident.wall_ns), incident.vm);
  incident.folder = name;
  for (int copy = 2; access(incident.folder.c_str(), F_OK) == 0; ++copy)
    incident.folder = fmt::format("{}+{}", name, copy);
  incident.bytes = size_on_disk(draft);

  const Entry fresh{incident.folder, incident.vm, incident.wall_ns, incident.bytes};
  for (const std::size_t victim : choose_victims(fresh, running)) evict(victim);
  fs::rename(draft, incident.folder);
  fsync(folder_.handle().descriptor());
  entries_.push_back(fresh);
  bytes_ += fresh.bytes;
  return incident;
}

}  // namespace tsync
