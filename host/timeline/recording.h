#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "host/timeline/machine.h"

namespace tsync {

struct InputFile {
  File file;
  bool in_folder = false;  // it was not named itself, so it may be no part of the recording
};

// Opens a recording's folder, or trace.dat files, and reads nothing: that can follow without privileges.
std::vector<InputFile> open_inputs(const std::vector<std::string>& paths);

// A host's file and its guests', paired up. The host comes first.
class Recording {
 public:
  // `tick_hertz` gives a rate to files whose times are bare cycles.
  explicit Recording(std::vector<InputFile> files, std::uint64_t tick_hertz = 0,
                     FormatParsing parsing = FormatParsing::kHere);

  const std::vector<std::unique_ptr<Machine>>& machines() const { return machines_; }
  Machine* host() const { return machines_.front()->is_host ? machines_.front().get() : nullptr; }
  std::vector<Machine*> guests() const;
  bool in_nanoseconds() const { return machines_.front()->in_nanoseconds(); }

  // The wall clock minus the timeline's, if the recording tells.
  std::optional<std::int64_t> wall_offset_ns() const;

  // Throws if the files cannot share a timeline; warns if they may not.
  void require_one_timeline() const;

  // What is known to be missing: the files' own word, and damage that reading has met so far.
  std::vector<std::string> shortfalls() const;
  void note_damage(const std::string& what) const;

 private:
  void choose_host();
  void pair(Machine& guest);

  std::vector<std::unique_ptr<Machine>> machines_;
  mutable std::mutex mutex_;
  mutable std::vector<std::string> damage_;
};

}  // namespace tsync
