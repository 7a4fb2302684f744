#pragma once

#include <initializer_list>

#include "common/base/file.h"

// Settings of the whole process: for main() alone, never for library code.
namespace tsync {

// Undoes what a parent may have left: closed standard descriptors, whose numbers our files would get, and an
// ignored SIGCHLD. A closed pipe and a limit on file size become errors of the write that meets them.
void normalise_process();

// Blocks the signals and returns a descriptor that delivers them. Call it before any thread starts.
File catch_signals(std::initializer_list<int> signals);

// The next signal from that descriptor, or 0.
int next_signal(const File& signals);

// Recording takes several descriptors for each CPU.
void raise_descriptor_limit();

// Blocks of pages are freed and taken all the time. Returning each to the kernel costs a fifth of a run.
void keep_freed_memory();

}  // namespace tsync
