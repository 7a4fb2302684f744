#pragma once

#include <atomic>
#include <map>
#include <set>

#include "common/base/folder.h"
#include "host/watch/settings.h"

namespace tsync {

// What an incident's why.json says under "incident".
struct Incident {
  std::string folder;
  std::string host;
  std::string vm;
  std::int64_t wall_ns = 0;
  std::string cause;
  std::string culprit;
  std::int64_t lost_ns = 0;
  std::string trigger;
  std::string text;
  std::uint64_t bytes = 0;

  std::string json_line() const;
};

// The oldest first. A folder that is no incident is passed over, with a warning if it looks like one.
std::vector<Incident> list_incidents(const std::string& folder);

// A folder of incidents, within its limits. An incident appears there whole, by a rename. Only scratch_path()
// and the counts are safe from several threads.
class IncidentStore {
 public:
  // Removes what an earlier run left unfinished. Throws if another process has the folder, or could write to
  // it.
  IncidentStore(const std::string& path, const StoreLimits& limits);
  ~IncidentStore();

  // For a folder that does not exist yet, on the same disk.
  std::string scratch_path();
  // Adds why.json to the draft, and moves it in. Throws if that would take another VM's share.
  Incident keep(const std::string& draft, Incident incident, const std::string& why_json,
                const std::set<std::string>& running);
  void expire(std::int64_t wall_ns);

  std::uint64_t bytes() const { return bytes_; }
  std::uint64_t evicted() const { return evicted_; }

 private:
  struct Entry {
    std::string folder;
    std::string vm;
    std::int64_t wall_ns;
    std::uint64_t bytes;
  };

  std::vector<std::size_t> choose_victims(const Entry& fresh, const std::set<std::string>& running) const;
  void evict(std::size_t entry);
  // For a cap that was lowered: removes the oldest of the VM that has the most besides its latest.
  bool make_way();

  Folder folder_;
  StoreLimits limits_;
  std::string scratch_;
  std::atomic<std::uint64_t> serial_ = 0;
  std::vector<Entry> entries_;  // the oldest first
  std::atomic<std::uint64_t> bytes_ = 0;
  std::atomic<std::uint64_t> evicted_ = 0;
};

}  // namespace tsync
