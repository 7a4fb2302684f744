#pragma once

#include <cstdint>

#include "common/base/file.h"

namespace tsync {

// What a recording leaves free on a file system of that size, since QEMU pauses a VM whose disk is full.
std::uint64_t floor_of(std::uint64_t disk_bytes);

// Throws if `more` bytes on that file's file system would go below the floor, divided by `leniency`.
void require_room(const File& on_disk, std::uint64_t more, unsigned leniency = 1);

}  // namespace tsync
