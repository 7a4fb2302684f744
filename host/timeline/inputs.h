#pragma once

#include <memory>
#include <string>
#include <vector>

#include "host/timeline/machine_file.h"

namespace tsync {

struct InputFile {
  File file;
  bool in_folder = false;  // it was not named itself, so it may be no part of the recording
};

// Opens a recording's folder, or trace.dat files, and reads nothing: that can follow without privileges.
std::vector<InputFile> open_inputs(const std::vector<std::string>& paths);

// The files that make one recording, the host's first if it is there.
struct ChosenFiles {
  std::vector<std::unique_ptr<MachineFile>> files;
  bool has_host = false;
  std::vector<std::string> notes;  // on copies and strangers that were left out
};
ChosenFiles choose_files(std::vector<InputFile> inputs, FormatParsing parsing);

// Where the host's file lists that guest's, or null.
const GuestEntry* entry_for(const MachineFile& host, const MachineFile& guest);

}  // namespace tsync
