#include "host/timeline/recording.h"

#include <algorithm>

#include "common/base/log.h"
#include "common/base/text.h"
#include "host/timeline/hosted_vms.h"

namespace tsync {
namespace {

// "vm1" from ".../trace-vm1.dat".
std::string name_from_path(const std::string& path) {
  std::string name = base_name(path);
  if (name.ends_with(".dat")) name.resize(name.size() - 4);
  const auto dash = name.find('-');
  return dash == std::string::npos || dash + 1 == name.size() ? name : name.substr(dash + 1);
}

std::string listed_name(const MachineFile* host, const MachineFile& file) {
  constexpr std::size_t kLongestName = 64;
  const GuestEntry* entry = host != nullptr ? entry_for(*host, file) : nullptr;
  std::string name = entry != nullptr ? entry->name : file.annex().name;
  const std::string own = name_from_path(file.path());
  if (name.empty() || (entry == nullptr && guest_name_in(own) == name)) name = own;
  return printable(name.substr(0, kLongestName));
}

Guest::Part pair_with(const MachineFile* host, MachineFile& file) {
  Guest::Part part{&file};
  if (host == nullptr) return part;
  const GuestEntry* entry = entry_for(*host, file);
  if (entry != nullptr) part.threads = as_threads(entry->threads);
  const std::uint64_t synced_to = file.header().host_trace_id;
  if (file.has_sync() && entry == nullptr && synced_to != host->header().trace_id && synced_to != 0)
    part.mismatch = fmt::format("{} was synced to another recording than {}", file.path(), host->path());
  if (file.has_sync()) file.give_rate(host->header().scale);  // TIME_SHIFT yields the host's ticks
  return part;
}

}  // namespace

Recording::Recording(std::vector<InputFile> inputs, const OpenOptions& options) {
  ChosenFiles chosen = choose_files(std::move(inputs), options.parsing);
  notes_ = std::move(chosen.notes);
  if (chosen.has_host) {
    files_.push_back(std::move(chosen.files.front()));
    chosen.files.erase(chosen.files.begin());
    machines_.push_back(&host_.emplace());
    host_->name = "host";
    host_->files = {files_[0].get()};
    files_[0]->join(*host_, 0);
  }
  gather_guests(std::move(chosen.files));
  for (const auto& file : files_) {
    if (options.tick_hertz != 0 && !file->timebase().unit().is_nanosecond())
      file->give_rate(TickScale::from_frequency(options.tick_hertz));
    for (const std::string& warning : file->trace().warnings()) log::warn(file->path() + ": " + warning);
  }
  for (const auto& given : options.threads) give_threads(given);
  if (!host_) return;
  note_missing_guests();
  settle_hosted_vms(*host_, guests_, options.find_threads);
  note_host_side_vms();
}

void Recording::gather_guests(std::vector<std::unique_ptr<MachineFile>> files) {
  const MachineFile* host = host_ ? &host_->file() : nullptr;
  std::multimap<std::tuple<std::string, std::size_t, std::string>, std::unique_ptr<MachineFile>> sorted;
  for (auto& file : files) {
    const std::string listed = listed_name(host, *file);
    sorted.emplace(std::tuple(guest_name_in(listed), listed.size(), listed), std::move(file));
  }
  std::set<std::string> taken = {"host"};
  std::string previous;
  for (auto& [key, file] : sorted) {
    const auto& [name, size, listed] = key;
    if (std::exchange(previous, name) != name || listed == name) {
      Guest& guest = guests_.emplace_back();
      guest.name = name;
      for (int copy = 2; !taken.insert(guest.name).second; ++copy)
        guest.name = fmt::format("{}.{}", name, copy);
      guest.index = machines_.size();
      machines_.push_back(&guest);
    }
    Guest& guest = guests_.back();
    file->join(guest, files_.size());
    guest.files.push_back(file.get());
    guest.parts.push_back(pair_with(host, *file));
    files_.push_back(std::move(file));
  }
}

void Recording::give_threads(const OpenOptions::GivenThreads& given) {
  const auto named = [&](const Guest& guest) { return given.guest.empty() || guest.name == given.guest; };
  if (!host_ || std::count_if(guests_.begin(), guests_.end(), named) != 1)
    fail<UsageError>("--threads does not single out a guest of a host; write GUEST=TID,TID");
  for (Guest::Part& part : std::find_if(guests_.begin(), guests_.end(), named)->parts)
    part.threads = given.threads;
}

void Recording::note_missing_guests() {
  constexpr std::size_t kMostNamed = 16;
  std::set<std::uint64_t> present;
  for (const auto& file : files_) present.insert(file->header().trace_id);
  std::vector<std::string> missing;
  for (const GuestEntry& entry : host_->file().header().guests) {
    if (!present.contains(entry.trace_id) && missing.size() < kMostNamed)
      missing.push_back(entry.name.empty() ? "a nameless guest" : printable(entry.name.substr(0, 64)));
  }
  if (!missing.empty())
    notes_.push_back(fmt::format(
        "{} was recorded too, but its file is not here, so only the host's side is seen", join(missing, ", ")));
}

const Host& Recording::required_host() const {
  if (!host_) fail("the host's file is missing; name the recording's folder, or add that file");
  return *host_;
}

void Recording::require_one_timeline() const {
  for (const Guest& guest : guests_) {
    for (const Guest::Part& part : guest.parts) {
      const MachineFile& file = *part.file;
      if (!part.mismatch.empty()) fail("{}; use the two files that were recorded together", part.mismatch);
      const std::uint64_t first_host = files_[0]->header().host_trace_id;
      if (!host_ && file.has_sync() && first_host != 0 && file.header().host_trace_id != first_host)
        fail("{} and {} are from different recordings; read them apart", files_[0]->path(), file.path());
      if (!file.has_sync()) {
        log::warn(fmt::format(
            "{} has no sync data, so its times are NOT the host's; 'tsync-host resync' can find them",
            file.path()));
      } else if (!file.has_bounds() && file.sync_method() == "ptp") {
        log::warn(fmt::format(
            "{} was synced by probes with no error bound; 'tsync-host check' tells if it can be trusted",
            file.path()));
      }
    }
  }
  for (const auto& file : files_) {
    for (const TraceBuffer& buffer : file->trace().buffers()) {
      if (&file->timebase_of(buffer) == &file->timebase()) continue;
      log::warn(
          fmt::format("{}: the instance {:.64} has a clock of its own, {:.32}, so its times cannot be compared "
                      "with the others', "
                      "and no analysis uses it",
                      file->path(), buffer.name, buffer.clock));
    }
  }
  if (!unit().is_nanosecond())
    log::warn(fmt::format("times are bare counts of the {} clock; --ts2secs HZ gives them a rate",
                          files_[0]->header().clock));
}

std::vector<std::string> shortfalls_of(const MachineFile& file) {
  std::vector<std::string> all;
  if (!file.annex().incomplete.empty())
    all.push_back(file.machine().name + " is incomplete: " + file.annex().incomplete);
  if (file.trace().cut_short()) all.push_back(file.path() + " is cut short; what is whole in it was read");
  for (const std::string& what : file.damage()) all.push_back(file.path() + " is damaged: " + what);
  return all;
}

std::vector<std::string> Recording::shortfalls() const {
  std::vector<std::string> all;
  for (const auto& file : files_) {
    for (std::string& each : shortfalls_of(*file)) all.push_back(std::move(each));
  }
  return all;
}

void Recording::note_host_side_vms() {
  constexpr std::size_t kMostNamed = 5;
  std::vector<std::string> names;
  std::size_t count = 0;
  for (const HostedVm& vm : required_host().vms) {
    if (!vm.no_agent.empty() && count++ < kMostNamed) names.push_back(vm.name);
  }
  if (count == 0) return;
  notes_.push_back(fmt::format(
      "only the host's side of {}{} was recorded. An agent would add the tasks that were held up, slow disks, "
      "and the causes inside the guest",
      join(names, ", "), count > kMostNamed ? fmt::format(" and {} more", count - kMostNamed) : ""));
}

}  // namespace tsync
