#pragma once

#include "host/timeline/inputs.h"
#include "host/timeline/machine.h"

namespace tsync {

struct OpenOptions {
  struct GivenThreads {
    std::string guest;  // empty for the only one
    ThreadSet threads;
  };

  std::uint64_t tick_hertz = 0;  // a rate for files whose times are bare cycles
  FormatParsing parsing = FormatParsing::kHere;
  std::vector<GivenThreads> threads;
  bool find_threads = true;  // that the host's file does not list, which takes a pass over it
};

// One host and any number of guests. It does not change once it is open.
class Recording {
 public:
  explicit Recording(std::vector<InputFile> inputs, const OpenOptions& options = {});
  Recording(const Recording&) = delete;

  const Host* host() const { return host_ ? &*host_ : nullptr; }
  // Throws, with the fix, if its file is missing.
  const Host& required_host() const;
  const std::deque<Guest>& guests() const { return guests_; }  // by name
  // Both have the host's first.
  const std::vector<const Machine*>& machines() const { return machines_; }
  const std::vector<std::unique_ptr<MachineFile>>& files() const { return files_; }

  TimeUnit unit() const { return files_.front()->timebase().unit(); }
  // Throws if the files cannot share a timeline; warns if they may not.
  void require_one_timeline() const;

  // Files that were left out, guests whose files are not there, and VMs that had no agent.
  const std::vector<std::string>& notes() const { return notes_; }
  // What is known to be missing from these files: their own word, and damage that reading has met so far.
  std::vector<std::string> shortfalls() const;

 private:
  void gather_guests(std::vector<std::unique_ptr<MachineFile>> files);
  void give_threads(const OpenOptions::GivenThreads& given);
  void note_missing_guests();
  void note_host_side_vms();

  std::vector<std::unique_ptr<MachineFile>> files_;
  std::optional<Host> host_;
  std::deque<Guest> guests_;
  std::vector<const Machine*> machines_;
  std::vector<std::string> notes_;
};

std::vector<std::string> shortfalls_of(const MachineFile& file);

}  // namespace tsync
