#include "host/spool/disk_floor.h"

#include <sys/statvfs.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/base/units.h"

namespace tsync {

std::uint64_t floor_of(std::uint64_t disk_bytes) { return std::min(disk_bytes / 20, std::uint64_t{16} << 30); }

void require_room(const File& on_disk, std::uint64_t more, unsigned leniency) {
  struct statvfs disk {};
  if (fstatvfs(on_disk.descriptor(), &disk) != 0 || disk.f_blocks == 0) return;  // ramfs has no size
  const std::uint64_t free = std::uint64_t{disk.f_bavail} * disk.f_frsize;
  const std::uint64_t floor = floor_of(std::uint64_t{disk.f_blocks} * disk.f_frsize) / leniency;
  if (free >= floor + more) return;
  fail(
      "No space left for {}: {} is free there, and tsync leaves {} to others; make room, or choose another "
      "disk with -o",
      on_disk.name(), format_size(free), format_size(floor));
}

}  // namespace tsync
