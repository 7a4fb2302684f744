#include "host/timeline/recording.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "common/base/log.h"
#include "common/base/text.h"

namespace tsync {
namespace {

constexpr std::size_t kLongestName = 64;

const std::string& path_of(const Machine& machine) { return machine.file().file().name(); }

std::vector<std::string> traces_in(const std::string& folder) {
  std::vector<std::string> paths;
  for (const std::string& name : list_folder(folder)) {
    if (name.ends_with(".spool")) {
      fail("{0} is not finished; if its recorder has died, run: tsync-host recover {0}", folder);
    }
    if (name.ends_with(".dat") && !name.starts_with('.'))
      paths.push_back(fmt::format("{}{}{}", folder, folder.ends_with('/') ? "" : "/", name));
  }
  if (paths.empty() && contains(list_folder(folder), "save-1"))
    fail("{0} holds a flight recorder's saves; name one, as in {0}/save-1", folder);
  if (paths.empty()) fail("{} holds no .dat file; name a recording's folder, or its files", folder);
  return paths;
}

// "vm1" from ".../trace-vm1.dat".
std::string name_from_path(const std::string& path) {
  std::string name = base_name(path);
  if (name.ends_with(".dat")) name.resize(name.size() - 4);
  const auto dash = name.find('-');
  return dash == std::string::npos || dash + 1 == name.size() ? name : name.substr(dash + 1);
}

const GuestEntry* entry_for(const Machine& host, const Machine& guest) {
  const auto& entries = host.header().guests;
  const auto found = std::find_if(entries.begin(), entries.end(),
                                  [&](auto& e) { return e.trace_id == guest.header().trace_id; });
  return found == entries.end() || guest.header().trace_id == 0 ? nullptr : &*found;
}

}  // namespace

std::vector<InputFile> open_inputs(const std::vector<std::string>& paths) {
  std::vector<InputFile> files;
  std::set<std::pair<dev_t, ino_t>> seen;
  for (const std::string& path : paths) {
    struct stat status {};
    fstat(File::open(path, O_RDONLY | O_NONBLOCK).descriptor(), &status);
    for (const std::string& each : S_ISDIR(status.st_mode) ? traces_in(path) : std::vector{path}) {
      File file = File::open(each, O_RDONLY | O_NONBLOCK);
      fstat(file.descriptor(), &status);
      if (!S_ISREG(status.st_mode)) fail("{} is not a regular file; a trace cannot be read from a pipe", each);
      if (seen.emplace(status.st_dev, status.st_ino).second) files.push_back({std::move(file), each != path});
    }
  }
  return files;
}

Recording::Recording(std::vector<InputFile> files, std::uint64_t tick_hertz, FormatParsing parsing) {
  if (files.empty()) fail<UsageError>("name a recording's folder, or trace.dat files");
  for (InputFile& input : files) machines_.push_back(std::make_unique<Machine>(std::move(input.file), parsing));
  choose_host();
  for (auto& machine : machines_) {
    if (!machine->is_host) pair(*machine);
  }
  std::stable_sort(machines_.begin(), machines_.end(), [](auto& a, auto& b) {
    return std::tuple(!a->is_host, a->name) < std::tuple(!b->is_host, b->name);
  });

  std::set<std::string> names;
  for (auto& machine : machines_) {
    machine->index = names.size();
    const std::string wanted = machine->name;
    for (int copy = 2; (machine->name == "host") != machine->is_host || !names.insert(machine->name).second;
         ++copy) {
      machine->name = fmt::format("{}.{}", wanted, copy);
    }
    if (tick_hertz != 0 && !machine->in_nanoseconds()) machine->scale = TickScale::from_frequency(tick_hertz);
    for (const std::string& warning : machine->file().warnings()) log::warn(path_of(*machine) + ": " + warning);
  }
}

void Recording::choose_host() {
  std::vector<Machine*> candidates;
  for (auto& machine : machines_) {
    const auto& annex = machine->header().annex;
    const bool listed = std::any_of(machines_.begin(), machines_.end(), [&](auto& other) {
      return other != machine && entry_for(*other, *machine) != nullptr;
    });
    if (!listed && !machine->has_sync() && !(annex && annex->is_guest)) candidates.push_back(machine.get());
  }
  const auto prefer = [&](auto test) {
    if (std::any_of(candidates.begin(), candidates.end(), test)) std::erase_if(candidates, std::not_fn(test));
  };
  prefer([](const Machine* m) { return !m->header().guests.empty(); });
  if (candidates.size() > 1 && candidates[0]->header().guests.empty()) {
    prefer([](const Machine* m) { return contains(m->catalog().names(), "kvm:kvm_entry"); });
    prefer([](const Machine* m) { return base_name(path_of(*m)).find('-') == std::string::npos; });
  }
  if (candidates.size() > 1) {
    fail("{} and {} both look like a host's file; read one recording at a time", path_of(*candidates[0]),
         path_of(*candidates[1]));
  }
  if (candidates.empty()) return;
  candidates[0]->is_host = true;
  candidates[0]->name = "host";
  std::stable_partition(machines_.begin(), machines_.end(), [](auto& machine) { return machine->is_host; });
}

void Recording::pair(Machine& guest) {
  const GuestEntry* entry = host() != nullptr ? entry_for(*host(), guest) : nullptr;
  if (entry != nullptr) guest.name = entry->name;
  if (entry == nullptr && guest.header().annex) guest.name = guest.header().annex->name;
  if (guest.name.empty()) guest.name = name_from_path(path_of(guest));
  guest.name = printable(guest.name.substr(0, kLongestName));
  if (host() == nullptr) return;
  if (entry != nullptr) guest.vcpu_threads = entry->threads;
  const std::uint64_t synced_to = guest.header().host_trace_id;
  if (guest.has_sync() && entry == nullptr && synced_to != host()->header().trace_id && synced_to != 0) {
    guest.mismatch =
        fmt::format("{} was synced to another recording than {}", path_of(guest), path_of(*host()));
  }
  // TIME_SHIFT yields the host's ticks.
  if (!guest.scale && guest.has_sync()) guest.scale = host()->scale;
}

std::vector<Machine*> Recording::guests() const {
  std::vector<Machine*> guests;
  for (const auto& machine : machines_) {
    if (!machine->is_host) guests.push_back(machine.get());
  }
  return guests;
}

std::optional<std::int64_t> Recording::wall_offset_ns() const {
  const Machine& first = *machines_.front();
  if (first.header().date_us) return 0;
  const auto& annex = first.header().annex;
  if (!first.is_host || !annex || annex->anchors.empty() || !in_nanoseconds()) return std::nullopt;
  return saturate(Wide{annex->anchors[0].wall_ns} - first.time_of(0, annex->anchors[0].trace));
}

void Recording::require_one_timeline() const {
  for (const Machine* guest : guests()) {
    if (!guest->mismatch.empty()) fail("{}; use the two files that were recorded together", guest->mismatch);
    const std::uint64_t first_host = guests()[0]->header().host_trace_id;
    if (host() == nullptr && guest->has_sync() && first_host != 0 &&
        guest->header().host_trace_id != first_host) {
      fail("{} and {} are from different recordings; read them apart", path_of(*guests()[0]), path_of(*guest));
    }
    if (!guest->has_sync()) {
      log::warn(
          fmt::format("{} has no sync data, so its times are NOT the host's; 'tsync-host resync' can find them",
                      path_of(*guest)));
    } else if (!guest->has_bounds() && guest->sync_method() == "ptp") {
      log::warn(fmt::format(
          "{} was synced by probes with no error bound; 'tsync-host check' tells if it can be trusted",
          path_of(*guest)));
    }
  }
  if (!in_nanoseconds()) {
    log::warn(fmt::format("times are bare counts of the {} clock; --ts2secs HZ gives them a rate",
                          machines_[0]->header().clock));
  }
}

std::vector<std::string> Recording::shortfalls() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> all;
  for (const auto& machine : machines_) {
    const auto& annex = machine->header().annex;
    if (annex && !annex->incomplete.empty())
      all.push_back(machine->name + " is incomplete: " + annex->incomplete);
    if (machine->file().cut_short())
      all.push_back(path_of(*machine) + " is cut short; what is whole in it was read");
  }
  all.insert(all.end(), damage_.begin(), damage_.end());
  return all;
}

void Recording::note_damage(const std::string& what) const {
  constexpr std::size_t kMostNotes = 16;
  const std::lock_guard lock(mutex_);
  if (damage_.size() < kMostNotes && !contains(damage_, what)) damage_.push_back(what);
}

}  // namespace tsync
