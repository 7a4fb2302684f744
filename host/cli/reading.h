#pragma once

#include <functional>

#include "host/cli/commands.h"
#include "host/timeline/selection.h"

namespace tsync {

// Opens the input and hands it to `work` in a confined child, the only place where a trace's formats
// are parsed. Afterwards it tells what was missing, and turns status 0 into 3 if anything was.
int with_recording(const InputOptions& input, const std::function<int(const Recording&)>& work);
int with_recording(const InputOptions& input, std::vector<InputFile> files,
                   const std::function<int(const Recording&)>& work);

// For a second recording in that child.
OpenOptions open_options(const InputOptions& input);
bool tell_shortfalls(const Recording& recording);

// False if what is written there as the reading goes on may be on the screen too, as it is through a pager.
bool leaves_screen_free(const File& output);

// With --machine, the others are veiled. Times are on the clocks of `guest`, if one is named.
Selection parse_selection(const SelectionOptions& options, const Recording& recording,
                          const std::string& guest = {});
// For a command that can go on with nothing.
void warn_if_empty(const Selection& selection, const Recording& recording);

}  // namespace tsync
