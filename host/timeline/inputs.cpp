#include "host/timeline/inputs.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <functional>

#include "common/base/text.h"

namespace tsync {
namespace {

std::vector<std::string> traces_in(const std::string& folder) {
  std::vector<std::string> paths;
  for (const std::string& name : list_folder(folder)) {
    if (name == "journal-0.spool")
      fail("{0} is not finished; if its recorder has died, run: tsync-host recover {0}", folder);
    if (name.ends_with(".dat") && !name.starts_with('.'))
      paths.push_back(fmt::format("{}{}{}", folder, folder.ends_with('/') ? "" : "/", name));
  }
  if (paths.empty() && contains(list_folder(folder), "save-1"))
    fail("{0} holds a flight recorder's saves; name one, as in {0}/save-1", folder);
  if (paths.empty()) fail("{} holds no .dat file; name a recording's folder, or its files", folder);
  return paths;
}

struct Candidate {
  std::string name;
  bool in_folder;
  std::unique_ptr<MachineFile> file;  // null if it cannot be read
  std::string problem;
};

bool is_named_by(const MachineFile& host, const std::string& name) {
  const auto& entries = host.header().guests;
  return std::any_of(entries.begin(), entries.end(),
                     [&](auto& entry) { return name == "trace-" + entry.name + ".dat"; });
}

// Of files with one id, that with the shortest name is taken for the original.
void drop_copies(std::vector<Candidate>& all, std::vector<std::string>& notes) {
  std::map<std::pair<std::uint64_t, bool>, const Candidate*> originals;
  const auto key = [](const Candidate& each) {
    return std::pair(each.file->header().trace_id, each.file->header().guests.empty());
  };
  for (const Candidate& each : all) {
    if (!each.file || each.file->header().trace_id == 0) continue;
    const Candidate*& original = originals[key(each)];
    if (original == nullptr || each.name.size() < original->name.size()) original = &each;
  }
  for (Candidate& each : all) {
    const auto found = each.file ? originals.find(key(each)) : originals.end();
    if (found == originals.end() || found->second == &each || found->second->name == each.name) continue;
    notes.push_back(
        fmt::format("{} is a copy of {}, and was left out", each.file->path(), found->second->name));
    each.file.reset();
  }
  std::erase_if(all, [](const Candidate& each) { return !each.file && each.problem.empty(); });
}

const MachineFile* choose_host(const std::vector<Candidate>& all) {
  std::vector<const Candidate*> hosts;
  for (const Candidate& each : all) {
    if (!each.file || each.file->has_sync() || each.file->annex().is_guest) continue;
    const auto lists_it = [&](const Candidate& other) {
      return &other != &each && other.file && entry_for(*other.file, *each.file) != nullptr;
    };
    if (std::none_of(all.begin(), all.end(), lists_it)) hosts.push_back(&each);
  }
  const auto prefer = [&](auto test) {
    if (std::any_of(hosts.begin(), hosts.end(), test)) std::erase_if(hosts, std::not_fn(test));
  };
  prefer([](const Candidate* c) { return !c->file->header().guests.empty(); });
  if (hosts.size() > 1 && hosts[0]->file->header().guests.empty()) {
    prefer([](const Candidate* c) { return c->file->catalog().id_of("kvm_entry").has_value(); });
    prefer([](const Candidate* c) { return c->name.find('-') == std::string::npos; });
  }
  if (std::all_of(hosts.begin(), hosts.end(), [](auto* c) { return c->in_folder; }))
    prefer([](const Candidate* c) { return c->name == "trace.dat"; });
  if (hosts.size() > 1)
    fail("{} and {} both look like a host's file; read one recording at a time", hosts[0]->file->path(),
         hosts[1]->file->path());
  return hosts.empty() ? nullptr : hosts[0]->file.get();
}

// A host's file that lists its guests says what belongs to it. If one of those is missing, an unlisted
// file may be the wrong one in its place, which the user must hear of as an error.
bool is_stranger(const Candidate& each, const MachineFile& host, const std::vector<Candidate>& all) {
  const auto& listed = host.header().guests;
  if (!each.in_folder || each.file.get() == &host || listed.empty()) return false;
  if (each.file && entry_for(host, *each.file) != nullptr) return false;
  const auto found = std::count_if(all.begin(), all.end(),
                                   [&](auto& c) { return c.file && entry_for(host, *c.file) != nullptr; });
  if (static_cast<std::size_t>(found) >= listed.size()) return true;
  return !is_named_by(host, each.name) && (!each.file || !each.file->has_sync());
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

const GuestEntry* entry_for(const MachineFile& host, const MachineFile& guest) {
  const auto& entries = host.header().guests;
  const auto found = std::find_if(entries.begin(), entries.end(),
                                  [&](auto& e) { return e.trace_id == guest.header().trace_id; });
  return found == entries.end() || guest.header().trace_id == 0 ? nullptr : &*found;
}

ChosenFiles choose_files(std::vector<InputFile> inputs, FormatParsing parsing) {
  if (inputs.empty()) fail<UsageError>("name a recording's folder, or trace.dat files");
  std::vector<Candidate> all;
  for (InputFile& input : inputs) {
    Candidate& each = all.emplace_back(Candidate{base_name(input.file.name()), input.in_folder});
    try {
      each.file = std::make_unique<MachineFile>(std::move(input.file), parsing);
    } catch (const Error& error) {
      if (!each.in_folder || each.name == "trace.dat") throw;
      each.problem = error.what();
    }
  }
  ChosenFiles chosen;
  drop_copies(all, chosen.notes);
  const MachineFile* host = choose_host(all);
  chosen.has_host = host != nullptr;
  std::vector<bool> strangers(all.size());
  for (std::size_t i = 0; i < all.size(); ++i)
    strangers[i] = host != nullptr && is_stranger(all[i], *host, all);
  for (std::size_t i = 0; i < all.size(); ++i) {
    Candidate& each = all[i];
    if (strangers[i]) {
      chosen.notes.push_back(each.name + " is no part of this recording, and was left out");
    } else if (!each.file) {
      throw Error(each.problem);
    } else {
      const auto place = each.file.get() == host ? chosen.files.begin() : chosen.files.end();
      chosen.files.insert(place, std::move(each.file));
    }
  }
  return chosen;
}

}  // namespace tsync
